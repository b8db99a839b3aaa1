"""Live entries in the orders that the evidence pages show. Stored figures are sorted by the database."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, Count, F, Q, QuerySet, Sum, Value, When
from django.db.models.expressions import RawSQL

from playbooks.insight.models import ORDERS, EntrySummary
from playbooks.insight.summary import Cell, UsageSummary
from playbooks.models import Playbook
from playbooks.models.runs import array_literal


@dataclass(frozen=True)
class UsedEntries:
    ids: QuerySet[Any] | Sequence[int]
    has_only_outcomes: Callable[[], bool]  # Whether their runs have verified outcomes, but no verdicts.


@dataclass(frozen=True)
class Listing:
    rows: QuerySet[Any] | Sequence[tuple[int, int]]  # Entries, with the tokens that each holds or cost.
    count: int
    tokens: int = 0


def used(
    playbook: Playbook, usage: UsageSummary, order: str, among: Collection[int] | None = None
) -> UsedEntries:
    """The entries that runs have used, in one of `ORDERS`."""
    if usage.stored_at:
        rows = _entry_summaries(playbook).filter(runs__gt=0)
        if among is not None:
            rows = rows.filter(pk__in=RawSQL("SELECT unnest(%s::bigint[])", [array_literal(among)]))
        return UsedEntries(
            rows.order_by(*ORDERS[order], "pk").values_list("pk", flat=True),
            lambda: not rows.filter(judged__gt=0).exists() and rows.filter(verified__gt=0).exists(),
        )
    ids = playbook.entries.live().values_list("pk", flat=True) if among is None else among
    totals = {pk: total for pk in ids if (total := usage.figures.total(pk)).runs}
    return UsedEntries(
        sorted(totals, key=lambda pk: (_sort_key(totals[pk], order), pk)),
        lambda: not any(t.judged for t in totals.values()) and any(t.verified for t in totals.values()),
    )


def listing(playbook: Playbook, usage: UsageSummary, name: str) -> Listing:
    """Entries with a measured effect come first, and that effect counts even if the verdicts disagree."""
    live = playbook.entries.live()
    helps, hurts = Q(effect_verdict="helps"), Q(effect_verdict="hurts")
    if name == "helpful":
        helpful = live.filter(helps | Q(helpful__gt=F("harmful")) & ~hurts)
        return _judged(helpful.order_by(_first(helps), F("harmful") - F("helpful"), "pk"))
    if name == "harmful":
        harmful = live.filter(hurts | Q(harmful__gt=0, harmful__gte=F("helpful")) & ~helps)
        return _judged(harmful.order_by(_first(hurts), F("helpful") - F("harmful"), "-harmful", "pk"))
    if name == "unused":
        return _costly(live.filter(served=0, cited=0), "revision__tokens")
    if usage.stored_at:
        return _costly(_entry_summaries(playbook).filter(wasted__gt=0, entry__cited=0), "wasted")
    sizes = live.filter(cited=0).values_list("pk", "revision__tokens")
    passed_over = usage.figures.passed_over
    rows = [(pk, wasted) for pk, tokens in sizes if (wasted := tokens * passed_over.get(str(pk), 0))]
    return Listing(sorted(rows, key=lambda row: (-row[1], row[0])), len(rows), sum(row[1] for row in rows))


def _entry_summaries(playbook: Playbook) -> QuerySet[EntrySummary]:
    # Few entries have gone since upkeep, so leaving those out is quicker than joining the rest.
    gone = playbook.entries.filter(revision=None).values("pk")
    return EntrySummary.objects.filter(summary=playbook.pk).exclude(pk__in=gone)


def _sort_key(total: Cell, order: str) -> list[int]:
    """Sorts as `order_by` would: a minus before a name puts the largest first."""
    key = []
    for name in ORDERS[order]:
        value = getattr(total, name.removeprefix("-"))
        key.append(-value if name.startswith("-") else value)
    return key


def _first(condition: Q) -> Case:
    return Case(When(condition, then=0), default=1)


def _judged(entries: QuerySet[Any]) -> Listing:
    return Listing(entries.values_list("pk", Value(0)), entries.count())


def _costly(rows: QuerySet[Any], tokens: str) -> Listing:
    sums = rows.aggregate(count=Count("*"), tokens=Sum(tokens, default=0))
    return Listing(rows.order_by(f"-{tokens}", "pk").values_list("pk", tokens), **sums)
