"""The local scorer for entries: a logistic model over meaning, keywords and what past tasks needed."""

import logging
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agents.gate.recall import Recall
from playbooks.serving.snapshots import INLINE_EMBEDDINGS, Snapshot
from playbooks.text import embeddings, keywords
from playbooks.text.embeddings import Vector

log = logging.getLogger(__name__)

Weights = NDArray[np.float64]

# Log-odds before any run, from the wording alone. Chosen on the benchmark's tuning split.
MEANING, WORDS, LEAD, BASE = 11.0, 6.0, 4.0, -4.0
CROWD = 0.55  # The best of many chance matches is higher than the best of few.

# What training adds: (the weight it starts from and is pulled towards, its least, its greatest).
# The bounds keep a few odd runs from teaching, say, that being cited counts against an entry.
LEARNED = {
    "known": (1.0, None, None),
    "known: meaning": (-10.0, -MEANING, None),
    "known: words": (0.0, -WORDS, None),
    "known: centroid": (3.0, 0, None),
    "known: past words": (2.5, 0, None),
    "needed by like tasks": (11.0, 0, None),
    "declined by like tasks": (-6.0, None, 0),
    "unknown: passed over by like tasks": (-4.0, None, 0),
    "unknown: times passed over": (-0.1, None, 0),
}
PRIOR = np.array([start for start, _, _ in LEARNED.values()])


def features(
    recall: Recall | None, vector: Vector, terms: keywords.Terms, meaning: Vector, words: Vector
) -> tuple[Vector, Vector]:
    """Each entry's log-odds from its wording, and a row for each of LEARNED.

    All rows are zero for an entry that no run was offered, so a new entry is judged as on the first day,
    and cannot be starved by those with a history.
    """
    lead = meaning - meaning.max(initial=0)
    crowd = CROWD * math.log(min(max(len(meaning), 4), 400))
    plain = MEANING * meaning + WORDS * words + LEAD * lead + np.float32(BASE - crowd)
    if recall is None:
        return plain, np.zeros((0, len(meaning)), dtype=np.float32)
    past = recall(vector, terms, meaning)
    known = (recall.times_needed / (recall.times_needed + 0.5)).astype(np.float32)
    unknown = recall.times_needed == 0
    rows = [
        known,
        *(known * row for row in (meaning, words, past.centroid, past.words)),
        past.needed,
        past.declined,
        unknown * past.passed,
        unknown * np.log1p(recall.times_offered, dtype=np.float32),
    ]
    # Being the nearest in wording helps to rank, but not to abstain. A history does both.
    return plain - LEAD * known * lead, np.array(rows, dtype=np.float32)


def probability(log_odds: NDArray[np.floating]) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-log_odds.astype(np.float64).clip(-60, 30)))


@dataclass(frozen=True)
class Local:
    snapshot: Snapshot
    recall: Recall | None = None
    weights: Weights | None = None

    def score_all(self, task: str, inline: int = INLINE_EMBEDDINGS) -> tuple[NDArray[np.float64], str]:
        """A probability for each of the release's entries, and what was amiss, if anything."""
        terms = keywords.hashed(task)
        words = self.snapshot.overlap(terms)
        try:
            vector = embeddings.embed(task)
        except Exception as error:  # The hub, the tokenizer and the runtime share no base class.
            log.warning("The gate is using keywords alone: %r", error)
            plain, _ = features(None, words, terms, words, words)
            fault = f"The embedding model failed ({type(error).__name__}); keywords served."
            return probability(plain), fault
        meaning, fault = self.snapshot.closeness(vector, inline), ""
        if not self.snapshot.is_embedded:
            meaning = np.where(meaning == 0, words, meaning)
            fault = "Some entries are not embedded yet; keywords served for them."
        plain, rows = features(self.recall, vector, terms, meaning, words)
        return probability(plain if self.weights is None else plain + self.weights @ rows), fault
