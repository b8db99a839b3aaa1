"""Cutting time into steps that suit its length."""

from dataclasses import dataclass
from datetime import timedelta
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
