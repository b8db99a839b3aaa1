"""How a playbook is doing: its outcomes over time, its size, and what is waiting."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, F, Min, Q, Sum
from django.utils import timezone

from playbooks import jobs
from playbooks.insight.periods import Period
from playbooks.insight.totals import Totals
from playbooks.models import VERIFIED, Job, Playbook, Release, Run

FOR_RUNS = ("triage", "backfill", "screen", "reflect", "group")  # Kinds of job.
AGES = (("Under a day", 0, 1), ("1 to 3 days", 1, 3), ("3 to 7 days", 3, 7), ("Over a week", 7, 100_000))
RELEASES = 200
_COUNTS = {
    "runs": Count("*"),
    "verified": Count("pk", filter=Q(source__in=VERIFIED)),
    "successes": Count("pk", filter=Q(source__in=VERIFIED, success=True)),
    "unverified": Count("pk", filter=Q(source="model")),
    "claimed": Count("pk", filter=Q(source="model", success=True)),
}
BY_HOUR = Totals(
    "outcomes",
    lambda playbook: playbook.runs.all(),
    _COUNTS,
    Period("hour").start_of("started_at"),
    "started_at",
)
# What the agent says that it spent. Each sum comes with the number of runs that gave it.
USAGE = Totals(
    "usage",
    lambda playbook: playbook.runs.all(),
    {
        "dollars": Sum("cost"),
        "priced": Count("cost"),
        "tokens": Sum(F("input_tokens") + F("output_tokens")),
        "metered": Count(F("input_tokens") + F("output_tokens")),
        "time": Sum("seconds"),
        "timed": Count("seconds"),
    },
    time="started_at",
)


@dataclass(frozen=True)
class Outcomes:
    start: datetime
    runs: int
    verified: int
    successes: int
    unverified: int
    claimed: int  # The unverified runs that a model called a success.

    @property
    def missing(self) -> int:
        return self.runs - self.verified - self.unverified

    @property
    def failures(self) -> int:
        """Verified or not."""
        return self.verified + self.unverified - self.successes - self.claimed


@dataclass(frozen=True)
class OutcomeHistory:
    period: Period
    steps: list[Outcomes]
    total: Outcomes
    stored_until: datetime | None  # Runs that arrived before this count as upkeep last found them.


def outcomes(playbook: Playbook, since: datetime) -> OutcomeHistory:
    runs = playbook.runs.filter(started_at__gte=since)
    period, stored_until = Period.covering(runs), None
    counts: defaultdict[datetime, Counter[str]] = defaultdict(Counter)
    if period.unit == "minute":
        for start, *row in runs.values_list(period.start_of("started_at")).annotate(**_COUNTS):
            counts[start].update(dict(zip(_COUNTS, row, strict=True)))
    else:
        summed = BY_HOUR.read(playbook, since)
        stored_until = summed.stored_until
        starts = period.starts_of(summed.by_key)
        for hour, figures in summed.by_key.items():
            counts[starts[hour]].update(figures)
    steps = [Outcomes(start, *(counts[start][name] for name in _COUNTS)) for start in sorted(counts)]
    total = Outcomes(since, *(sum(step[name] for step in counts.values()) for name in _COUNTS))
    return OutcomeHistory(period, steps, total, stored_until)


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
    waiting = waiting.exclude(pk__in=jobs.delayed(playbook))  # Conversations that still go on.
    failed_runs = playbook.runs.filter(status=Run.Status.FAILED)
    failed = playbook.jobs.filter(status=Job.Status.FAILED, created_at__gte=since)
    # A job that fails its runs gives them its cause. Once no run shows that, they were retried or erased.
    failed = failed.filter(~Q(kind__in=FOR_RUNS) | Q(error__in=failed_runs.values("error")))
    return {
        **waiting.aggregate(waiting=Count("pk"), oldest=Min("created_at")),
        "failed": failed.count(),
        "causes": list(failed.values("kind", "error").annotate(count=Count("pk")).order_by("-count")[:5]),
        "failed_runs": failed_runs.count(),
    }
