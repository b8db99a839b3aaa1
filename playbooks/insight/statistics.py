"""The statistics of withholding, valid however often they are looked at. docs/measure.md has the method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import scipy  # It loads each subpackage on first use, so only workers pay for those.
from numpy.typing import NDArray

Z = 1.959964  # For 95% intervals.
FALSE_DISCOVERY_RATE = 0.1
# Precision of the normal mixture over bets. The best bet is effect / variance: about 1 for 20 points.
PRECISION = 1.0
SMALL_EFFECT = 0.05  # `runs_needed` plans for no less than this, until the interval is about as narrow.

Key = TypeVar("Key")
Floats = NDArray[np.float64]


def wilson(right: int, count: int) -> tuple[float, float]:
    """The 95% interval of a plain share. Unlike the rest of this file, it allows for one look only."""
    centre = (right + Z**2 / 2) / (count + Z**2)
    half = Z * math.sqrt(right * (count - right) / count + Z**2 / 4) / (count + Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


@dataclass(frozen=True)
class Draws:
    """One entry's draws, reduced to what the test needs for any supposed effect."""

    served: int
    withheld: int
    rate: float  # Of the newest draw.
    noise: float  # The outcome's variance around its baseline.
    score: float
    weight: float
    seen: tuple[float, ...]  # Two measures of the score's variance, each a quadratic in the effect.
    expected: tuple[float, ...]

    @classmethod
    def of(cls, outcomes: Floats, withheld: NDArray[np.bool_], rates: Floats) -> "Draws":
        """Draws are oldest first, each with its outcome from 0 to 1 and its chance of being withheld."""
        # The entry's own past stands for the difficulty of the tasks that it is chosen for. Only
        # earlier draws go in, so the baseline cannot know this one.
        baseline = (np.cumsum(outcomes) - outcomes + 1) / (np.arange(len(outcomes)) + 2)
        surprise = outcomes - baseline
        # Its mean is zero at any rate, so a rate that moves together with success fakes no effect.
        luck = rates - withheld
        terms = np.array([surprise**2, -2 * surprise * luck, luck**2])
        return cls(
            served=int((~withheld).sum()),
            withheld=int(withheld.sum()),
            rate=float(rates[-1]),
            noise=float((terms[0].sum() + 0.5) / (len(outcomes) + 2)),
            score=float(luck @ surprise),
            weight=float(luck @ luck),
            seen=tuple((terms @ luck**2).tolist()),
            expected=tuple((terms @ (rates * (1 - rates))).tolist()),
        )

    @property
    def estimate(self) -> float:
        return min(1.0, max(-1.0, self.score / self.weight))

    def log_e_value(self, effect: float) -> float:
        """The logarithm of the e-value against this being the true effect."""
        seen, expected = (a + b * effect + c * effect**2 for a, b, c in (self.seen, self.expected))
        # A third of one and two thirds of the other makes an exact supermartingale, however skewed the
        # draw, since exp(x - x²/6) ≤ 1 + x + x²/3. Taking more is safe, and covers a noisier withheld arm.
        return _mixture(self.score - effect * self.weight, max(seen, (seen + 2 * expected) / 3))


@dataclass(frozen=True)
class Effect:
    verdict: str
    served_runs: int
    withheld_runs: int
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    runs_needed: int | None = None

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "verdict"}


def estimate_effects(by_entry: Mapping[Key, Draws], rate: float = 0) -> dict[Key, Effect]:
    """Test a playbook's entries together. `rate` is the one that future runs will be withheld at."""
    if not by_entry:
        return {}
    # Benjamini-Hochberg on inverse e-values is e-BH, which holds under any dependence between entries.
    inverse = [math.exp(-max(0.0, draws.log_e_value(0))) for draws in by_entry.values()]
    found = int((scipy.stats.false_discovery_control(inverse) <= FALSE_DISCOVERY_RATE).sum())
    # Exactly the discoveries clear this bar. Intervals use it too, so the two always agree.
    bar = math.log(len(by_entry) / (FALSE_DISCOVERY_RATE * max(found, 1)))
    return {key: estimate_effect(draws, bar, rate) for key, draws in by_entry.items()}


def estimate_effect(draws: Draws, bar: float, rate: float = 0) -> Effect:
    """One test by itself. The chance that it ever gives a false verdict is at most exp(-bar)."""
    rate = rate or draws.rate
    if not (draws.served and draws.withheld):
        return Effect("unmeasured", draws.served, draws.withheld)
    estimate = draws.estimate
    low, high = _interval_end(draws, bar, -1.0), _interval_end(draws, bar, 1.0)
    if draws.log_e_value(0) >= bar:
        return Effect("helps" if estimate > 0 else "hurts", draws.served, draws.withheld, estimate, low, high)
    needed = _runs_needed(draws, bar, rate, max(abs(estimate), min(SMALL_EFFECT, (high - low) / 4)))
    return Effect("unclear", draws.served, draws.withheld, estimate, low, high, needed)


def _interval_end(draws: Draws, bar: float, limit: float) -> float:
    """The end of the interval that lies between the estimate and `limit`."""
    inside, outside = draws.estimate, limit
    if inside * limit < 0:  # Zero is on the way, and the verdict has settled which side it is on.
        inside, outside = (inside, 0.0) if draws.log_e_value(0) >= bar else (0.0, limit)
    if draws.log_e_value(outside) < bar:
        return outside
    if draws.log_e_value(inside) >= bar:  # Only an estimate that was cut off at ±1.
        return inside
    return float(scipy.optimize.brentq(lambda effect: draws.log_e_value(effect) - bar, inside, outside))


def _runs_needed(draws: Draws, bar: float, rate: float, effect: float) -> int:
    """More draws until an effect of this size would be expected to clear the bar, to two digits."""

    def margin(more: float) -> float:
        weight = draws.weight + more * rate * (1 - rate)
        variance = max(draws.seen[0], draws.expected[0]) + more * rate * (1 - rate) * draws.noise
        return _mixture(effect * weight, variance) - bar

    most = 1e9
    if margin(10) >= 0:
        return 10
    more = most if margin(most) < 0 else scipy.optimize.brentq(margin, 10, most, xtol=0.5)
    step = 10 ** max(1, int(math.log10(more)) - 1)
    return int(math.ceil(more / step) * step)


def _mixture(score: float, variance: float) -> float:
    return score**2 / (2 * (variance + PRECISION)) - math.log1p(variance / PRECISION) / 2
