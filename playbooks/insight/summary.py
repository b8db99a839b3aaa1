"""Entries against task groups. Small playbooks are summed on the spot, large ones by upkeep."""

from collections import defaultdict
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
    SELECT r.id, r.source = ANY(%(verified)s) AS verified, r.success, CASE
        WHEN r.tags <> '{}' THEN ARRAY(SELECT 'tag:' || tag FROM unnest(r.tags) tag)
        WHEN p.run_id IS NULL AND r.erased_at IS NULL THEN ARRAY['waiting']
        ELSE ARRAY[coalesce('like:' || p.group_id, 'other')] END AS keys
    FROM playbooks_run r LEFT JOIN insight_placement p ON p.run_id = r.id
    WHERE r.playbook_id = %(playbook)s AND r.id >= %(first)s
)"""
_LARGEST = f"""{_GROUPED}
SELECT key, count(*), count(*) OVER () FROM grouped, unnest(keys) key
GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {COLUMNS}"""
_REST = f"{_GROUPED} SELECT count(*) FROM grouped WHERE NOT keys && %(keys)s::text[]"
_SURVIVOR = """survivor AS (
    SELECT * FROM unnest(%(merged)s::bigint[], %(survivors)s::bigint[]) AS s (entry_id, survivor_id)
)"""
# A run that had two entries which were later merged is one run, with the verdict that `counters` gives it.
_CELLS = f"""{_GROUPED}, {_SURVIVOR},
shown AS MATERIALIZED (
    SELECT id, verified, success,
        unnest(CASE WHEN keys && %(keys)s::text[] THEN keys ELSE ARRAY['{groups.REST}'] END) AS key
    FROM grouped
),
used AS NOT MATERIALIZED (
    SELECT entry_id, run_id, verdict, overruled_by
    FROM playbooks_evidence WHERE (served OR cited) AND run_id >= %(first)s AND entry_id = ANY(%(entries)s)
),
pair AS (
    SELECT entry_id, run_id, verdict FROM used WHERE entry_id NOT IN (SELECT entry_id FROM survivor)
    UNION ALL (
        SELECT DISTINCT ON (1, 2) survivor_id, run_id, verdict FROM used JOIN survivor USING (entry_id)
        ORDER BY 1, 2, overruled_by = '', array_position(%(verdicts)s::text[], verdict::text) DESC
    )
)
SELECT entry_id, key, count(*),
    count(*) FILTER (WHERE verdict = 'helpful'), count(*) FILTER (WHERE verdict = 'harmful'),
    count(*) FILTER (WHERE verified), count(*) FILTER (WHERE verified AND success)
FROM pair JOIN shown ON shown.id = pair.run_id WHERE key = ANY(%(keys)s) GROUP BY 1, 2"""
_PASSED_OVER = f"""WITH {_SURVIVOR},
given AS NOT MATERIALIZED (
    SELECT v.entry_id, v.run_id FROM playbooks_evidence v
    JOIN playbooks_entry e ON e.id = v.entry_id JOIN playbooks_run r ON r.id = v.run_id
    WHERE e.playbook_id = %(playbook)s AND e.cited = 0 AND v.served AND v.run_id >= %(first)s
        AND r.playbook_id = %(playbook)s AND r.cited IS NOT NULL
)
SELECT entry_id, count(*) FROM given WHERE entry_id NOT IN (SELECT entry_id FROM survivor) GROUP BY 1
UNION ALL
SELECT survivor_id, count(DISTINCT run_id) FROM given JOIN survivor USING (entry_id) GROUP BY 1"""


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
        "verdicts": counters.VERDICTS_BY_WEIGHT,
        "merged": list(survivors),
        "survivors": list(survivors.values()),
        "entries": [*live, *survivors],
    }
    cells: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    passed_over: dict[str, int] = {}
    with connection.cursor() as cursor:
        cursor.execute(_LARGEST, given)
        largest = cursor.fetchall()
        sizes, group_count = {key: size for key, size, _ in largest}, largest[0][2] if largest else 0
        if group_count > COLUMNS:
            cursor.execute(_REST, {**given, "keys": list(sizes)})
            if rest := cursor.fetchone()[0]:
                sizes[groups.REST] = rest
        cursor.execute(_CELLS, {**given, "keys": list(sizes)})
        for entry_id, key, *counts in cursor.fetchall():
            cells[str(entry_id)][key] = counts
        if not entry:
            cursor.execute(_PASSED_OVER, given)
            passed_over = {str(entry_id): count for entry_id, count in cursor.fetchall()}
    names = groups.labels(playbook, sizes)
    keys = sorted(sizes, key=lambda key: key in groups.CATCH_ALL)
    runs = playbook.runs.filter(pk__gte=first)
    return Figures(
        **runs.aggregate(runs=Count("pk"), citing_runs=Count("pk", filter=Q(cited__isnull=False))),
        groups=[(key, names[key], sizes[key]) for key in keys],
        group_count=group_count,
        cells=dict(cells),
        passed_over=passed_over,
    )


def _window(playbook: Playbook) -> tuple[int, int]:
    """The id of the oldest run that a page can afford to read (0 if it can read all), and how many it can."""
    newest = list(playbook.runs.order_by("-pk").values_list("pk", flat=True)[: LIVE_RUNS + 1])
    sample = newest[:: max(1, len(newest) // 20)]
    rows_a_run = Evidence.objects.filter(run__in=[0, *sample]).count() / max(1, len(sample))
    affordable = min(LIVE_RUNS, max(1, int(LIVE_ROWS / max(1, rows_a_run))))
    if len(newest) <= affordable:
        return 0, affordable
    return newest[affordable - 1], affordable
