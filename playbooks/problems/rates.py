"""How often a problem happens, before and after its fix.

Runs that were picked for failing would overstate it, so a rate counts only runs that were looked at
whatever their outcome.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Max, Q, QuerySet

from playbooks.insight.statistics import wilson
from playbooks.models import Problem, Run
from playbooks.problems.listing import Fix, last_fix

BEFORE = timedelta(days=30)
RECENT = timedelta(days=7)
BASES = {
    "signal": "counted in every run",
    "screen": "judged by the screen, in the runs in which it looked for this problem",
    "sample": "judged by the Reflector, in runs that were not picked for how they went",
}


@dataclass(frozen=True)
class Rate:
    hits: int
    runs: int

    @property
    def share(self) -> float:
        return self.hits / self.runs

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.hits, self.runs)


@dataclass(frozen=True)
class Rates:
    basis: str  # A key of BASES.
    before: Rate | None  # With no fix, this is its rate at present.
    after: Rate | None

    @property
    def explanation(self) -> str:
        return BASES[self.basis]

    @property
    def has_fallen(self) -> bool:
        """Whether the two 95% intervals are apart."""
        return bool(self.before and self.after and self.after.interval[1] < self.before.interval[0])


def measure(problem: Problem, after: Q | None = None) -> Rates | None:
    """On the first basis that has runs on both sides of the fix, or else the first that has any.

    `after` narrows the runs since the fix.
    """
    fix = last_fix(problem)
    before = _before(problem, fix)
    found = []
    for basis, runs, hits in bases(problem):
        later = _rate(runs, hits, fix.runs_after() & (after or Q())) if fix else None
        rates = Rates(basis, _rate(runs, hits, before), later)
        if rates.before and (rates.after or not fix):
            return rates
        if rates.before or rates.after:
            found.append(rates)
    return found[0] if found else None


def has_returned(problem: Problem, fix: Fix) -> bool:
    """Enough runs showed it within a week, and its rate that week is not clearly below the old one.

    A fix that leaves a twentieth of the cases has worked, so a count alone would reopen too much.
    """
    again = Run.objects.filter(fix.runs_after(), sightings__problem=problem)
    newest = again.aggregate(newest=Max("started_at"))["newest"]
    if newest is None:
        return False
    recent = Q(started_at__gte=newest - RECENT)
    if again.filter(recent).count() < problem.playbook.min_support:
        return False
    rates = measure(problem, recent)
    return not (rates and rates.has_fallen)


def _before(problem: Problem, fix: Fix | None) -> Q:
    """The month up to its last run before the fix, and all that followed until the fix."""
    earlier = ~fix.runs_after() if fix else Q()
    last = Run.objects.filter(earlier, sightings__problem=problem).aggregate(last=Max("started_at"))["last"]
    return earlier & Q(started_at__gte=last - BEFORE) if last else earlier


def bases(problem: Problem) -> Iterator[tuple[str, QuerySet[Run], Q]]:
    """Each basis, best first, with the runs that were looked at and the test for those that show it."""
    runs = Run.objects.filter(playbook_id=problem.playbook_id, erased_at=None)

    def seen_by(reader: str) -> Q:
        return Q(pk__in=problem.sightings.filter(seen__has_key=reader).values("run_id"))

    if problem.kind == Problem.Kind.TOOL_ERROR:
        yield "signal", runs.filter(signals__isnull=False), seen_by("signal")
        return
    # A verified failure that went straight to the Reflector counts once that has answered.
    unscreened = Q(screening__model="")
    asked = runs.filter(~unscreened | Q(status=Run.Status.REFLECTED), screening__asked__contains=[problem.pk])
    yield "screen", asked, seen_by("screen") | (unscreened & seen_by("reflector"))
    yield "sample", runs.filter(is_sampled=True, status=Run.Status.REFLECTED), seen_by("reflector")


def _rate(runs: QuerySet[Run], hits: Q, period: Q) -> Rate | None:
    count = runs.filter(period).count()
    return Rate(runs.filter(period, hits).count(), count) if count else None
