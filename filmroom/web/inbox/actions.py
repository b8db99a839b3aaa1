"""The inbox's actions."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import reswap, retarget

from agents import refine
from filmroom.web.inbox.cards import Edit
from filmroom.web.inbox.forms import CommentForm, DecisionForm, ScreenForm, UndoForm
from filmroom.web.inbox.screen import Screen
from filmroom.web.pages import playbook_page
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NeedsConfirmation
from playbooks.models import Delta, Playbook
from playbooks.review import decisions, edits, proposals, queue, rebase, undo
from playbooks.text import plural

REFUSED_UNDOS = "refused_undos"


@playbook_page("review", post=True)
def decide(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = DecisionForm.read(request.POST)
    sent, said = form.cleaned_data, ""
    try:
        if sent["action"] in ("reject", "delete"):
            said = _turn_down(playbook, actor, form)
        elif sent["editing"]:
            _submit_edit(playbook, actor, form)
        elif sent["deltas"]:  # Ticked rows do not count, since only wordings on screen may be approved.
            alike = sent["alike"] | sent["fold"]
            edits.approve_group(playbook, sent["deltas"], alike, actor, confirm=sent["confirm"])
        else:
            raise Invalid("Choose a delta first.")
    except NeedsConfirmation:
        raise
    except Conflict as conflict:
        if sent["at"] != f"d{conflict.facts.get('id')}" and "row" not in conflict.facts:
            raise
        return _show_conflict(Screen(request, playbook, actor, form), form, conflict)
    screen = Screen(request, playbook, actor, form)
    # The reviewer is reading that card, so it stays even if a colleague has just decided it.
    key = sent["ahead"] if sent["ahead"] in screen.shown else screen.after(sent["at"])
    return screen.update(key, said=said)


def _turn_down(playbook: Playbook, actor: Actor, form: DecisionForm) -> str:
    """Reject or delete. Returns what to say, if look-alikes of the ticked rows stay behind."""
    sent, versions, left = form.cleaned_data, form.chosen(playbook), 0
    if form.is_bulk():
        queue.require_unedited(playbook, form.filters(), form.picked_editions(), actor)
        # The poll redraws rows and not the card, so the card can be the older of the two.
        versions = {pk: sent["deltas"].get(pk, version) for pk, version in versions.items()}
        left = queue.look_alikes(playbook, form.filters(), versions).count()
    if sent["action"] == "reject":
        reason = sent["reason"] or sent["own_reason"]
        event = decisions.reject(playbook, list(versions), actor, reason, versions)
    else:
        event = decisions.delete(playbook, list(versions), actor, versions)
    return f"{plural(left, 'unread look-alike')} left in the queue. {event.summary}" if left else ""


def _submit_edit(playbook: Playbook, actor: Actor, form: DecisionForm) -> None:
    sent, wording = form.cleaned_data, form.draft()
    if len(sent["deltas"]) != 1:
        raise Invalid("An edit takes exactly one delta.")
    [(delta_id, version)] = sent["deltas"].items()
    carry, confirm = sent["action"] == "carry", sent["confirm"]
    if sent["action"] == "repropose":
        rebase.repropose(playbook, delta_id, wording, actor, confirm=confirm)
    elif sent["save"]:
        edits.save(playbook, delta_id, wording, actor, version, carry=carry)
    else:
        edits.save_and_approve(
            playbook, delta_id, wording, actor, version, sent["alike"], carry=carry, confirm=confirm
        )


def _show_conflict(screen: Screen, form: DecisionForm, conflict: Conflict) -> HttpResponse:
    """Show the delta as it is now. The reviewer's edit stays in the editor, combined with what changed."""
    sent, key = form.cleaned_data, f"d{conflict.facts['id']}"
    screen.mark_seen(conflict.facts.get("row", key))
    saw = sent["saw"].replace("\r\n", "\n") if key == sent["at"] else ""
    edit = None
    if sent["editing"] and "content" in form.data:
        delta = proposals.get_delta(screen.playbook, conflict.facts["id"])
        was = form.was({**delta.wording(), "content": saw or delta.content})
        edit = Edit(form.draft(), sent["deltas"].get(delta.pk, delta.version), was)
    return _in_place(screen.update(key, status=409, conflict=str(conflict), edit=edit, saw=saw))


def _in_place(response: HttpResponse) -> HttpResponse:
    """Have a refusal redraw the screen, as a success does."""
    return reswap(retarget(response, "#inbox"), "none")


@playbook_page("review", post=True)
def undo_decision(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Undo the decisions on the named deltas, or else the reviewer's last one."""
    form = UndoForm.read(request.POST)
    sent = form.cleaned_data
    try:
        if sent["undo"]:
            ids, saw = list(sent["undo"]), sent["decisions"]
            deltas = undo.undo(playbook, ids, actor, confirm=sent["confirm"], saw=saw)
        else:
            deltas = _undo_last(request, playbook, actor, form)
    except undo.OtherDecision as conflict:
        screen = Screen(request, playbook, actor, form)
        return _in_place(screen.update(sent["at"], status=409, conflict=str(conflict)))
    batch_key = f"b{deltas[0].batch_id}" if len(deltas) > 1 and deltas[0].batch_id else ""
    screen = Screen(request, playbook, actor, form, also=batch_key)
    key = batch_key if batch_key in screen.rows else f"d{deltas[0].pk}"
    return screen.update(key, said=f"Undone: {decisions.name(deltas)} back in the queue.")


def _undo_last(request: HttpRequest, playbook: Playbook, actor: Actor, form: UndoForm) -> list[Delta]:
    """The session remembers each decision that was refused, so that the next try can pass over it."""
    sent, refused = form.cleaned_data, request.session.get(REFUSED_UNDOS, [])
    try:
        return undo.undo_last(
            playbook, actor, confirm=sent["confirm"], may_pass=refused, saw=sent["decisions"]
        )
    except undo.CannotUndo as refusal:
        request.session[REFUSED_UNDOS] = [*refused, refusal.facts["event"]]
        raise


@playbook_page("review", post=True)
def set_apart(request: HttpRequest, playbook: Playbook, actor: Actor, delta_id: int) -> HttpResponse:
    form = ScreenForm.read(request.POST)
    refine.set_apart(proposals.get_delta(playbook, delta_id), actor)
    return Screen(request, playbook, actor, form).update(form.cleaned_data["at"])


@playbook_page("review", post=True)
def comment(request: HttpRequest, playbook: Playbook, actor: Actor, delta_id: int) -> HttpResponse:
    delta = proposals.get_delta(playbook, delta_id)
    proposals.comment(delta, CommentForm.read(request.POST).cleaned_data["text"], actor)
    return render(request, "inbox/comments.html", {"delta": delta, "comments": delta.comments.order_by("pk")})
