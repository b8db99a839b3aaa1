"""What the inbox shows of one delta or batch."""

import re
from collections import Counter
from typing import Any

from django.db.models import JSONField, Q
from django.db.models.expressions import RawSQL
from django.http import HttpRequest

from filmroom.web.fields import panel as rule_panel
from filmroom.web.inbox import trials
from filmroom.web.inbox.forms import format_versions
from filmroom.web.pages import render_panel
from playbooks.errors import Conflict, NotFound
from playbooks.models import Delta, Entry, Op, Playbook, Revision, Status, Support, Wording
from playbooks.rendering import entry_tokens
from playbooks.review import conflicts, proposals, queue, rebase, releases
from playbooks.review.changes import plan
from playbooks.review.drafts import Draft
from playbooks.review.queue import Filters

SHOWN_RUNS = 5
SHOWN_LINES = 6
SHOWN_CHANGES = 30

# The few messages are picked in the database, since a transcript may be 10 MB.
_LINES = f"""(
    SELECT jsonb_agg(jsonb_build_array(line, transcript.messages -> line) ORDER BY line)
    FROM playbooks_transcript transcript, unnest(playbooks_support.lines[1:{SHOWN_LINES}]) line
    WHERE transcript.run_id = playbooks_support.run_id AND line < jsonb_array_length(transcript.messages)
)"""


def card(
    request: HttpRequest, playbook: Playbook, filters: Filters, key: str, mine: Draft | None = None
) -> dict[str, Any]:
    if not key:
        return {"template": "inbox/card_empty.html"}
    if key.startswith("b"):
        return _batch_card(playbook, filters, queue.number_of(key))
    return _delta_card(request, proposals.get_delta(playbook, queue.number_of(key)), filters, mine)


def _delta_card(request: HttpRequest, delta: Delta, filters: Filters, mine: Draft | None) -> dict[str, Any]:
    playbook = delta.playbook
    revisions = Revision.objects.select_related("entry").defer(*Wording.VECTORS).in_bulk(delta.base)
    bases = [revisions[pk] for pk in delta.base]
    adds = 0 if delta.op == Op.REMOVE else entry_tokens(delta.key or "key-00000", delta)
    tokens = adds - sum(base.tokens for base in bases)
    alike: Any = []
    if delta.group and delta.is_undecided and not (delta.batch_id or filters.batch or filters.q):
        alike = (
            filters.deltas(playbook).filter(group=delta.group, batch=None).exclude(pk=delta.pk).order_by("pk")
        )
    parts = list(delta.parts.light().select_related("decision").order_by("pk"))
    merged = [part for part in parts if part.decision and part.decision.action == "merge"]
    return {
        "template": "inbox/card_delta.html",
        "key": f"d{delta.pk}",
        "delta": delta,
        "seen": format_versions([delta]),
        "bases": bases,
        "tokens": tokens,
        "tokens_after": playbook.tokens + (tokens if delta.is_undecided else 0),
        "alike": alike,
        "parts": parts,
        "originals": [*bases, *merged] if merged or delta.op == Op.MERGE else [],
        "marks": _marks(delta),
        "compared": _compared(delta),
        "sources": _sources(delta) if delta.support else [],
        "comments": delta.comments.order_by("pk"),
        "rule_panel": render_panel(request, "fields/delta.html", rule_panel.body(delta)),
        "trial_panel": render_panel(request, trials.PANEL, trials.panel(delta)),
        **_editor(delta, bases, mine),
    }


def _marks(delta: Delta) -> list[dict[str, str]]:
    """Version 0.1.0 also wrote "Judged by" where its own rules overruled the judge, so that is left out."""
    credited = re.compile(r"^Judged by \S+ to contradict")
    return [{**mark, "text": credited.sub("It may contradict", mark["text"])} for mark in delta.marks]


def _compared(delta: Delta) -> list[Entry]:
    """The live entries that its marks are about."""
    key = delta.detail.get("looks_like")
    if not delta.is_undecided or not (key or delta.contradicts_id):
        return []
    return list(delta.playbook.entries.live().worded().filter(Q(key=key) | Q(pk=delta.contradicts_id)))


def _editor(delta: Delta, bases: list[Revision], mine: Draft | None) -> dict[str, Any]:
    """What the editor starts from, and what it is written against when that is no longer the delta's base."""
    wording = delta.wording()
    context: dict[str, Any] = {"wording": wording, "action": "approve"}
    if delta.status == Status.STALE or (mine and not delta.is_undecided):
        live = {entry.key: entry.current for entry in rebase.live_targets(delta)}
        context["live"] = list(live.values())
        context["action"] = "carry" if delta.is_undecided else "repropose"
        if delta.is_undecided:
            context["overtaken"] = [_overtaken(base, live.get(base.entry.key)) for base in bases]
            combined = rebase.combine_with_live(delta)
            wording.update(combined.wording)
            context["carried"] = not combined.clashes
    if mine:
        wording.update(
            {name: value for name in Wording.FIELDS if (value := getattr(mine, name, None)) is not None}
        )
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
        "batch": batch,
        "total": len(deltas),
        "pending": len(pending),
        "stale": sum(delta.status == Status.STALE for delta in deltas),
        "seen": format_versions((pending or deltas) if filters.undecided else deltas),
        "ops": Counter(delta.op for delta in deltas).items(),
        "sections": Counter(delta.section for delta in deltas).most_common(12),
    }
    try:
        changes = plan(playbook, pending)
    except Conflict as clash:
        return {**context, "clash": str(clash)}
    context["trial_panel"] = trials.batch_panel(playbook, pending)
    return {**context, "changes": changes[:SHOWN_CHANGES], "impact": releases.assess(playbook, changes)}
