"""What the inbox shows of one delta or batch."""

import re
from collections import Counter
from typing import Any, NamedTuple

from django.db.models import JSONField, Q
from django.db.models.expressions import RawSQL
from django.http import HttpRequest

from filmroom.web.fields import panel as rule_panel
from filmroom.web.inbox import trials
from filmroom.web.inbox.forms import format_versions
from filmroom.web.markup import headline
from filmroom.web.pages import render_panel
from filmroom.web.problems.panels import behind_delta
from filmroom.web.replays import panels as replays
from playbooks.errors import Conflict, NotFound
from playbooks.models import Delta, Entry, Op, Playbook, Revision, Status, Support
from playbooks.rendering import entry_tokens
from playbooks.review import conflicts, proposals, queue, rebase, releases, reversals, undo
from playbooks.review.changes import plan
from playbooks.review.drafts import Draft
from playbooks.review.queue import Filters

SHOWN_RUNS = 5
SHOWN_LINES = 6
SHOWN_CHANGES = 30
# What sending the editor does. Once a delta is decided, the wording becomes a change of its own.
ACTIONS: dict[str, str] = {Status.PENDING: "approve", Status.STALE: "carry"}

# The few messages are picked in the database, since a transcript may be 10 MB.
_LINES = f"""(
    SELECT jsonb_agg(jsonb_build_array(line, transcript.messages -> line) ORDER BY line)
    FROM playbooks_transcript transcript, unnest(playbooks_support.lines[1:{SHOWN_LINES}]) line
    WHERE transcript.run_id = playbooks_support.run_id AND line < jsonb_array_length(transcript.messages)
)"""


class Edit(NamedTuple):
    """An edit that was refused, with the delta's version and the wording that it began from."""

    draft: Draft
    version: int
    was: conflicts.Fields


def card(
    request: HttpRequest, playbook: Playbook, filters: Filters, key: str, edit: Edit | None = None
) -> dict[str, Any]:
    if not key:
        return {"template": "inbox/card_empty.html"}
    if key.startswith("b"):
        return _batch_card(playbook, filters, queue.number_of(key))
    return _delta_card(request, proposals.get_delta(playbook, queue.number_of(key)), filters, edit)


def _delta_card(request: HttpRequest, delta: Delta, filters: Filters, edit: Edit | None) -> dict[str, Any]:
    playbook = delta.playbook
    bases = conflicts.get_revisions(playbook, delta.base)
    adds = 0 if delta.op == Op.REMOVE else entry_tokens(delta.key or "key-00000", delta)
    tokens = adds - sum(base.tokens for base in bases)
    parts = list(delta.parts.light().select_related("decision").order_by("pk"))
    merged = [part for part in parts if part.decision and part.decision.action == "merge"]
    compared = _compared(delta)
    return {
        "template": "inbox/card_delta.html",
        "key": f"d{delta.pk}",
        "title": headline(delta),
        "delta": delta,
        "ending": reversals.find_endings([delta]).get(delta.pk),
        "seen": format_versions([delta]),
        "bases": bases,
        "tokens": tokens,
        "tokens_after": playbook.tokens + (tokens if delta.is_undecided else 0),
        "alike": queue.look_alikes(playbook, filters, [delta.pk]) if delta.group else [],
        "can_undo": not undo.is_undone_merge(delta),
        "parts": parts,
        "originals": [*bases, *merged] if merged or delta.op == Op.MERGE else [],
        "marks": _marks(delta, compared),
        "compared": compared,
        "behind": behind_delta(delta),
        "sources": _sources(delta) if delta.support else [],
        "comments": delta.comments.order_by("pk"),
        "rule_panel": render_panel(request, "fields/delta.html", rule_panel.body(delta)),
        "replay_panel": render_panel(request, replays.PANEL, replays.of_delta(delta)),
        "trial_panel": render_panel(request, trials.PANEL, trials.panel(delta)),
        **_editor(delta, bases, edit),
    }


