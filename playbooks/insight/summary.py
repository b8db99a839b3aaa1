"""Entries against task groups. Small playbooks are summed on the spot, large ones by upkeep."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Count, Q
from django.utils import timezone

from playbooks.insight import groups
from playbooks.insight.models import EntrySummary, Summary
from playbooks.models import VERIFIED, Entry, Evidence, Playbook
from playbooks.review import counters

COLUMNS = 24
LIVE_RUNS, LIVE_ROWS = 2000, 40_000  # What a page may sum while someone waits.

_GROUPED = """
WITH grouped AS MATERIALIZED (
    SELECT r.id, r.source = ANY(%(verified)s) AS verified, r.success, unnest(CASE
        WHEN r.tags <> '{}' THEN ARRAY(SELECT 'tag:' || tag FROM unnest(r.tags) tag)
        WHEN p.run_id IS NULL AND r.erased_at IS NULL THEN ARRAY['waiting']
        ELSE ARRAY[coalesce('like:' || p.group_id, 'other')] END) AS key
    FROM playbooks_run r LEFT JOIN insight_placement p ON p.run_id = r.id
    WHERE r.playbook_id = %(playbook)s AND r.id >= %(first)s
)"""
_GROUPS = f"{_GROUPED} SELECT key, count(*), count(*) OVER () FROM grouped GROUP BY 1 ORDER BY 2 DESC, 1"
# A run that had two entries which were later merged is one run of the entry that survived.
_CELLS = f"""{_GROUPED},
survivor AS (
    SELECT * FROM unnest(%(merged)s::bigint[], %(survivors)s::bigint[]) AS s (entry_id, survivor_id)
),
used AS NOT MATERIALIZED (
    SELECT entry_id, run_id, verdict = 'helpful' AS helpful, verdict = 'harmful' AS harmful
    FROM playbooks_evidence WHERE (served OR cited) AND run_id >= %(first)s AND entry_id = ANY(%(entries)s)
),
pair AS (
    SELECT * FROM used WHERE entry_id NOT IN (SELECT entry_id FROM survivor)
    UNION ALL
    SELECT survivor_id, run_id, bool_or(helpful), bool_or(harmful)
    FROM used JOIN survivor USING (entry_id) GROUP BY 1, 2
)
SELECT entry_id, key, count(*), count(*) FILTER (WHERE helpful), count(*) FILTER (WHERE harmful),
    count(*) FILTER (WHERE verified), count(*) FILTER (WHERE verified AND success)
FROM pair JOIN grouped ON grouped.id = pair.run_id WHERE key = ANY(%(keys)s) GROUP BY 1, 2"""


class Cell(NamedTuple):
    runs: int = 0  # The runs that were given the entry, or cited it.
    helpful: int = 0
    harmful: int = 0
    verified: int = 0
    successes: int = 0

    @property
    def judged(self) -> int:
        return self.helpful + self.harmful


@dataclass(frozen=True)
class Figures:
    """Shaped as JSON keeps it, so entries' ids are strings."""

    runs: int
    citing_runs: int  # The runs that reported what they cited, even if that was nothing.
    groups: list[tuple[str, str, int]]  # Key, label and runs; largest first.
    group_count: int
    # When a summary is stored, the next two fields go in its `EntrySummary` rows.
    cells: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    # For entries that nobody cites: the citing runs that were given them.
    passed_over: dict[str, int] = field(default_factory=dict)

    def total(self, entry_id: int) -> Cell:
        return Cell(*map(sum, zip(*self.cells.get(str(entry_id), {}).values(), strict=True)))

    def row(self, entry: Entry) -> dict[str, Cell]:
        return {key: Cell(*counts) for key, counts in self.cells.get(str(entry.pk), {}).items()}


@dataclass(frozen=True)
class UsageSummary:
    figures: Figures
    covers_all_runs: bool  # If not, the figures are of the newest runs only.
    stored_at: datetime | None  # None if they were summed just now.


def refresh(playbook: Playbook) -> None:
    started = timezone.now()
    figures = add_up(playbook)
    rows = []
    for pk, tokens in playbook.entries.live().order_by("pk").values_list("pk", "revision__tokens"):
        total, wasted = figures.total(pk), tokens * figures.passed_over.get(str(pk), 0)
        if total.runs or wasted:
            names = ("runs", "helpful", "harmful", "judged", "verified")
            sums = {name: getattr(total, name) for name in names}
            cells = figures.cells.get(str(pk), {})
            rows.append(EntrySummary(entry_id=pk, summary_id=playbook.pk, cells=cells, wasted=wasted, **sums))
    fields = {"figures": vars(replace(figures, cells={}, passed_over={})), "computed_at": started}
    with transaction.atomic():
        summary, _ = Summary.objects.update_or_create(playbook=playbook, defaults=fields)
        summary.entry_summaries.all().delete()
        EntrySummary.objects.bulk_create(rows, batch_size=1000)


