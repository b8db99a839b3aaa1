"""Live entries in the orders that the evidence pages show. The database sorts whatever is stored in it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, Count, F, Q, QuerySet, Sum, Value, When
from django.db.models.expressions import RawSQL

from playbooks.insight.models import ORDERS, Standing
from playbooks.insight.summary import Cell, Reading
from playbooks.models import Playbook


@dataclass(frozen=True)
class Used:
    ids: QuerySet[Any] | Sequence[int]
    has_only_outcomes: Callable[[], bool]  # Whether their runs have verified outcomes, but no verdicts.


@dataclass(frozen=True)
class Listing:
    rows: QuerySet[Any] | Sequence[tuple[int, int]]  # Entries, with the tokens that each holds or cost.
    count: int
    tokens: int = 0


def used(playbook: Playbook, reading: Reading, order: str, among: Collection[int] | None = None) -> Used:
    """The entries that runs have used, in one of `ORDERS`."""
    if reading.stored_at:
        rows = _standings(playbook).filter(runs__gt=0)
        if among is not None:  # Thousands of ids are many times quicker as one parameter than as one each.
            listed = "{" + ",".join(map(str, among)) + "}"
            rows = rows.filter(pk__in=RawSQL("SELECT unnest(%s::bigint[])", [listed]))
        return Used(
            rows.order_by(*ORDERS[order], "pk").values_list("pk", flat=True),
            lambda: not rows.filter(judged__gt=0).exists() and rows.filter(verified__gt=0).exists(),
        )
    ids = playbook.entries.live().values_list("pk", flat=True) if among is None else among
    totals = {pk: total for pk in ids if (total := reading.figures.total(pk)).runs}
    return Used(
        sorted(totals, key=lambda pk: (_place(totals[pk], order), pk)),
        lambda: not any(t.judged for t in totals.values()) and any(t.verified for t in totals.values()),
    )


def listing(playbook: Playbook, reading: Reading, name: str) -> Listing:
    """A measurement outranks any number of a model's opinions, and overrides those against it."""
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
    if reading.stored_at:
        return _costly(_standings(playbook).filter(wasted__gt=0, entry__cited=0), "wasted")
    sizes = live.filter(cited=0).values_list("pk", "revision__tokens")
    passed_over = reading.figures.passed_over
    rows = [(pk, wasted) for pk, tokens in sizes if (wasted := tokens * passed_over.get(str(pk), 0))]
    return Listing(sorted(rows, key=lambda row: (-row[1], row[0])), len(rows), sum(row[1] for row in rows))


def _standings(playbook: Playbook) -> QuerySet[Standing]:
    # Few entries have gone since upkeep, so leaving those out is quicker than joining the rest.
    gone = playbook.entries.filter(revision=None).values("pk")
    return Standing.objects.filter(summary=playbook.pk).exclude(pk__in=gone)


def _place(total: Cell, order: str) -> list[int]:
    return [-getattr(total, name[1:]) if name[0] == "-" else getattr(total, name) for name in ORDERS[order]]


def _first(condition: Q) -> Case:
    return Case(When(condition, then=0), default=1)


def _judged(entries: QuerySet[Any]) -> Listing:
    return Listing(entries.values_list("pk", Value(0)), entries.count())


def _costly(rows: QuerySet[Any], tokens: str) -> Listing:
    sums = rows.aggregate(count=Count("*"), tokens=Sum(tokens, default=0))
    return Listing(rows.order_by(f"-{tokens}", "pk").values_list("pk", tokens), **sums)
