"""Each entry's probability for a task, and the reason it was or was not loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playbooks.models import Context
from playbooks.rendering import Served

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
    "max_entries": (False, "Likelier entries took all the places"),
    "budget": (False, "Did not fit the token budget"),
}


@dataclass(frozen=True)
class Ranking:
    """How a selection scored the entries. Numbers are indexes into the snapshot's entries."""

    probabilities: NDArray[np.float64]
    likeliest: list[int]  # At most LIKELIEST, in order.
    reasons: dict[int, str]  # Codes from REASONS, for the likeliest and for the first MOST that were chosen.

    def rows(self, entries: Sequence[Served], withheld: list[int]) -> list[list[Any]]:
        """What a context stores of each candidate: its key, its probability and its code."""
        shown = list(dict.fromkeys([*self.likeliest, *withheld, *self.reasons]))[:MOST]
        shown.sort(key=lambda index: -self.probabilities[index])
        reasons = self.reasons | dict.fromkeys(withheld, "withheld")
        return [[entries[i].key, round(float(self.probabilities[i]), 4), reasons[i]] for i in shown]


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
