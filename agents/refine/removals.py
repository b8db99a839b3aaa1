"""Proposing to remove entries that are long unused, or worth least when the playbook is over its budget."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Max, Q, QuerySet
from django.utils import timezone

from agents import checkpoints
from agents.refine.harm import untouched, withdraw
from playbooks.actors import UPKEEP
from playbooks.errors import Conflict, Invalid
from playbooks.models import Entry, Evidence, Kind, Op, Origin, Playbook, Run, Status, Verdict
from playbooks.review import proposals
from playbooks.review.drafts import Draft
from playbooks.serving import snapshots
from playbooks.text import count_tokens, plural

UNUSED, OVER_BUDGET = "unused", "over budget"
# Only runs that report their citations count: from the others, nothing is known.
IDLE_DAYS, IDLE_RUNS = 30, 100
IDLE_SERVINGS = 500  # This many are enough, however few days they took.
RUNS_ATTACHED = 5
MOST_DECISIONS = 20  # When a finding would need more deltas than this, each names several entries.
MOST_TARGETS = 1000


@transaction.atomic
def clear_stale(playbook: Playbook) -> int:
    """Clear away upkeep's proposals whose entries have changed. What is still true is proposed afresh."""
    playbook.lock()
    stale = untouched(playbook).filter(status=Status.STALE, detail__has_key="finding")
    return stale.update(status=Status.DELETED, reason="Its entries changed, so upkeep looks at them afresh.")


def propose_for_unused(playbook: Playbook) -> int:
    inputs = (timezone.now().date(), playbook.release, playbook.runs.aggregate(Max("pk")), _decided(playbook))
    with checkpoints.changed(playbook, UNUSED, *inputs) as is_due:
        if not is_due:
            return 0
        idle = _idle(playbook)
        withdraw(playbook, UNUSED, [entry.key for entry in idle])
        exempt = _exempt(playbook, {entry.current.pk: n for entry, n in idle.items()})

        def explain(entries: Sequence[Entry]) -> str:
            runs = plural(min(idle[entry] for entry in entries), "run")
            return f"Not cited or judged helpful in the last {runs} that reported their citations."

        wanted = [entry for entry in idle if entry.current.pk not in exempt]
        return _propose(playbook, wanted, UNUSED, explain)


def propose_for_budget(playbook: Playbook) -> int:
    """Under `preload` the budget limits each context, and the playbook is meant to be larger."""
    excess = 0
    if playbook.selection != Playbook.Selection.PRELOAD:
        excess = snapshots.current(playbook).tokens - playbook.token_budget
    if excess <= 0:
        withdraw(playbook, OVER_BUDGET, [])
        return 0
    entries = list(_removable(playbook))
    # `auto` copes by preloading, so it is not asked to give up entries about which nothing is known.
    if playbook.selection == Playbook.Selection.AUTO and not any(
        e.cited or e.helpful or e.harmful for e in entries
    ):
        return 0
    exempt = _exempt(playbook, {})
    # A refusal is not answered by offering the next entry, and the next, up to the best ones.
    refused = playbook.deltas.filter(status=Status.REJECTED, detail__finding=OVER_BUDGET)
    kept = {revision for base in refused.values_list("base", flat=True) for revision in base}
    owed = (
        excess - _pending_savings(playbook) - sum(e.current.tokens for e in entries if e.current.pk in kept)
    )
    chosen = []
    for entry in sorted(entries, key=_worth):
        if owed > 0 and entry.current.pk not in exempt:
            chosen.append(entry)
            owed -= entry.current.tokens

    def explain(some: Sequence[Entry]) -> str:
        cited, helpful, harmful = (
            sum(getattr(e, name) for e in some) for name in ("cited", "helpful", "harmful")
        )
        return (
            f"The playbook is {plural(excess, 'token')} over its budget of {playbook.token_budget:,}, and "
            f"these {sum(e.current.tokens for e in some):,} tokens have earned least: cited in "
            f"{plural(cited, 'run')}, judged helpful in {helpful:,} and harmful in {harmful:,}. "
            "To keep everything, raise the budget or set the selection to preload."
        )

    return _propose(playbook, chosen, OVER_BUDGET, explain)


def _removable(playbook: Playbook) -> QuerySet[Entry]:
    """Documents are reference, kept for the rare task. Pins are a person's decision."""
    entries = playbook.entries.live().worded().exclude(effect_verdict="helps")
    return entries.filter(revision__pinned=False).exclude(revision__kind=Kind.DOCUMENT).order_by("pk")


