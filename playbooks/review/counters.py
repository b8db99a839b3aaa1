"""An entry's counters: its opening balance, its evidence rows, and those of entries merged into it.

A run that had several entries which were later merged counts once, with one verdict. A person's verdict
outweighs the Reflector's, and otherwise harm outweighs help, since the merged wording holds what did it.

Callers hold the playbook's lock, which is what keeps the stored totals exact.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, When

from playbooks.models import COUNTERS, Entry, Evidence, Playbook
from playbooks.models.bulk import update_rows

VERDICTS_BY_WEIGHT = ["", "neutral", "helpful", "harmful"]


class Mark(NamedTuple):
    """What one run says about one entry, as far as counting goes."""

    entry_id: int
    served: bool
    cited: bool
    is_overruled: bool
    verdict: str


def marks(rows: Iterable[Evidence]) -> list[Mark]:
    return [Mark(row.entry_id, row.served, row.cited, bool(row.overruled_by), row.verdict) for row in rows]


def adjust(playbook: Playbook, before: Sequence[Mark], after: Sequence[Mark]) -> None:
    """Follow a change to one run, given all its marks. There is one statement for each distinct step."""
    if before == after:
        return
    merged = _merges(playbook)
    old, new, nothing = _tally_run(before, merged), _tally_run(after, merged), (0,) * len(COUNTERS)
    by_amounts = defaultdict(list)
    for pk in old.keys() | new.keys():
        pairs = zip(old.get(pk, nothing), new.get(pk, nothing), strict=True)
        by_amounts[tuple(now - was for was, now in pairs)].append(pk)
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
    families = {pk: family for pk, family in _families(merged).items() if pk in wanted}
    entries = Entry.objects.in_bulk(wanted.union(*families.values()))
    alone = _tally_by_entry(Evidence.objects.filter(entry__in=wanted - families.keys()))
    wrong = {}
    for pk in wanted:
        counts = _tally_family(families[pk]) if pk in families else alone.get(pk, Counter())
        for member in families.get(pk, [pk]):
            counts.update(entries[member].opening)
        if any(getattr(entries[pk], name) != counts[name] for name in COUNTERS):
            wrong[pk] = {name: counts[name] for name in COUNTERS}
    update_rows(Entry, wrong)


def balances(playbook: Playbook) -> dict[int, Counter[str]]:
    """What runs have counted, shared out so that a merged entry's parts add up to its own counts."""
    merged = _merges(playbook)
    shares = _tally_by_entry(Evidence.objects.filter(entry__playbook=playbook))
    for survivor, family in _families(merged).items():
        if survivor not in merged:
            left = _tally_family(family)
            for member in family:
                shares[member] = shares.get(member, Counter()) & left
                left -= shares[member]
    return shares


def one_row_a_run(entry_ids: Sequence[int]) -> QuerySet[Evidence]:
    """The evidence of an entry and its merged parts: of each run, the row whose verdict counts.

    `was_served` and `was_cited` say whether that holds for any of the run's rows.
    """
    rows = Evidence.objects.filter(entry__in=entry_ids)
    if len(entry_ids) == 1:
        return rows.annotate(was_served=F("served"), was_cited=F("cited"))
    # Each term outweighs all those after it. Among equal verdicts, a row that was used stands for the run.
    rank = (
        Case(When(overruled_by="", then=0), default=8)
        + Case(*(When(verdict=name, then=2 * weight) for weight, name in enumerate(VERDICTS_BY_WEIGHT)))
        + Case(When(Q(served=True) | Q(cited=True), then=1), default=0)
    )
    ranked = rows.annotate(rank=rank)
    same_run = ranked.filter(run=OuterRef("run"))
    above = same_run.filter(
        Q(rank__gt=OuterRef("rank")) | Q(rank=OuterRef("rank"), entry__lt=OuterRef("entry"))
    )
    return ranked.filter(~Exists(above)).annotate(
        was_served=Exists(same_run.filter(served=True)), was_cited=Exists(same_run.filter(cited=True))
    )


def _tally_run(run: Sequence[Mark], merged: Mapping[int, int]) -> dict[int, tuple[int, ...]]:
    """What one run adds to each entry's counters."""
    by_entry = defaultdict(list)
    for mark in run:
        for survivor in _merge_chain(mark.entry_id, merged):
            by_entry[survivor].append(mark)
    counts: dict[int, tuple[int, ...]] = {}
    for pk, own in by_entry.items():
        verdict = max(
            own, key=lambda mark: (mark.is_overruled, VERDICTS_BY_WEIGHT.index(mark.verdict))
        ).verdict
        served, cited = any(mark.served for mark in own), any(mark.cited for mark in own)
        counts[pk] = (served, cited, verdict == "helpful", verdict == "harmful")
    return counts


def _tally_by_entry(rows: QuerySet[Evidence]) -> dict[int, Counter[str]]:
    conditions = (Q(served=True), Q(cited=True), Q(verdict="helpful"), Q(verdict="harmful"))
    sums = {f"n{i}": Count("id", filter=q) for i, q in enumerate(conditions)}
    counted = rows.values_list("entry_id").annotate(**sums)
    return {pk: Counter(dict(zip(COUNTERS, counts, strict=True))) for pk, *counts in counted}


def _tally_family(entry_ids: Sequence[int]) -> Counter[str]:
    uses = Evidence.objects.filter(entry__in=entry_ids).aggregate(
        given=Count("run", distinct=True, filter=Q(served=True)),
        named=Count("run", distinct=True, filter=Q(cited=True)),
    )
    judged = one_row_a_run(entry_ids).filter(verdict__in=["helpful", "harmful"])
    verdicts = dict(judged.values_list("verdict").annotate(Count("pk")))
    return Counter({"served": uses["given"], "cited": uses["named"], **verdicts})


def _families(merged: Mapping[int, int]) -> dict[int, list[int]]:
    """For each entry that absorbed others: its own id, then theirs."""
    families: dict[int, list[int]] = {}
    for part in sorted(merged):
        for survivor in _merge_chain(merged[part], merged):
            families.setdefault(survivor, [survivor]).append(part)
    return families


def with_merged_parts(entry: Entry) -> list[int]:
    """The ids of the entry and of all that were merged into it. It carries their evidence and sources."""
    return _families(_merges(entry.playbook)).get(entry.pk, [entry.pk])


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
