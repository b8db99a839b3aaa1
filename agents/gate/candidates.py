"""Each entry's probability for a task, and the reason it was or was not loaded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playbooks.models import Context
from playbooks.serving.selection import SelectionRequest

LIKELIEST = 30
MOST = 60  # With pinned, withheld and other loaded entries. Every context stores its own.

# Stored as codes: (whether the agent got it, the reason in words).
REASONS = {
    "pinned": (True, "Pinned, so always served"),
    "whole": (True, "The whole playbook was served"),
    "nearest": (True, "Among the likeliest that fit"),
    "cleared": (True, "Cleared the threshold"),
    "runner_up": (True, "Close behind one that cleared the threshold"),
    "withheld": (False, "Chosen, then withheld at random to measure its effect"),
    "below": (False, "Below the threshold"),
    "max_entries": (False, "Likelier entries filled max_entries"),
    "budget": (False, "Did not fit the token budget"),
}


@dataclass(frozen=True)
class Account:
    request: SelectionRequest
    mode: str
    probabilities: NDArray[np.float64]
    ranked: NDArray[np.intp]
    chosen: list[int]
    threshold: float
    bar: float

    def __call__(self, withheld: list[int]) -> dict[str, Any]:
        snapshot = self.request.snapshot
        shown = [*self.ranked[:LIKELIEST].tolist(), *withheld, *self.chosen[:MOST]]
        shown = sorted(list(dict.fromkeys(shown))[:MOST], key=lambda index: -self.probabilities[index])
        codes = dict.fromkeys(self.chosen, "") | dict.fromkeys(withheld, "withheld")
        rows = [
            [
                snapshot.entries[i].key,
                round(float(self.probabilities[i]), 4),
                codes.get(i) or self._code(i, i in codes),
            ]
            for i in shown
        ]
        return {"candidates": rows, "scored": len(snapshot.entries)}

    def _code(self, index: int, loaded: bool) -> str:
        probability = self.probabilities[index]
        if self.request.snapshot.entries[index].pinned:
            return "pinned"
        if loaded and self.mode == "preload":
            return "cleared" if probability >= self.threshold else "runner_up"
        if loaded:
            return "whole" if self.mode == "full" else "nearest"
        if probability < self.bar:
            return "below"
        full = len(self.chosen) >= (self.request.max_entries or np.inf)
        last = self.chosen[-1] if full else index
        is_outranked = self.request.snapshot.entries[last].pinned or probability <= self.probabilities[last]
        return "max_entries" if full and is_outranked else "budget"


def of_context(context: Context) -> list[dict[str, Any]]:
    """Likeliest first."""
    return [
        {
            "key": key,
            "probability": probability,
            "loaded": REASONS[code][0],
            "code": code,
            "reason": REASONS[code][1],
        }
        for key, probability, code in context.detail.get("candidates", [])
    ]
