"""The rule that compares a canary with production. It reads no rows. docs/rollout.md has the method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from playbooks.insight.statistics import Draws, Floats, estimate_effect

# The most chance that each kind of measure has of ever giving a false verdict. Together they make 5%.
VERIFIED_RISK, SCREENED_RISK, PROBLEMS_RISK = 0.025, 0.015, 0.01


@dataclass(frozen=True)
class Sample:
    """A row for each conversation, oldest first."""

    values: Floats  # From 0 to 1: whether it succeeded or, for a problem, whether it showed it.
    in_canary: NDArray[np.bool_]
    shares: Floats  # The chance that it had of getting the canary.


@dataclass(frozen=True)
class Comparison:
    measure: str  # "verified", "screened" or "problem".
    problem: int | None
    verdict: str  # "helps", "hurts", "unclear", or "unmeasured" until both sides have a run.
    canary_runs: int
    production_runs: int
    canary_rate: float | None = None
    production_rate: float | None = None
    # The canary's rate less production's, with an interval that holds however often it is looked at.
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


def compare(verified: Sample, screened: Sample, problems: Mapping[int, Sample]) -> list[Comparison]:
    """Verified outcomes come first. A canary halts if any of these `hurts`."""
    return [
        _compare("verified", None, verified, VERIFIED_RISK),
        _compare("screened", None, screened, SCREENED_RISK),
        *(_compare("problem", pk, sample, PROBLEMS_RISK / len(problems)) for pk, sample in problems.items()),
    ]


def _compare(measure: str, problem: int | None, sample: Sample, risk: float) -> Comparison:
    theirs, others = sample.values[sample.in_canary], sample.values[~sample.in_canary]
    if not (len(theirs) and len(others)):
        return Comparison(measure, problem, "unmeasured", len(theirs), len(others))
    # To the test of withholding, production is the side from which the candidate is withheld.
    draws = Draws.of(sample.values, ~sample.in_canary, 1 - sample.shares)
    effect = estimate_effect(draws, bar=-math.log(risk))
    verdict = effect.verdict
    if measure == "problem":  # More of it is worse.
        verdict = {"helps": "hurts", "hurts": "helps"}.get(verdict, verdict)
    return Comparison(
        measure,
        problem,
        verdict,
        canary_runs=len(theirs),
        production_runs=len(others),
        canary_rate=float(theirs.mean()),
        production_rate=float(others.mean()),
        estimate=effect.estimate,
        low=effect.low,
        high=effect.high,
    )
