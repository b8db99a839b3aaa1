"""How the trained scorer did on past tasks that it had not seen: calibration, and saving against misses."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.gate import preloader, thresholds
from agents.gate.recall import Example
from playbooks.serving import context
from playbooks.serving.selection import Selection, SelectionRequest, likeliest

CALIBRATED = 3  # Nearly every other entry is an easy "no", and would flatter the error.
BINS = 10
STEPS = [step / 100 for step in range(1, 100)]


class Given(NamedTuple):
    """The context that one threshold gives one task."""

    tokens: int
    lacks_an_entry: bool
    is_empty: bool  # Apart from pinned entries.


@dataclass(frozen=True)
class HeldOutTask:
    best: float  # The highest probability of an unpinned entry.
    said: NDArray[np.float64]  # The probabilities of the likeliest entries that it was offered.
    happened: NDArray[np.bool_]  # Whether it needed each of them.
    has_needs: bool
    none_applied: bool
    is_unknown: bool
    given: list[Given]  # At each of STEPS.


def replay(
    request: SelectionRequest,
    example: Example,
    probabilities: NDArray[np.float64],
    needed: NDArray[np.bool_],
    offered: NDArray[np.bool_],
    is_well_trained: bool,
) -> HeldOutTask:
    """Build the task's context at every threshold, with the code that builds an agent's."""
    unpinned = np.delete(probabilities, request.snapshot.pinned)
    top = unpinned[likeliest(unpinned, 1 + thresholds.RUNNERS_UP)]
    bars = [thresholds.bar(top, step) for step in STEPS] if is_well_trained else STEPS
    # Thresholds that the same entries fall short of give the same context, so each is built once.
    short = np.sort(unpinned).searchsorted(bars).tolist()
    built = {
        count: _given(request, probabilities, needed, bar)
        for count, bar in dict(zip(short, bars, strict=True)).items()
    }
    labelled = np.flatnonzero(offered)[likeliest(probabilities[offered], CALIBRATED)]
    return HeldOutTask(
        best=float(top.max(initial=0)),
        said=probabilities[labelled],
        happened=needed[labelled],
        has_needs=bool(needed.any()),
        none_applied=example.none_applied,
        is_unknown=example.is_unknown,
        given=[built[count] for count in short],
    )


def summarise(tasks: Sequence[HeldOutTask], is_well_trained: bool) -> dict[str, Any]:
    default = thresholds.TRAINED_DEFAULT if is_well_trained else thresholds.DEFAULT
    threshold = thresholds.calibrate(np.array([task.best for task in tasks if task.none_applied]), default)
    bins, error = calibration(
        np.concatenate([task.said for task in tasks]), np.concatenate([task.happened for task in tasks])
    )
    return {
        "threshold": threshold,
        "with_needs": sum(task.has_needs for task in tasks),
        "without_needs": sum(task.none_applied for task in tasks),
        "unknown": sum(task.is_unknown for task in tasks),
        "calibration": bins,
        "calibration_error": error,
        "curve": [_point(tasks, place) for place in range(len(STEPS))],
    }


def calibration(said: NDArray[Any], happened: NDArray[Any]) -> tuple[list[dict[str, float]], float | None]:
    """Bins of equal width, and the expected calibration error: their mean gap, weighted by size."""
    slots = np.minimum(said * BINS, BINS - 1).astype(int)
    bins = [
        {
            "said": float(said[inside].mean()),
            "happened": float(happened[inside].mean()),
            "count": int(inside.sum()),
        }
        for inside in (slots == slot for slot in np.unique(slots))
    ]
    gap = sum(row["count"] * abs(row["said"] - row["happened"]) for row in bins)
    return bins, gap / len(said) if bins else None


def _given(
    request: SelectionRequest, probabilities: NDArray[np.float64], needed: NDArray[np.bool_], bar: float
) -> Given:
    chosen, footer = preloader.fill(request, probabilities, bar)
    tokens = context.prepare(request, Selection(chosen, "preload", footer)).record.tokens
    return Given(
        tokens, bool(needed[chosen].sum() < needed.sum()), len(chosen) == len(request.snapshot.pinned)
    )


def _point(tasks: Sequence[HeldOutTask], place: int) -> dict[str, Any]:
    """`missed` is of the tasks whose needs are known. `missed_at_most` adds all the unknown ones."""
    missed = [task.given[place].lacks_an_entry for task in tasks if task.has_needs]
    unknown = [True for task in tasks if task.is_unknown]
    return {
        "threshold": STEPS[place],
        "tokens": fmean(task.given[place].tokens for task in tasks),
        "missed": _share(missed),
        "missed_at_most": _share(missed + unknown),
        "abstained": _share([task.given[place].is_empty for task in tasks if task.none_applied]),
    }


def _share(answers: Sequence[bool]) -> float | None:
    return fmean(answers) if answers else None
