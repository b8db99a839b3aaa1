"""Cutting time into steps that suit its length."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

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
    def covering(cls, rows: QuerySet[Any]) -> "Period":
        first, last = rows.aggregate(Min("created_at"), Max("created_at")).values()
        span = last - first if first else timedelta()
        return cls(next((unit for unit, longest in _LONGEST.items() if span <= longest), "month"))

    def start_of(self, field: str) -> Any:
        return Trunc(field, self.unit)

    def holding(self, moment: datetime) -> datetime:
        """The start of a moment's step: what `start_of` is in the database."""
        start = moment.replace(second=0, microsecond=0)
        if self.unit in ("minute", "hour"):
            return start.replace(minute=0) if self.unit == "hour" else start
        back = {"day": 0, "week": moment.weekday(), "month": moment.day - 1}[self.unit]
        return start.replace(hour=0, minute=0) - timedelta(back)
