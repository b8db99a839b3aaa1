"""The release that approving the selected rows would make."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web.inbox.forms import PreviewForm, format_versions
from filmroom.web.pages import playbook_page
from playbooks.actors import Actor
from playbooks.models import Delta, Playbook, Status
from playbooks.review import decisions, queue

MOST_SHOWN = 200


class LookAlike(NamedTuple):
    delta: Delta
    lead: Delta  # The delta whose wording is on its row.
    choice: str  # "approve", "fold" or "leave".
    obstacle: str  # Why it cannot be approved with the others, if it cannot.


@playbook_page("review", post=True)
def preview(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """The dialog asks for this again whenever a choice in it changes, so it always sends what it shows."""
    form = PreviewForm.read(request.POST)
    versions = form.chosen(playbook)
    others = queue.look_alikes(playbook, form.filters(), versions)
    alike = _settle(playbook, versions, others[:MOST_SHOWN], form.cleaned_data["choice"])
    versions |= {each.delta.pk: each.delta.version for each in alike if each.choice == "approve"}
    folded = [each.delta for each in alike if each.choice == "fold"]
    changes, impact = decisions.preview(playbook, list(versions), actor, versions)
    total = others.count()
    context = {
        "seen": " ".join(f"{pk}:{version}" for pk, version in versions.items()),
        "count": len(versions),
        "alike": alike,
        "unshown": total - len(alike),
        "fold": format_versions(folded),
        "folded": len(folded),
        "left": total - sum(each.choice != "leave" for each in alike),
        "is_redrawn": bool(form.cleaned_data["choice"]),
        "changes": changes[:MOST_SHOWN],
        "total": len(changes),
        "impact": impact,
    }
    return render(request, "inbox/preview.html", context)


def _settle(
    playbook: Playbook, ids: Collection[int], others: Collection[Delta], choices: Mapping[int, str]
) -> list[LookAlike]:
    """A look-alike is approved with its row, unless it has a warning. Only the reviewer folds one."""
    if not others:
        return []
    selected = playbook.deltas.light().filter(pk__in=ids)
    leads = {lead.group: lead for lead in selected if lead.batch_id is None}
    changed = {key for delta in selected for key in delta.targets}
    settled = []
    for delta in others:
        obstacle = ""
        if delta.status == Status.STALE:
            obstacle = "it is stale"
        elif shared := changed.intersection(delta.targets):
            obstacle = f"another of these changes {min(shared)}"
        choice = choices.get(delta.pk, "leave" if delta.marks or delta.contradicts_id else "approve")
        if choice == "approve" and not obstacle:
            changed.update(delta.targets)
        elif choice != "fold":
            choice = "leave"
        if lead := leads.get(delta.group):
            settled.append(LookAlike(delta, lead, choice, obstacle))
    return settled
