"""A person's own changes to entries. Each is a delta, approved in the same step."""

from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents import refine
from filmroom.web.entries.forms import ChangeForm, EditorForm
from filmroom.web.pages import done, into_dialog, playbook_page, url
from playbooks.actors import Actor
from playbooks.errors import Invalid
from playbooks.models import Delta, Entry, Playbook, Status
from playbooks.review import conflicts, decisions, edits, proposals
from playbooks.text import plural


@playbook_page("review", tab="entries")
def dialog(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """The dialog that adds an entry, edits one or merges several, by how many keys it is given."""
    sent = EditorForm.read(request.GET).cleaned_data
    targets = require_live(playbook, sent["keys"])
    if sent["merge"] and len(targets) < 2:
        raise Invalid("Tick at least two entries to merge.")
    wording = targets[0].current.wording() if targets else {"section": next(iter(playbook.sections), "")}
    if len(targets) > 1:
        wording["content"] = refine.combine([entry.current.content for entry in targets])
        wording["pinned"] = any(entry.current.pinned for entry in targets)
    return render(request, "entries/form.html", {"targets": targets, "wording": wording})


@playbook_page("review", post=True)
def save(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = EditorForm.read(request.POST)
    keys = form.cleaned_data["keys"]
    draft = form.draft(proposals.op_for(keys), keys)
    try:
        delta = decisions.change_now(playbook, draft, actor, confirm=form.cleaned_data["confirm"])
    except conflicts.Overtaken as overtaken:
        targets = require_live(playbook, keys)
        context = {"targets": targets, "wording": overtaken.combined.wording, "overtaken": overtaken}
        return into_dialog(render(request, "entries/form.html", context, status=409))
    key = delta.entry.key if delta.entry else next(iter(keys), "")
    return _finish(request, playbook, [delta], url("entry", playbook, key) if key else "")


@playbook_page("review", post=True)
def change(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Move, pin, unpin or remove the ticked entries, as one release."""
    sent = ChangeForm.read(request.POST).cleaned_data
    targets = require_live(playbook, sent["keys"])
    if not targets:
        raise Invalid("Tick at least one entry first.")
    deltas = edits.change_entries(
        playbook,
        sent["keys"],
        sent["action"],
        sent["to_section"],
        actor,
        confirm=sent["confirm"],
        saw=sent["saw"],
    )
    back = url("entry", playbook, targets[0].key) if sent["stay"] else url("entries", playbook)
    return _finish(request, playbook, deltas, back)


def _finish(request: HttpRequest, playbook: Playbook, deltas: Sequence[Delta], to: str) -> HttpResponse:
    if deltas[0].status == Status.APPROVED:
        return done(request, to, f"Published release {playbook.release}{' to staging' * playbook.staged}.")
    waiting = f"{plural(len(deltas), 'delta')} in the inbox, for someone else to approve."
    return done(request, url("inbox", playbook, delta=deltas[0].pk), waiting)


def require_live(playbook: Playbook, keys: Sequence[str]) -> list[Entry]:
    entries = conflicts.live_entries(playbook, keys)
    if gone := set(keys) - {entry.key for entry in entries}:
        raise Invalid(f"{min(gone)} is no longer live. Copy any text you need, then reload the page.")
    return entries