def _worth(entry: Entry) -> tuple[float, int, int]:
    """Orders entries by use per token. Among equals the most served goes first, and then the oldest."""
    earned = entry.cited + 2 * (entry.helpful - entry.harmful)
    return earned / max(1, entry.current.tokens), -entry.served, entry.pk


def _idle(playbook: Playbook) -> dict[Entry, int]:
    """Each long unused entry, with the number of runs that have passed it by."""
    reporting = playbook.runs.filter(cited__isnull=False)
    times = list(reporting.order_by("started_at").values_list("started_at", flat=True))
    # An agent that never cites anything says nothing about any one entry.
    if len(times) < IDLE_RUNS or not reporting.exclude(cited=[]).exists():
        return {}
    rows = Evidence.objects.filter(entry__playbook=playbook)
    used = rows.filter(Q(cited=True) | Q(verdict=Verdict.HELPFUL))
    last_use = dict(used.values_list("entry_id").annotate(Max("run__started_at")))
    long_ago = timezone.now() - timedelta(days=IDLE_DAYS)
    idle = {}
    for entry in _removable(playbook):
        since = max(last_use.get(entry.pk, entry.current.created_at), entry.current.created_at)
        passed = len(times) - bisect_right(times, since)
        if since <= long_ago and passed >= IDLE_RUNS:
            idle[entry] = passed
        elif min(passed, entry.served) >= IDLE_SERVINGS and not (entry.cited or entry.helpful):
            offered = rows.filter(entry=entry, served=True, run__cited__isnull=False)
            if offered[:IDLE_SERVINGS].count() == IDLE_SERVINGS:
                idle[entry] = passed
    return idle


def _decided(playbook: Playbook) -> object:
    return playbook.events.aggregate(Max("pk")), playbook.deltas.pending().aggregate(Count("pk"))


def _exempt(playbook: Playbook, idle_runs: dict[int, int]) -> set[int]:
    """Revisions that a pending delta would change, or that a person has chosen to keep.

    Keeping an unused entry holds until it has been idle for twice as many runs, and IDLE_DAYS more.
    """
    pending = playbook.deltas.pending().exclude(targets=[])
    held = {revision for base in pending.values_list("base", flat=True) for revision in base}
    kept = playbook.deltas.filter(op=Op.REMOVE, status=Status.REJECTED)
    long_ago = timezone.now() - timedelta(days=IDLE_DAYS)
    for base, when in kept.values_list("base", "decision__created_at"):
        since = playbook.runs.filter(cited__isnull=False, started_at__gt=when).count() if idle_runs else 0
        held |= {pk for pk in base if pk not in idle_runs or when > long_ago or 2 * since < idle_runs[pk]}
    return held


def _pending_savings(playbook: Playbook) -> int:
    tokens = {entry.key: entry.tokens for entry in snapshots.current(playbook).entries}
    saved = 0
    deltas = playbook.deltas.pending().filter(op__in=[Op.MERGE, Op.REMOVE])
    for op, targets, content in deltas.values_list("op", "targets", "content"):
        freed = sum(tokens.pop(key, 0) for key in targets)
        saved += max(0, freed - (count_tokens(f"[{targets[0]}] {content}\n") if op == Op.MERGE else 0))
    return saved


def _propose(
    playbook: Playbook, entries: Sequence[Entry], finding: str, explain: Callable[[Sequence[Entry]], str]
) -> int:
    size = min(MOST_TARGETS, max(1, math.ceil(len(entries) / MOST_DECISIONS)))
    proposed = 0
    for start in range(0, len(entries), size):
        some = entries[start : start + size]
        keys, base = [entry.key for entry in some], [entry.current.pk for entry in some]
        draft = Draft(Op.REMOVE, keys, rationale=explain(some), detail={"finding": finding}, base=base)
        # Only a few are attached. All the runs that ignored an entry would rank it above real failures.
        ignoring = Evidence.objects.filter(entry=some[0], served=True, cited=False, run__cited__isnull=False)
        runs = Run.objects.filter(pk__in=ignoring.order_by("-run_id").values("run_id")[:RUNS_ATTACHED])
        with suppress(Conflict, Invalid):  # A reviewer changed one of them meanwhile.
            delta = proposals.propose(playbook, draft, UPKEEP, Origin.UPKEEP, {run: [] for run in runs})
            proposed += delta.status == Status.PENDING
    return proposed
