"""Finding problems, and working out each one's status from its deltas."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import (
    BooleanField,
    Case,
    Count,
    Exists,
    F,
    Func,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.functions import Greatest, TruncDate
from django.utils import timezone

from playbooks.errors import NotFound
from playbooks.models import Canary, Delta, Finding, Playbook, Problem, Sighting, Status, Support
from playbooks.models.deltas import DeltaQuerySet

TREND_DAYS = 14


class _IsRolledBack(Func):
    """Whether a rollback has reversed one of a delta's changes, and no later one has brought it back.

    A change without a delta puts an entry back as it once was, and revisions are numbered in order. While
    production has the delta, only rollbacks that it has too count. Through the ORM, this made every query
    for problems three times slower to build.
    """

    output_field = BooleanField()
    template = """EXISTS (
        SELECT FROM playbooks_change fix
        JOIN playbooks_release made ON made.id = fix.release_id
        JOIN playbooks_playbook book ON book.id = made.playbook_id
        WHERE fix.delta_id = %(expressions)s AND (
            SELECT back.after_id <= fix.before_id
                OR (fix.after_id IS NOT NULL AND back.after_id IS NULL AND back.merged_into_id IS NULL)
            FROM playbooks_change back JOIN playbooks_release later ON later.id = back.release_id
            WHERE back.entry_id = fix.entry_id AND back.delta_id IS NULL AND later.number > made.number
                AND (NOT book.staged OR later.number <= book.promoted OR book.promoted < made.number)
            ORDER BY later.number DESC LIMIT 1
        )
    )"""


def with_status(problems: QuerySet[Problem]) -> QuerySet[Any]:
    """Adds `status`, `fixed_at`, `fix_release`, `is_fix_staged` (not in production) and `is_fix_measured`.

    They are never stored, so no decision, undo or promotion can leave them behind.
    """
    fixes = Support.objects.filter(problem=OuterRef("pk"))
    approvals = fixes.filter(~_IsRolledBack("holder"), holder__status=Status.APPROVED)
    approvals = approvals.order_by("-holder__decision_id")
    last_fix = Greatest(
        Subquery(approvals.values("holder__decision__created_at")[:1]),
        Case(When(marked=Problem.Status.FIXED, then="marked_at")),
    )
    was_reopened = Q(marked=Problem.Status.OPEN, marked_at__gt=F("last_fix"))
    waiting = fixes.filter(holder__status__in=[Status.PENDING, Status.STALE])
    # A person who marks it fixed has the last word over the deltas that were waiting then.
    is_since_mark = Exists(waiting.filter(holder__created_at__gt=OuterRef("marked_at")))
    is_waiting = Exists(waiting) & (~Q(marked=Problem.Status.FIXED) | is_since_mark)
    is_unpromoted = Q(playbook__staged=True, fix_release__gt=F("playbook__promoted"))
    was_marked_since = Q(marked=Problem.Status.FIXED, marked_at=F("fixed_at"))
    is_measured = Q(confirmed_by__release__gte=F("fix_release"), fixed_at__isnull=False)
    is_confirmed = is_measured & Q(confirmed_by__status=Canary.Status.RUNNING)
    return (
        problems.alias(last_fix=last_fix)
        .annotate(fix_release=Subquery(approvals.values("holder__decision__release__number")[:1]))
        .annotate(fixed_at=Case(When(was_reopened, then=None), default="last_fix"))
        .annotate(
            is_fix_staged=Case(
                When(was_marked_since, then=False),
                When(is_unpromoted, fixed_at__isnull=False, then=True),
                default=False,
            ),
            is_fix_measured=Case(When(is_measured, then=True), default=False),
        )
        .annotate(
            status=Case(
                When(marked=Problem.Status.IGNORED, then=Value(Problem.Status.IGNORED)),
                When(returned_at__gt=F("fixed_at"), then=Value(Problem.Status.RETURNED)),
                When(is_waiting, then=Value(Problem.Status.FIXING)),
                When(is_confirmed, then=Value(Problem.Status.FIXED)),
                When(is_fix_staged=True, then=Value(Problem.Status.FIXING)),
                When(fixed_at__isnull=False, then=Value(Problem.Status.FIXED)),
                default=Value(Problem.Status.OPEN),
            )
        )
    )


def status_of(problem: Problem) -> str:
    return with_status(Problem.objects.filter(pk=problem.pk)).values_list("status", flat=True).get()


def listed(playbook: Playbook) -> QuerySet[Any]:
    """The most runs first. A tool's error is a problem only once it has recurred."""
    recurs = Q(kind=Problem.Kind.TOOL_ERROR, run_count__gte=2)
    has_fault = Q(kind=Problem.Kind.FAULT, run_count__gte=1)
    return with_status(playbook.problems.filter(recurs | has_fault)).order_by("-run_count", "pk")


def get_problem(playbook: Playbook, problem_id: int) -> Any:
    """With its status. The id of a merged problem finds the one that it became part of."""
    problem = playbook.problems.filter(pk=problem_id).first()
    if problem is None:
        raise NotFound(f"{playbook.slug} has no problem {problem_id}.")
    return with_status(playbook.problems.filter(pk=problem.survivor().pk)).get()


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
    return listed(delta.playbook).filter(pk__in=delta.held_support.values("problem_id"))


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
    at = with_status(Problem.objects.filter(pk=problem.pk)).values_list("fixed_at", flat=True).get()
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
