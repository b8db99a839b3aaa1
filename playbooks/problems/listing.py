"""Finding problems, with their fixes and trends."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.db.models.functions import TruncDate
from django.utils import timezone

from playbooks.errors import NotFound
from playbooks.models import Delta, Finding, Playbook, Problem, Sighting, Status, Support
from playbooks.models.deltas import DeltaQuerySet
from playbooks.problems.status import with_fix, with_status

TREND_DAYS = 14


def status_of(problem: Problem) -> str:
    return with_status(Problem.objects.filter(pk=problem.pk)).values_list("status", flat=True).get()


def listed(playbook: Playbook) -> QuerySet[Any]:
    return with_fix(with_status(worth_listing(playbook)))


def worth_listing(playbook: Playbook) -> QuerySet[Problem]:
    """The most runs first. A tool's error is a problem only once it has recurred."""
    recurs = Q(kind=Problem.Kind.TOOL_ERROR, run_count__gte=2)
    has_fault = Q(kind=Problem.Kind.FAULT, run_count__gte=1)
    return playbook.problems.filter(recurs | has_fault).order_by("-run_count", "pk")


def get_problem(playbook: Playbook, problem_id: int) -> Any:
    """With its status. The id of a merged problem finds the one that it became part of."""
    problem = playbook.problems.filter(pk=problem_id).first()
    if problem is None:
        raise NotFound(f"{playbook.slug} has no problem {problem_id}.")
    return with_fix(with_status(playbook.problems.filter(pk=problem.survivor().pk))).get()


def fixes_of(problem: Problem) -> DeltaQuerySet:
    """The deltas that were proposed for it, or that those were merged into. The newest comes first."""
    holders = Support.objects.filter(problem=problem).values("holder_id")
    return Delta.objects.light().filter(pk__in=holders).exclude(status=Status.DELETED).order_by("-pk")


def fix_ids(problem_ids: list[int]) -> dict[int, list[int]]:
    """The ids of `fixes_of` each problem, in one query."""
    found: dict[int, list[int]] = {pk: [] for pk in problem_ids}
    rows = Support.objects.filter(problem__in=problem_ids).exclude(holder__status=Status.DELETED)
    for pk, delta_id in rows.values_list("problem_id", "holder_id").distinct().order_by("-holder_id"):
        found[pk].append(delta_id)
    return found


def problems_behind(delta: Delta) -> QuerySet[Any]:
    return with_status(worth_listing(delta.playbook)).filter(pk__in=delta.held_support.values("problem_id"))


def ignoring(entry_ids: list[int]) -> QuerySet[Finding, Any]:
    """The ids of the runs in which, says the Reflector, the agent had such an entry and did not follow it."""
    return Finding.objects.filter(ignored_entry__in=entry_ids).values("reflection__run").distinct()


@dataclass(frozen=True)
class Fix:
    at: datetime | None  # Since when production has had it. None if it has not.
    release: int | None  # None if a person marked the problem fixed, as after mending a tool.

    def runs_after(self, prefix: str = "") -> Q:
        """A run that was served an older release never had the fix, however late it came."""
        is_later = Q(**{f"{prefix}started_at__gte": self.at}) if self.at else Q(pk__in=[])
        if self.release is None:
            return is_later
        return Q(**{f"{prefix}release__gte": self.release}) | (Q(**{f"{prefix}release": None}) & is_later)


def last_fix(problem: Problem) -> Fix | None:
    at = with_fix(Problem.objects.filter(pk=problem.pk)).values_list("fixed_at", flat=True).get()
    if at is None:
        return None
    approved = fixes_of(problem).filter(status=Status.APPROVED, decision__created_at=at)
    release = approved.values_list("decision__release__number", flat=True).first()
    promotions = problem.playbook.promotions.order_by("pk")
    if release and (without := promotions.filter(release__lt=release).last()):
        reached = promotions.filter(pk__gt=without.pk).first()
        at = max(at, reached.created_at) if reached else None
    return Fix(at, release)


def trends(problem_ids: list[int]) -> dict[int, list[tuple[date, int]]]:
    """For each problem, the runs that showed it on each of the last days."""
    today = timezone.localdate()
    days = [today - timedelta(days=back) for back in reversed(range(TREND_DAYS))]
    since = timezone.now() - timedelta(days=TREND_DAYS)
    rows = Sighting.objects.filter(problem__in=problem_ids, run__started_at__gte=since)
    counted = rows.values_list("problem_id", TruncDate("run__started_at")).annotate(Count("pk"))
    counts = {(pk, day): count for pk, day, count in counted}
    return {pk: [(day, counts.get((pk, day), 0)) for day in days] for pk in problem_ids}
