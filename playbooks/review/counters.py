"""An entry's counters: its opening balance, its evidence rows, and those of entries merged into it.

Callers hold the playbook's lock, which is what keeps the stored totals exact.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from django.db.models import Count, F, Q, QuerySet

from playbooks.models import COUNTERS, Entry, Evidence, Playbook


def tally(row: Evidence) -> Counter[str]:
    """What one evidence row adds."""
    counts = (row.served, row.cited, row.verdict == "helpful", row.verdict == "harmful")
    return Counter(dict(zip(COUNTERS, map(int, counts), strict=True)))


def tally_by_entry(rows: QuerySet[Evidence]) -> dict[int, Counter[str]]:
    """The same for many rows, summed in the database."""
    conditions = (Q(served=True), Q(cited=True), Q(verdict="helpful"), Q(verdict="harmful"))
    sums = {f"n{i}": Count("id", filter=q) for i, q in enumerate(conditions)}
    counted = rows.values_list("entry_id").annotate(**sums)
    return {pk: Counter(dict(zip(COUNTERS, counts, strict=True))) for pk, *counts in counted}


def adjust(playbook: Playbook, steps: Mapping[int, Counter[str]]) -> None:
    """Add to entries' counters, with one statement for each distinct step."""
    if not steps:
        return
    merged = _merges(playbook)
    totals: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for entry_id, step in steps.items():
        for survivor in _merge_chain(entry_id, merged):
            totals[survivor].update(step)
    by_amounts = defaultdict(list)
    for entry_id, step in totals.items():
        by_amounts[tuple(step[name] for name in COUNTERS)].append(entry_id)
    for amounts, ids in by_amounts.items():
        if any(amounts):
            moves = {name: F(name) + amount for name, amount in zip(COUNTERS, amounts, strict=True)}
            Entry.objects.filter(pk__in=ids).update(**moves)


def recount(playbook: Playbook, entry_ids: Collection[int]) -> None:
    """Derive these entries' counters afresh."""
    if not entry_ids:
        return
    merged = _merges(playbook)
    wanted = {survivor for entry_id in entry_ids for survivor in _merge_chain(entry_id, merged)}
    needed = wanted | {pk for pk in merged if wanted.intersection(_merge_chain(pk, merged))}
    entries = Entry.objects.in_bulk(needed)
    own = {pk: Counter(entry.opening) for pk, entry in entries.items()}
    for pk, counts in tally_by_entry(Evidence.objects.filter(entry__in=needed)).items():
        own[pk].update(counts)
    steps = {pk: Counter({name: -getattr(entries[pk], name) for name in COUNTERS}) for pk in wanted}
    for pk, counts in own.items():
        for survivor in wanted.intersection(_merge_chain(pk, merged)):
            steps[survivor].update(counts)
    wrong = [entries[pk] for pk, step in steps.items() if any(step.values())]
    for entry in wrong:
        for name in COUNTERS:
            setattr(entry, name, getattr(entry, name) + steps[entry.pk][name])
    Entry.objects.bulk_update(wrong, COUNTERS, batch_size=500)


def with_merged_parts(entry: Entry) -> list[int]:
    """The ids of the entry and of all that were merged into it. It carries their evidence and sources."""
    merged = _merges(entry.playbook)
    return [entry.pk, *(pk for pk in merged if pk != entry.pk and entry.pk in _merge_chain(pk, merged))]


def merge_targets(playbook: Playbook) -> dict[int, int]:
    """For each entry that was merged away, the one that carries its evidence now."""
    merged = _merges(playbook)
    return {pk: list(_merge_chain(pk, merged))[-1] for pk in merged}


def _merges(playbook: Playbook) -> dict[int, int]:
    return dict(playbook.entries.filter(merged_into__isnull=False).values_list("id", "merged_into_id"))


def _merge_chain(entry_id: int, merged: Mapping[int, int]) -> Iterator[int]:
    """The entry, then the one that it was merged into, and so on."""
    yield entry_id
    while entry_id in merged:
        entry_id = merged[entry_id]
        yield entry_id
