"""The sample's calendar. Rules stamp their rows with the present, which is then moved into the past month."""

from datetime import datetime, timedelta
from random import Random
from typing import Any

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from filmroom.sample.script import DAYS
from playbooks.models import Playbook, Reflection, Revision, Run, Screening, Support

LAST_MINUTES = timedelta(minutes=10)  # The month ends this long ago, so that every conversation is over.
CREATED = ("entries", "batches", "deltas", "events", "releases", "promotions", "canaries", "problems")


class Clock:
    def __init__(self) -> None:
        self.began = timezone.now()

    def at(self, day: float) -> datetime:
        return self.began - LAST_MINUTES - timedelta(days=DAYS - day)

    def arrivals(self, count: int, chance: Random) -> list[tuple[int, datetime]]:
        """The day of the month and the time of each conversation, in order. Some days are busier."""
        days = chance.choices(range(DAYS), [chance.uniform(0.8, 1.2) for _ in range(DAYS)], k=count)
        return sorted((day, self.at(day + chance.random())) for day in days)

    def backdate(self, playbook: Playbook, day: float) -> None:
        """Move all that was done since the last call to this day."""
        stamped: list[tuple[Any, str]] = [
            (Playbook.objects.filter(pk=playbook.pk), "created_at"),
            (Revision.objects.filter(entry__playbook=playbook), "created_at"),
            (Support.objects.filter(delta__playbook=playbook), "created_at"),
            (playbook.replays, "created_at"),
            (playbook.canaries, "ended_at"),
            (playbook.problems, "marked_at"),
            (playbook.problems, "returned_at"),
        ]
        for name in CREATED:
            stamped.append((getattr(playbook, name), "created_at"))
        for rows, column in stamped:
            rows.filter(**{f"{column}__gte": self.began}).update(**{column: self.at(day)})


def backdate_readings(playbook: Playbook) -> None:
    arrived = Subquery(Run.objects.filter(pk=OuterRef("run")).values("created_at"))
    for model in (Screening, Reflection):
        model.objects.filter(run__playbook=playbook).update(created_at=arrived)
