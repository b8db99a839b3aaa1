"""Sums over a period, from tables that grow with every run.

Upkeep stores them day by day. A page reads those, and adds only the rows that they leave out: the part of a
day that starts its period, and whatever arrived since, however long ago it happened.
So only a change to an older row waits for upkeep.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, TruncDay
from django.utils import timezone

from playbooks.insight.models import DayTotal
from playbooks.models import Playbook

LIVE_ROWS = 2000  # With this many rows or fewer, nothing is stored and a page sums them all.
SETTLING = timedelta(minutes=15)  # Younger rows may be uncommitted, or still waiting for a model's reply.


@dataclass(frozen=True)
class Summed:
    by_key: dict[str, Counter[str]]
    stored_until: datetime | None  # Older rows count as upkeep found them. None if all were read just now.


@dataclass(frozen=True)
class Totals:
    name: str
    rows: Callable[[Playbook], QuerySet[Any]]  # Their `created_at` says when they arrived.
    figures: Mapping[str, Any]  # Counts and sums, by names that are not the rows' fields.
    key: Any = None  # The field or expression to group by.
    time: str = "created_at"  # The field that says which day a row belongs to.

    def store(self, playbook: Playbook) -> int:
        """Returns the number of days stored."""
        until = timezone.now() - SETTLING
        rows = self.rows(playbook).filter(created_at__lt=until)
        days: defaultdict[datetime, dict[str, Any]] = defaultdict(dict)
        if rows[LIVE_ROWS:].exists():
            for day, key, *sums in self._grouped(rows, TruncDay(self.time, tzinfo=UTC)):
                days[day][key] = self._named(sums)
        with transaction.atomic():
            DayTotal.objects.filter(playbook=playbook, name=self.name).delete()
            DayTotal.objects.bulk_create(
                DayTotal(playbook=playbook, name=self.name, day=day, sums=sums, until=until)
                for day, sums in days.items()
            )
        return len(days)

    def read(self, playbook: Playbook, since: datetime) -> Summed:
        days = DayTotal.objects.filter(playbook=playbook, name=self.name, day__gte=since).order_by("day")
        stored = list(days.values_list("day", "until", "sums"))
        unread = Q(**{f"{self.time}__gte": since})
        if stored:
            first, until, _ = stored[0]
            unread &= Q(**{f"{self.time}__lt": first}) | Q(created_at__gte=until)
        fresh = {key: self._named(sums) for key, *sums in self._grouped(self.rows(playbook).filter(unread))}
        by_key: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for part in [sums for _, _, sums in stored] + [fresh]:
            for key, figures in part.items():
                by_key[key].update(figures)
        return Summed(dict(by_key), until if stored else None)

    def _grouped(self, rows: QuerySet[Any], *also_by: Any) -> QuerySet[Any]:
        key = Value("") if self.key is None else Cast(self.key, TextField())
        return rows.values_list(*also_by, key).annotate(**self.figures)

    def _named(self, sums: list[Any]) -> dict[str, Any]:
        return {name: value for name, value in zip(self.figures, sums, strict=True) if value}
