"""A person's own changes to entries. Each is a delta, approved in the same step."""

from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import reswap, retarget

from agents import refine
from filmroom.web.pages import confirmed, done, draft_from, playbook_page, text, url
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NeedsConfirmation
from playbooks.models import Change, Delta, Entry, Op, Playbook, Status
from playbooks.review import decisions, proposals
from playbooks.review.drafts import Draft
from playbooks.text import plural


@playbook_page("review", tab="entries")
def form(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """The dialog that adds an entry, edits one or merges several, by how many keys it is given."""
    targets = _live(playbook, request.GET.getlist("keys"))
    if "merge" in request.GET and len(targets) < 2:
        raise Invalid("Tick at least two entries to merge.")
    wording = targets[0].current.wording() if targets else {"section": next(iter(playbook.sections), "")}
    if len(targets) > 1:
        wording["content"] = refine.combine([entry.current.content for entry in targets])
        wording["pinned"] = any(entry.current.pinned for entry in targets)
    return render(request, "entries/form.html", {"targets": targets, "wording": wording})


@playbook_page("review", post=True)
def save(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    keys = [key for key in request.POST.getlist("keys") if key]
    draft = draft_from(request.POST, proposals.op_for(keys), keys)
    try:
        delta = decisions.change_now(playbook, draft, actor, confirm=confirmed(request))
    except NeedsConfirmation:
        raise
    except Conflict:
        targets = _live(playbook, keys)
        if [entry.revision_id for entry in targets] == draft.base:
            raise
        last = Change.objects.filter(entry__in=targets).select_related("release", "entry").latest("pk")
        context = {"targets": targets, "wording": draft, "overtaken": last}
        return reswap(
            retarget(render(request, "entries/form.html", context, status=409), "#dialog"), "innerHTML"
        )
    key = delta.entry.key if delta.entry else next(iter(keys), "")
    return _finish(request, playbook, [delta], url("entry", playbook, key) if key else "")


@playbook_page("review", post=True)
def change(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Move, pin, unpin or remove the ticked entries, as one release."""
    action, targets = text(request.POST, "action"), _live(playbook, request.POST.getlist("keys"))
    if not targets:
        raise Invalid("Tick at least one entry first.")
    section = text(request.POST, "to_section").strip()
    if action == "remove":
        drafts = [Draft(Op.REMOVE, [entry.key for entry in targets])]
    elif action in ("pin", "unpin"):
        pinned = action == "pin"
        drafts = [Draft(Op.REVISE, [e.key], pinned=pinned) for e in targets if e.current.pinned != pinned]
    elif action == "move" and section:
        drafts = [Draft(Op.REVISE, [e.key], section=section) for e in targets if e.current.section != section]
    else:
        raise Invalid("Name the section to move them to.")
    if not drafts:
        raise Invalid("They are like that already.")
    deltas = decisions.change_all_now(playbook, drafts, actor, confirm=confirmed(request))
    back = url("entry", playbook, targets[0].key) if "stay" in request.POST else url("entries", playbook)
    return _finish(request, playbook, deltas, back)


def _finish(request: HttpRequest, playbook: Playbook, deltas: Sequence[Delta], to: str) -> HttpResponse:
    if deltas[0].status == Status.APPROVED:
        return done(request, to, f"Published release {playbook.release}.")
    waiting = f"{plural(len(deltas), 'delta')} in the inbox, for someone else to approve."
    return done(request, url("inbox", playbook, delta=deltas[0].pk), waiting)


def _live(playbook: Playbook, keys: Sequence[str]) -> list[Entry]:
    found = {e.key: e for e in playbook.entries.filter(revision__isnull=False).worded().filter(key__in=keys)}
    if gone := [key for key in keys if key not in found]:
        raise Invalid(f"{gone[0]} is no longer live. Copy any text you need, then reload the page.")
    return [found[key] for key in dict.fromkeys(keys)]
