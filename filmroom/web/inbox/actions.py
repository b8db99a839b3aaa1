"""The inbox's actions."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import reswap, retarget

from agents import refine
from filmroom.web.inbox.forms import CommentForm, DecisionForm, ScreenForm, SelectionForm, UndoForm
from filmroom.web.inbox.screen import Screen
from filmroom.web.pages import playbook_page
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NeedsConfirmation
from playbooks.models import Playbook
from playbooks.review import decisions, edits, proposals, rebase, undo

MOST_PREVIEWED = 200


@playbook_page("review", post=True)
def decide(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = DecisionForm.read(request.POST)
    sent, versions = form.cleaned_data, form.chosen(playbook)
    try:
        if sent["action"] == "reject":
            decisions.reject(playbook, list(versions), actor, sent["reason"] or sent["own_reason"], versions)
        elif sent["action"] == "delete":
            decisions.delete(playbook, list(versions), actor, versions)
        elif sent["editing"]:
            _submit_edit(playbook, actor, form)
        else:  # Ticked rows do not count here, since only wordings that were on screen may be approved.
            edits.approve_group(playbook, sent["deltas"], sent["alike"], actor, confirm=sent["confirm"])
    except Conflict as conflict:
        if isinstance(conflict, NeedsConfirmation) or sent["at"] != f"d{conflict.facts.get('id')}":
            raise
        return _show_conflict(Screen(request, playbook, actor, form), form, conflict)
    screen = Screen(request, playbook, actor, form)
    return screen.update(screen.after(sent["at"]))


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
    """Show the delta as it is now, beside the reviewer's own text, which stays in the editor."""
    draft = form.draft()
    if draft.content is None:
        mine, seen_text = None, form.cleaned_data["saw"]
    else:
        mine, seen_text = draft, draft.content
    saw = {"content": seen_text.replace("\r\n", "\n")}
    response = screen.update(form.cleaned_data["at"], status=409, conflict=str(conflict), mine=mine, saw=saw)
    return reswap(retarget(response, "#inbox"), "none")


@playbook_page("review", post=True)
def preview(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    # A group gives only the wording on its row, since the others would be published as repeats of it.
    versions = SelectionForm.read(request.POST).chosen(playbook)
    changes, impact = decisions.preview(playbook, list(versions), actor, versions)
    context = {
        "seen": " ".join(f"{pk}:{version}" for pk, version in versions.items()),
        "count": len(versions),
        "changes": changes[:MOST_PREVIEWED],
        "total": len(changes),
        "impact": impact,
    }
    return render(request, "inbox/preview.html", context)


@playbook_page("review", post=True)
def undo_decision(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Undo the decisions on the named deltas, or else the reviewer's last one."""
    form = UndoForm.read(request.POST)
    ids, confirm = list(form.cleaned_data["undo"]), form.cleaned_data["confirm"]
    if ids:
        deltas = undo.undo(playbook, ids, actor, confirm=confirm)
    else:
        deltas = undo.undo_last(playbook, actor, confirm=confirm)
    batch_key = f"b{deltas[0].batch_id}" if len(deltas) > 1 and deltas[0].batch_id else ""
    screen = Screen(request, playbook, actor, form, also=batch_key)
    key = batch_key if batch_key in screen.rows else f"d{deltas[0].pk}"
    return screen.update(key, said=f"Undone: {decisions.name(deltas)} back in the queue.")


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
