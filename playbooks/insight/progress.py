"""Whether the agent is getting better: the later half of a period's runs against the earlier half."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from playbooks.insight.health import Outcomes
from playbooks.insight.statistics import wilson

ENOUGH = 20  # Outcomes in each half, below which no verdict is given.
SHORTEST = timedelta(hours=3)  # Runs closer together are one batch, whose order says nothing.


@dataclass(frozen=True)
class Tally:
    successes: int
    runs: int

    @property
    def share(self) -> float:
        return self.successes / self.runs if self.runs else 0


@dataclass(frozen=True)
class Progress:
    is_verified: bool  # Otherwise a model judged these outcomes. The two kinds are never added up.
    middle: datetime  # When the later half starts.
    earlier: Tally
    later: Tally
    span: timedelta

    @property
    def whole(self) -> Tally:
        return Tally(self.earlier.successes + self.later.successes, self.earlier.runs + self.later.runs)

    @property
    def verdict(self) -> str:
        """It is `better` or `worse` only if the halves' 95% intervals are apart."""
        if min(self.earlier.runs, self.later.runs) < ENOUGH or self.span < SHORTEST:
            return "early"
        was, now = (wilson(half.successes, half.runs) for half in (self.earlier, self.later))
        if now[0] > was[1]:
            return "better"
        return "worse" if now[1] < was[0] else "unclear"


def compare_halves(steps: Sequence[Outcomes]) -> Progress | None:
    """By verified outcomes, unless only a model's are enough for a verdict. None if no run has an outcome."""
    verified = _halve([(step.start, Tally(step.successes, step.verified)) for step in steps], True)
    judged = _halve([(step.start, Tally(step.claimed, step.unverified)) for step in steps], False)
    found = [each for each in (verified, judged) if each]
    return min(found, key=lambda each: each.verdict == "early", default=None)


def _halve(steps: list[tuple[datetime, Tally]], is_verified: bool) -> Progress | None:
    starts = [start for start, tally in steps if tally.runs]
    if not starts:
        return None
    span = starts[-1] - starts[0]
    middle = next(start for start in starts if start >= starts[0] + span / 2)
    earlier = _add([tally for start, tally in steps if start < middle])
    later = _add([tally for start, tally in steps if start >= middle])
    return Progress(is_verified, middle, earlier, later, span)


def _add(tallies: list[Tally]) -> Tally:
    return Tally(sum(each.successes for each in tallies), sum(each.runs for each in tallies))