def mark_current(playbook: Playbook) -> bool:
    """Note that the stored figures are still current. False if there are none."""
    return bool(Summary.objects.filter(playbook=playbook).update(computed_at=timezone.now()))


def computed_at(playbook: Playbook) -> datetime | None:
    return Summary.objects.filter(playbook=playbook).values_list("computed_at", flat=True).first()


def read(playbook: Playbook, entry: Entry | None = None) -> UsageSummary:
    """The best figures that can be had quickly. Cells other than `entry`'s may need `with_rows`."""
    first, affordable = _window(playbook)
    summaries = Summary.objects.filter(playbook=playbook).values_list("figures", "computed_at")
    stored: Any = summaries.first() if first else None
    figures, stored_at = stored or (None, None)
    # After a large import, the newest runs say more than a summary of the few that came before.
    if figures and figures["runs"] >= affordable:
        cells = _stored_cells([entry.pk]) if entry else {}
        return UsageSummary(Figures(**{**figures, "cells": cells}), True, stored_at)
    return UsageSummary(add_up(playbook, first, entry), not first, None)


def with_rows(usage: UsageSummary, entry_ids: Iterable[int]) -> Figures:
    """The figures, with the cells of these entries."""
    if usage.stored_at is None:
        return usage.figures
    return replace(usage.figures, cells=_stored_cells(entry_ids))


def _stored_cells(entry_ids: Iterable[int]) -> dict[str, dict[str, list[int]]]:
    stored = EntrySummary.objects.filter(pk__in=list(entry_ids)).values_list("pk", "cells")
    return {str(pk): cells for pk, cells in stored}


def add_up(playbook: Playbook, first: int = 0, entry: Entry | None = None) -> Figures:
    """Sum the runs whose id is `first` or later."""
    survivors = counters.merge_targets(playbook)
    live = [entry.pk] if entry else list(playbook.entries.live().values_list("pk", flat=True))
    if entry:  # An entry that was itself merged into another still has a page with its own runs.
        entry_ids = counters.with_merged_parts(entry)
        survivors = dict.fromkeys(entry_ids[1:], entry.pk)
    survivors |= {pk: pk for pk in survivors.values()}
    given: dict[str, Any] = {
        "playbook": playbook.pk,
        "first": first,
        "verified": list(VERIFIED),
        "merged": list(survivors),
        "survivors": list(survivors.values()),
        "entries": [*live, *survivors],
    }
    cells: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    with connection.cursor() as cursor:
        cursor.execute(f"{_GROUPS} LIMIT {COLUMNS}", given)
        largest = cursor.fetchall()
        keys = [key for key, _, _ in largest]
        cursor.execute(_CELLS, {**given, "keys": keys})
        for entry_id, key, *counts in cursor.fetchall():
            cells[str(entry_id)][key] = counts
    names = groups.labels(playbook, keys)
    largest.sort(key=lambda group: group[0] in groups.CATCH_ALL)
    runs = playbook.runs.filter(pk__gte=first)
    return Figures(
        **runs.aggregate(runs=Count("pk"), citing_runs=Count("pk", filter=Q(cited__isnull=False))),
        groups=[(key, names[key], size) for key, size, _ in largest],
        group_count=largest[0][2] if largest else 0,
        cells=dict(cells),
        passed_over={} if entry else _passed_over(playbook, first, survivors),
    )


def _passed_over(playbook: Playbook, first: int, survivors: dict[int, int]) -> dict[str, int]:
    rows = Evidence.objects.filter(
        entry__playbook=playbook,
        entry__cited=0,
        served=True,
        run_id__gte=first,
        run__playbook=playbook,
        run__cited__isnull=False,
    )
    counts: Counter[str] = Counter()
    for entry_id, count in rows.values_list("entry_id").annotate(Count("pk")):
        counts[str(survivors.get(entry_id, entry_id))] += count
    return dict(counts)


def _window(playbook: Playbook) -> tuple[int, int]:
    """The id of the oldest run that a page can afford to read (0 if it can read all), and how many it can."""
    newest = list(playbook.runs.order_by("-pk").values_list("pk", flat=True)[: LIVE_RUNS + 1])
    sample = newest[:: max(1, len(newest) // 20)]
    rows_a_run = Evidence.objects.filter(run__in=[0, *sample]).count() / max(1, len(sample))
    affordable = min(LIVE_RUNS, max(1, int(LIVE_ROWS / max(1, rows_a_run))))
    if len(newest) <= affordable:
        return 0, affordable
    return newest[affordable - 1], affordable
