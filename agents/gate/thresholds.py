"""Which probabilities are enough to load an entry."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

DEFAULT = 0.17  # From the tuning split. Low, because a missing lesson costs more than a needless one.
TRAINED_DEFAULT = 0.14
JEV_DEFAULT = 0.5
ABSTAIN = 0.8  # The share of tasks that need nothing for which nothing should be loaded.
RUNNERS_UP = 2
FEWEST = 10  # Tasks that needed nothing, to move the threshold.
WELL_TRAINED = 50  # Tasks that needed something, for small probabilities and the miss rate to be trusted.


def bar(likeliest: NDArray[np.float64], threshold: float) -> float:
    """What a well-trained scorer's probability must reach, given the task's highest ones in order.

    Look-alike entries split the probability between them. So once one clears the threshold, the next two
    come with it, unless they are under a tenth of the threshold.
    """
    if not len(likeliest) or likeliest[0] < threshold:
        return threshold
    return min(max(float(likeliest[: 1 + RUNNERS_UP][-1]), threshold / 10), threshold)


def calibrate(best_when_none_applied: NDArray[np.float64], default: float = DEFAULT) -> float:
    """The default, raised if it would not abstain often enough on the past tasks that needed nothing."""
    count = len(best_when_none_applied)
    if count < FEWEST:
        return default
    share = ABSTAIN + (ABSTAIN * (1 - ABSTAIN) / count) ** 0.5  # One standard error to spare.
    return float(np.clip(np.ceil(np.quantile(best_when_none_applied, share) * 100) / 100, default, 0.9))


def nearest_step(curve: list[dict[str, Any]], threshold: float) -> dict[str, Any]:
    """The point of training's curve whose threshold is nearest to this one."""
    return min(curve, key=lambda step: abs(step["threshold"] - threshold))
