"""The merge editor."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents import llm, refine
from filmroom.web.inbox.forms import FilterForm, SelectionForm, format_versions
from filmroom.web.inbox.screen import Screen
from filmroom.web.pages import confirmed, draft_from, integer, playbook_page, text
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NeedsConfirmation, Refused
from playbooks.models import Delta, Entry, Playbook
from playbooks.review import decisions, merges, proposals
from playbooks.serving.search import neighbours
from playbooks.text import digest

MOST_PARTS = 50


@playbook_page("review", post=True)
def editor(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return _editor(request, playbook)


@playbook_page("review", post=True)
def draft(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """A model's wording, offered beside the editor so that it never overwrites typing."""
    texts = _texts(*_subjects(request, playbook))
    try:
        context = {"drafted": refine.draft_merge(playbook, texts)}
    except Refused as error:
        context = {"failure": str(error)}
    return render(request, "inbox/merge_draft.html", context)


@playbook_page("review", post=True)
def merge(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = request.POST
    selection = SelectionForm.read(form)
    versions = selection.cleaned_data["deltas"]
    # Where a second person must approve, the merge waits for them.
    waits = "save" in form or playbook.forbid_self_approval
    try:
        with transaction.atomic():
            product = merges.merge(
                playbook, list(versions), draft_from(form), actor, text(form, "into"), versions
            )
            if not waits:
                decisions.approve(playbook, [product.pk], actor, confirm=confirmed(request))
    except NeedsConfirmation:
        raise
    except Conflict as conflict:
        return _editor(request, playbook, conflict=str(conflict))
    screen = Screen(request, playbook, actor, selection)
    return screen.update(f"d{product.pk}" if waits else screen.after(text(form, "at")))


def _editor(request: HttpRequest, playbook: Playbook, conflict: str = "") -> HttpResponse:
    form = request.POST
    parts, targets = _subjects(request, playbook)
    texts = _texts(parts, targets)
    start = refine.combine(texts)
    wording: dict[str, Any] = {**(targets[0].current if targets else parts[0]).wording(), "content": start}
    wording["pinned"] = any(each.pinned for each in (*parts, *(entry.current for entry in targets)))
    if "content" in form and (conflict or digest(text(form, "content")) != form.get("start")):
        typed = draft_from(form)
        wording.update(
            {name: getattr(typed, name) for name in ("content", "summary", "section", "kind", "pinned")}
        )
    near = neighbours(parts[0], 4 + len(parts), floor=0.2)
    others = [(delta, score) for delta, score in near["pending"] if delta not in parts and delta.has_text]
    into, replaced = _into(request), {entry.key for entry in targets}
    card = {
        "template": "inbox/card_merge.html",
        "key": text(form, "at"),
        "parts": parts,
        "seen": format_versions([part for part in parts if part.is_undecided]),
        "targets": targets,
        "into": into,
        "wording": wording,
        "start": digest(start),
        "ready": len(parts) > 1 or bool(into),
        "others": others[:4],
        "entries": [] if into else [pair for pair in near["entries"] if pair[0].key not in replaced][:4],
        "can_draft": not llm.what_is_missing(playbook, "curator"),
    }
    context = {"card": card, "filters": FilterForm.read(form).filters(), "oob": True, "conflict": conflict}
    return render(request, "inbox/card.html", context)


def _into(request: HttpRequest) -> str:
    form = request.POST
    return "" if "drop_into" in form else (text(form, "choose_into") or text(form, "into")).strip("[] ")


def _subjects(request: HttpRequest, playbook: Playbook) -> tuple[list[Delta], list[Entry]]:
    """The deltas to merge, and the live entries that the result replaces."""
    form = request.POST
    selection = SelectionForm.read(form)
    ids = list(selection.chosen(playbook))
    if len(ids) == 1:  # One ticked row merges with the card's delta.
        ids += list(selection.cleaned_data["deltas"])
    if "add" in form:
        ids.append(integer(text(form, "add"), "add"))
    parts = proposals.get_deltas(playbook, [pk for pk in ids if str(pk) != form.get("drop")])
    if len(parts) > MOST_PARTS:
        raise Invalid(f"The editor merges at most {MOST_PARTS} deltas; you chose {len(parts):,}.")
    if wordless := next((part for part in parts if not part.has_text), None):
        raise Invalid(f"Delta {wordless.pk} is a {wordless.op}, which has no wording to merge.")
    into = _into(request)
    keys = dict.fromkeys([*([into] if into else []), *(key for part in parts for key in part.targets)])
    live = {entry.key: entry for entry in playbook.entries.live().worded().filter(key__in=keys)}
    if into and into not in live:
        raise Invalid(f"{into!r} is not the key of a live entry.")
    return parts, [live[key] for key in keys if key in live]


def _texts(parts: list[Delta], targets: list[Entry]) -> list[str]:
    """An entry that one of the deltas rewrites is spoken for by that delta."""
    rewritten = {key for part in parts for key in part.targets}
    return [
        *(e.current.content for e in targets if e.key not in rewritten),
        *(part.content for part in parts),
    ]
