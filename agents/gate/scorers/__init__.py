"""One interface for entries and payload fields: given a state, a probability for each candidate."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

log = logging.getLogger(__name__)

State = Mapping[str, Any]  # Plain JSON. It always has `task`.


@dataclass(frozen=True, slots=True)
class Candidate:
    id: str  # An entry's key, or a field's path.
    text: str  # What a scorer may read about it.


@dataclass(frozen=True)
class Scores:
    probabilities: Sequence[float]  # In the candidates' order.
    scorer: str = "local"
    cost: float = 0.0  # In dollars, including what a scorer spent before it failed.
    fault: str = ""  # Why the chosen scorer was not the one that answered.


class ScorerFault(Exception):
    def __init__(self, message: str, cost: float = 0.0) -> None:
        super().__init__(message)
        self.cost = cost


# How likely the agent is to need each candidate. It raises ScorerFault.
Scorer = Callable[[State, Sequence[Candidate]], Scores]


def score(remote: Scorer, state: State, candidates: Sequence[Candidate]) -> Scores:
    """A remote scorer's answer. A fault gives no probabilities, so the caller keeps its local ones."""
    try:
        return remote(state, candidates)
    except ScorerFault as fault:
        log.warning("The gate fell back to the local scorer: %s", fault)
        return Scores([], cost=fault.cost, fault=str(fault))