def _marks(delta: Delta, compared: list[Entry]) -> list[dict[str, str]]:
    """Warnings that name entries by their words, each with the model that judged it kept apart."""
    shown = []
    for mark in delta.marks:
        # Version 0.1.0 also wrote this where its own rules overruled the judge, so no judge is credited.
        text = re.sub(r"^Judged by \S+ to contradict", "It may contradict", mark["text"])
        judge = ""
        if judged := re.match(r"Judged to contradict (\S+) by (\S+)\. ?", text):
            text, judge = f"A model thinks that it contradicts {judged[1]}. {text[judged.end() :]}", judged[2]
        for entry in compared:
            text = text.replace(f" {entry.key}.", f" “{headline(entry)}”.", 1)
        shown.append({**mark, "text": text, "judge": judge})
    return shown


def _compared(delta: Delta) -> list[Entry]:
    """The live entries that its marks are about."""
    key = delta.detail.get("looks_like")
    if not delta.is_undecided or not (key or delta.contradicts_id):
        return []
    return list(delta.playbook.entries.live().worded().filter(Q(key=key) | Q(pk=delta.contradicts_id)))


def _editor(delta: Delta, bases: list[Revision], edit: Edit | None) -> dict[str, Any]:
    """What the editor starts from, and what it is written against when that is no longer the delta's base."""
    live = [] if delta.status == Status.PENDING else rebase.live_targets(delta)
    start = rebase.combine_with_live(delta) if live else conflicts.Combined(delta.wording())
    mine = rebase.combine_edit(delta, *edit) if edit else start
    context: dict[str, Any] = {
        "action": ACTIONS.get(delta.status, "repropose"),
        "live": [entry.current for entry in live],
        "was": start.wording,
        "wording": mine.wording,
        "clashes": mine.clashes,
    }
    if delta.status == Status.STALE:
        now = {entry.key: entry.current for entry in live}
        context["overtaken"] = [_overtaken(base, now.get(base.entry.key)) for base in bases]
    if edit:
        seen = edit.draft.base or delta.base
        context["changed_entries"] = [entry for entry in live if entry.revision_id not in seen]
        # Once a delta is approved, its entry shows the edit.
        context["was_edited"] = edit.version != delta.version and delta.status != Status.APPROVED
    return context


def _overtaken(base: Revision, live: Revision | None) -> dict[str, Any]:
    return {"base": base, "live": live, "change": conflicts.last_change([base.entry]), "moved": live != base}


def _sources(delta: Delta) -> list[Support]:
    """The most telling runs first: verified ones, and among those the failures."""
    once = delta.held_support.order_by("run_id", "pk").distinct("run_id").values("pk")
    rows = Support.objects.filter(pk__in=once).select_related("run", "run__reflection")
    unverified = Q(run__source__in=["", "model"])
    best = rows.annotate(unverified=unverified).order_by("unverified", "run__success", "-pk")
    return list(best.annotate(messages=RawSQL(_LINES, [], JSONField()))[:SHOWN_RUNS])


def _batch_card(playbook: Playbook, filters: Filters, number: int) -> dict[str, Any]:
    batch = playbook.batches.filter(pk=number).first()
    if batch is None:
        raise NotFound(f"{playbook.slug} has no batch {number}.")
    deltas = list(
        filters.deltas(playbook).filter(batch=batch).defer("search").prefetch_related("batch").order_by("pk")
    )
    pending = [delta for delta in deltas if delta.status == Status.PENDING]
    context = {
        "template": "inbox/card_batch.html",
        "key": f"b{number}",
        "title": batch.name,
        "batch": batch,
        "total": len(deltas),
        "pending": len(pending),
        "stale": sum(delta.status == Status.STALE for delta in deltas),
        "seen": format_versions((pending or deltas) if filters.undecided else deltas),
        "decisions": " ".join(str(pk) for pk in {delta.decision_id or 0 for delta in deltas}),
        "ops": Counter(delta.op for delta in deltas).items(),
        "sections": Counter(delta.section for delta in deltas).most_common(12),
    }
    try:
        changes = plan(playbook, pending)
    except Conflict as clash:
        return {**context, "clash": str(clash)}
    context["replay_panel"] = replays.of_batch(playbook, pending)
    context["trial_panel"] = trials.batch_panel(playbook, pending)
    return {**context, "changes": changes[:SHOWN_CHANGES], "impact": releases.assess(playbook, changes)}
