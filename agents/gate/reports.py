"""How the trained scorer did on past tasks that it had not seen: calibration, and saving against misses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.gate import thresholds
from playbooks.models import Playbook
from playbooks.serving.selection import likeliest
from playbooks.serving.snapshots import Snapshot

KEPT = 500  # Of a task's entries, the likeliest.
CALIBRATED = 3  # Nearly every other entry is an easy "no", and would flatter the error.
BINS = 10
STEPS = [step / 100 for step in range(1, 100)]


@dataclass(frozen=True)
class HeldOutTask:
    """One task, and its likeliest unpinned entries in order."""

    probabilities: NDArray[np.float64]
    tokens: NDArray[np.int64]  # A running total.
    needed: NDArray[np.bool_]
    offered: NDArray[np.bool_]
    needs: int
    none_applied: bool

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        probabilities: NDArray[np.float64],
        needed: NDArray[np.bool_],
        offered: NDArray[np.bool_],
        none_applied: bool,
    ) -> "HeldOutTask":
        probabilities[snapshot.pinned] = 0
        top = likeliest(probabilities, KEPT)
        tokens = np.cumsum(snapshot.sizes[top])
        return cls(probabilities[top], tokens, needed[top], offered[top], int(needed.sum()), none_applied)


def summarise(playbook: Playbook, snapshot: Snapshot, tasks: Sequence[HeldOutTask]) -> dict[str, Any]:
    default = thresholds.TRAINED_DEFAULT if _is_well_trained(tasks) else thresholds.DEFAULT
    threshold = thresholds.calibrate(np.array([t.probabilities[0] for t in tasks if t.none_applied]), default)
    labelled = [(t.probabilities[t.offered][:CALIBRATED], t.needed[t.offered][:CALIBRATED]) for t in tasks]
    bins, error = calibration(*(np.concatenate(column) for column in zip(*labelled, strict=True)))
    return {
        "threshold": threshold,
        "with_needs": sum(task.needs > 0 for task in tasks),
        "without_needs": sum(task.none_applied for task in tasks),
        "calibration": bins,
        "calibration_error": error,
        "curve": [_replay(playbook, snapshot, tasks, step) for step in STEPS],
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


def _is_well_trained(tasks: Sequence[HeldOutTask]) -> bool:
    return sum(task.needs > 0 for task in tasks) >= thresholds.WELL_TRAINED


def _replay(
    playbook: Playbook, snapshot: Snapshot, tasks: Sequence[HeldOutTask], threshold: float
) -> dict[str, Any]:
    pinned = int(snapshot.sizes[snapshot.pinned].sum())
    most = max((playbook.max_entries or len(snapshot.entries)) - len(snapshot.pinned), 0)
    is_well_trained = _is_well_trained(tasks)
    tokens, missed, abstained = [], [], []
    for task in tasks:
        bar = thresholds.bar(task.probabilities, threshold) if is_well_trained else threshold
        clear = int(np.count_nonzero(task.probabilities >= bar))
        loaded = min(clear, most, int(task.tokens.searchsorted(playbook.token_budget - pinned, "right")))
        tokens.append(pinned + (task.tokens[loaded - 1] if loaded else 0))
        if task.needs:
            missed.append(np.count_nonzero(task.needed[:loaded]) < task.needs)
        if task.none_applied:
            abstained.append(not loaded)
    return {
        "threshold": threshold,
        "tokens": float(np.mean(tokens)),
        "missed": float(np.mean(missed)) if missed else None,
        "abstained": float(np.mean(abstained)) if abstained else None,
    }
