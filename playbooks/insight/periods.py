"""Cutting time into steps that suit its length."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import Max, Min, QuerySet
from django.db.models.functions import Trunc

_LONGEST = {
    "minute": timedelta(hours=2),
    "hour": timedelta(days=3),
    "day": timedelta(days=120),
    "week": timedelta(days=730),
}


@dataclass(frozen=True)
class Period:
    unit: str

    @classmethod
    def covering(cls, runs: QuerySet[Any]) -> "Period":
        return cls.between(*runs.aggregate(Min("started_at"), Max("started_at")).values())

    @classmethod
    def between(cls, first: datetime | None, last: datetime | None) -> "Period":
        span = last - first if first and last else timedelta()
        return cls(next((unit for unit, longest in _LONGEST.items() if span <= longest), "month"))

    def start_of(self, field: str) -> Any:
        """The start of the step that each row falls in."""
        return Trunc(field, self.unit)

    def starts_of(self, moments: Iterable[str]) -> dict[str, datetime]:
        """The same, for moments that were read from the database as text."""
        query = "SELECT moment, date_trunc(%s, moment::timestamptz) FROM unnest(%s::text[]) moment"
        with connection.cursor() as cursor:
            cursor.execute(query, [self.unit, list(moments)])
            return dict(cursor.fetchall())
