"""The inbox's actions."""

from dataclasses import replace

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import reswap, retarget

from agents import refine
from filmroom.web.inbox import queue
from filmroom.web.inbox.screen import Screen
from filmroom.web.pages import confirmed, draft_from, playbook_page, text
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NeedsConfirmation
from playbooks.models import Playbook
from playbooks.review import decisions, merges, proposals
from playbooks.review import undo as undoing
from playbooks.review.drafts import Draft

PREVIEWED = 200


@playbook_page("review", post=True)
def decide(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = request.POST
    action, at = text(form, "action"), text(form, "at")
    versions = queue.chosen(request, playbook)
    try:
        if action == "reject":
            decisions.reject(
                playbook, list(versions), actor, text(form, "reason") or text(form, "own_reason"), versions
            )
        elif action == "delete":
            decisions.delete(playbook, list(versions), actor, versions)
        elif action in ("approve", "carry", "repropose"):
            _approve(request, playbook, actor, action)
        else:
            raise Invalid(f"The inbox has no action {action!r}.")
    except Conflict as conflict:
        if isinstance(conflict, NeedsConfirmation) or at != f"d{conflict.facts.get('id')}":
            raise
        return _show_conflict(request, playbook, actor, conflict)
    screen = Screen(request, playbook, actor)
    return screen.update(screen.after(at))


def _approve(request: HttpRequest, playbook: Playbook, actor: Actor, action: str) -> None:
    """Only ever with the versions that the page showed."""
    form = request.POST
    versions = queue.read_seen(form.getlist("deltas"))
    with transaction.atomic():
        if "editing" in form:
            delta_id, version = _only(versions)
            if action == "repropose":
                draft = proposals.redraft(proposals.get_delta(playbook, delta_id), draft_from(form))
                decisions.change_now(playbook, draft, actor, confirm=confirmed(request))
                return
            rewrite = proposals.carry_over if action == "carry" else proposals.edit
            versions = {delta_id: rewrite(playbook, delta_id, draft_from(form), actor, version).version}
            if "save" in form:
                return
        if alike := queue.read_seen(form.getlist("alike")):
            merges.fold_as_seen(playbook, alike, _only(versions)[0], actor)
        decisions.approve(playbook, list(versions), actor, versions, confirm=confirmed(request))


def _only(versions: dict[int, int]) -> tuple[int, int]:
    if len(versions) != 1:
        raise Invalid("This takes exactly one delta.")
    return next(iter(versions.items()))


def _show_conflict(
    request: HttpRequest, playbook: Playbook, actor: Actor, conflict: Conflict
) -> HttpResponse:
    """The delta as it is now, beside the reviewer's own text, which stays in the editor."""
    form = request.POST
    mine = draft_from(form) if "content" in form else None
    saw = mine or Draft("", content=text(form, "saw"))
    response = Screen(request, playbook, actor).update(
        text(form, "at"),
        status=409,
        conflict=str(conflict),
        mine=mine,
        saw=replace(saw, content=(saw.content or "").replace("\r\n", "\n")),
    )
    return reswap(retarget(response, "#inbox"), "none")


@playbook_page("review", post=True)
def preview(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    # Of a group, only the wording on its row: the others would be published as repeats of it.
    versions = queue.chosen(request, playbook, whole_groups=False)
    changes, impact = decisions.preview(playbook, list(versions), actor, versions)
    context = {
        "seen": " ".join(f"{pk}:{version}" for pk, version in versions.items()),
        "count": len(versions),
        "changes": changes[:PREVIEWED],
        "total": len(changes),
        "impact": impact,
    }
    return render(request, "inbox/preview.html", context)


@playbook_page("review", post=True)
def undo(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """The named deltas' decisions, or else the reviewer's last one."""
    if ids := list(queue.read_seen(request.POST.getlist("undo"))):
        deltas = undoing.undo(playbook, ids, actor, confirm=confirmed(request))
    else:
        deltas = undoing.undo_last(playbook, actor, confirm=confirmed(request))
    whole = f"b{deltas[0].batch_id}" if len(deltas) > 1 and deltas[0].batch_id else ""
    screen = Screen(request, playbook, actor, also=whole)
    key = whole if whole in screen.rows else f"d{deltas[0].pk}"
    return screen.update(key, said=f"Undone: {decisions.name(deltas)} back in the queue.")


@playbook_page("review", post=True)
def set_apart(request: HttpRequest, playbook: Playbook, actor: Actor, delta_id: int) -> HttpResponse:
    refine.set_apart(proposals.get_delta(playbook, delta_id), actor)
    return Screen(request, playbook, actor).update(text(request.POST, "at"))


@playbook_page("review", post=True)
def comment(request: HttpRequest, playbook: Playbook, actor: Actor, delta_id: int) -> HttpResponse:
    delta = proposals.get_delta(playbook, delta_id)
    proposals.comment(delta, text(request.POST, "text"), actor)
    return render(request, "inbox/comments.html", {"delta": delta, "comments": delta.comments.order_by("pk")})
