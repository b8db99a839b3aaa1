"""The merge editor."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents import llm, refine
from filmroom.web.inbox.forms import format_versions
from filmroom.web.inbox.merge_forms import EditorForm, LossesForm, MergeForm
from filmroom.web.inbox.screen import Screen
from filmroom.web.pages import playbook_page
from playbooks.actors import Actor
from playbooks.errors import Conflict, NeedsConfirmation, Refused
from playbooks.models import Delta, Playbook, Revision, Wording
from playbooks.review import conflicts, merges
from playbooks.review.conflicts import Combined
from playbooks.serving.search import neighbours

SUGGESTIONS = 4


@playbook_page("review", post=True)
def editor(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return _editor(request, playbook)


@playbook_page("review", post=True)
def draft(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """A model's wording, offered beside the editor so that it never overwrites typing."""
    form = EditorForm.read(request.POST)
    inputs = merges.gather(playbook, form.delta_ids(playbook), form.entry_key())
    try:
        drafted = refine.draft_merge(playbook, inputs.texts)
    except Refused as error:
        return render(request, "inbox/merge_draft.html", {"failure": str(error)})
    return render(request, "inbox/merge_draft.html", {"drafted": drafted, "originals": inputs.originals})


@playbook_page("review", post=True)
def losses(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """What the wording in an editor would lose. Every editor of a merge asks as the reviewer types."""
    sent = LossesForm.read(request.POST).cleaned_data
    revisions = Revision.objects.filter(entry__playbook=playbook, pk__in=sent["revisions"])
    originals: list[Revision | Delta] = [
        *revisions.select_related("entry").defer(*Wording.VECTORS).order_by("pk"),
        *playbook.deltas.light().filter(pk__in=sent["parts"]).order_by("pk"),
    ]
    found = merges.find_losses(originals, sent["content"], sent["summary"], sent["section"])
    return render(request, "parts/losses.html", {"losses": found})


@playbook_page("review", post=True)
def merge(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = MergeForm.read(request.POST)
    sent = form.cleaned_data
    versions, into = sent["deltas"], sent["into"]
    try:
        if sent["save"]:
            product = merges.merge(playbook, list(versions), form.draft(), actor, into, versions)
        else:
            product = merges.merge_and_approve(
                playbook, versions, form.draft(), actor, into, confirm=sent["confirm"]
            )
    except NeedsConfirmation:
        raise
    except Conflict as conflict:
        return _editor(request, playbook, conflict=str(conflict))
    screen = Screen(request, playbook, actor, form)
    return screen.update(f"d{product.pk}" if product.is_undecided else screen.after(sent["at"]))


def _editor(request: HttpRequest, playbook: Playbook, conflict: str = "") -> HttpResponse:
    form = EditorForm.read(request.POST)
    into = form.entry_key()
    inputs = merges.gather(playbook, form.delta_ids(playbook), into)
    parts, targets = inputs.parts, inputs.targets
    start = inputs.start(refine.combine(inputs.texts))
    # What the reviewer typed stays, and takes in a part that was added or a colleague's change.
    was = form.was(start)
    mine = Combined(conflicts.overlay(was, form.draft())).taking(was, start)
    wording = mine.wording
    near = neighbours(parts[0], SUGGESTIONS + len(parts), floor=0.2)
    replaced = {entry.key for entry in targets}
    ids = " ".join(str(pk) for pk in sorted(part.pk for part in parts))
    card = {
        "template": "inbox/card_merge.html",
        "key": form.cleaned_data["at"],
        "parts": parts,
        "seen": format_versions([part for part in parts if part.is_undecided]),
        "targets": targets,
        "originals": inputs.originals,
        "into": into,
        "wording": wording,
        "was": start,
        "clashes": mine.clashes,
        "is_typed": wording != start,
        "draft": f"merge:{ids}:into-{into}",
        "ready": len(parts) > 1 or bool(into),
        "others": [other for other, _ in near["pending"] if other not in parts and other.has_text][
            :SUGGESTIONS
        ],
        "entries": [entry for entry, _ in near["entries"] if entry.key not in replaced][:SUGGESTIONS],
        "can_draft": not llm.what_is_missing(playbook, "curator"),
    }
    context = {"card": card, "filters": form.filters(), "oob": True, "conflict": conflict}
    return render(request, "inbox/card.html", context)
