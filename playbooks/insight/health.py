"""How a playbook is doing: its outcomes over time, its size, and what is waiting."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Min, Q
from django.utils import timezone

from playbooks.insight.periods import Period
from playbooks.models import VERIFIED, Job, Playbook, Release, Run

AGES = (("Under a day", 0, 1), ("1 to 3 days", 1, 3), ("3 to 7 days", 3, 7), ("Over a week", 7, 100_000))
RELEASES = 200


@dataclass(frozen=True)
class Outcomes:
    start: datetime
    runs: int
    verified: int
    successes: int
    unverified: int
    claimed: int  # Successes among the unverified.

    @property
    def missing(self) -> int:
        return self.runs - self.verified - self.unverified


def outcomes(playbook: Playbook, since: datetime) -> tuple[Period, list[Outcomes], Outcomes]:
    """Step by step, and in total."""
    runs = playbook.runs.filter(created_at__gte=since)
    period = Period.covering(runs)
    kinds = (Q(source__in=VERIFIED), Q(source="model"))
    conditions = [condition for kind in kinds for condition in (kind, kind & Q(success=True))]
    counts = {f"n{index}": Count("pk", filter=condition) for index, condition in enumerate(conditions)}
    rows = sorted(runs.values_list(period.start_of("created_at")).annotate(n=Count("*"), **counts))
    total = Outcomes(since, *(sum(row[column] for row in rows) for column in range(1, 6)))
    return period, [Outcomes(*row) for row in rows], total


def recent_releases(playbook: Playbook) -> list[Release]:
    """Oldest first."""
    return list(playbook.releases.defer("sections").order_by("-number")[:RELEASES])[::-1]


def inbox_age(playbook: Playbook) -> dict[str, Any]:
    now = timezone.now()
    bands = {
        f"band{index}": Count(
            "pk", filter=Q(created_at__lte=now - timedelta(least), created_at__gt=now - timedelta(most))
        )
        for index, (_, least, most) in enumerate(AGES)
    }
    found = playbook.deltas.pending().aggregate(count=Count("pk"), oldest=Min("created_at"), **bands)
    return {**found, "bands": [(name, found[band]) for (name, _, _), band in zip(AGES, bands, strict=True)]}


def work(playbook: Playbook, since: datetime) -> dict[str, Any]:
    waiting = playbook.jobs.filter(status__in=[Job.Status.QUEUED, Job.Status.RUNNING])
    failed = playbook.jobs.filter(status=Job.Status.FAILED, created_at__gte=since)
    return {
        **waiting.aggregate(waiting=Count("pk"), oldest=Min("created_at")),
        "failed": failed.count(),
        "causes": list(failed.values("kind", "error").annotate(count=Count("pk")).order_by("-count")[:5]),
        "failed_runs": playbook.runs.filter(status=Run.Status.FAILED).count(),
    }
