"""Nominating like texts in bulk. Nearness never says that two texts are the same."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from agents.refine.claims import read
from playbooks.text.embeddings import Vector

BLOCK = 500  # Rows compared at once: 20 MB against 10,000 entries.
WORDS_WEIGHT = 0.25
# Long texts on one topic score high whatever they say, so each word past the eighth raises the bar.
SHORT_WORDS, BAR_PER_WORD, MOST_BAR = 8, 0.01, 0.27
MOST_REFUSALS = 12  # Without it, a thousand texts from one template would be tried pair by pair.


def nearest(rows: Vector, columns: Vector, floor: float, most: int) -> list[list[tuple[int, float]]]:
    """For each row, up to `most` columns with a cosine of at least `floor`, nearest first."""
    found: list[list[tuple[int, float]]] = []
    if not len(columns):
        return [[] for _ in rows]
    for start in range(0, len(rows), BLOCK):
        for cosines in rows[start : start + BLOCK] @ columns.T:
            near = np.flatnonzero(cosines >= floor)
            if len(near) > most:
                near = np.sort(near[np.argpartition(-cosines[near], most)[:most]])
            near = near[np.argsort(-cosines[near], kind="stable")]
            found.append(list(zip(near.tolist(), cosines[near].tolist(), strict=True)))
    return found


def likeness(texts: Sequence[str], vectors: Vector) -> Vector:
    """A score for every pair, from their embeddings and the words that they share."""
    columns: dict[str, int] = {}
    held = [[columns.setdefault(word, len(columns)) for word in read(text).words] for text in texts]
    sizes = np.array([len(words) for words in held])
    weights = np.repeat(1 / np.sqrt(np.maximum(sizes, 1)), sizes).astype(np.float32)
    words = sparse.csr_array(
        (weights, [column for row in held for column in row], np.r_[0, sizes.cumsum()]),
        shape=(len(texts), len(columns) + 1),
    )
    bar = np.clip((sizes - SHORT_WORDS) * BAR_PER_WORD, 0, MOST_BAR).astype(np.float32)
    scores = (1 - WORDS_WEIGHT) * (vectors @ vectors.T) + WORDS_WEIGHT * (words @ words.T).toarray()
    return np.asarray(scores - np.minimum.outer(bar, bar), dtype=np.float32)


def cluster(
    scores: Vector, floor: float, may_join: Callable[[list[int], list[int]], bool]
) -> list[list[int]]:
    """Average linkage, but with a veto, which scipy's has no place for. A refusal binds all later unions."""
    members = [[index] for index in range(len(scores))]
    if len(members) < 2:
        return members
    mean: Any = scores.copy()
    np.fill_diagonal(mean, -np.inf)
    refusals = np.zeros(len(members), dtype=int)
    best = mean.max(axis=1)
    while best.max() >= floor:
        one = int(best.argmax())
        other = int(mean[one].argmax())
        # `best` is only an upper bound: a row is read again when it comes to the top.
        if mean[one, other] < best[one]:
            best[one] = mean[one, other]
        elif may_join(members[one], members[other]):
            share = len(members[one]) / (len(members[one]) + len(members[other]))
            mean[one] = mean[:, one] = share * mean[one] + (1 - share) * mean[other]
            mean[other] = mean[:, other] = best[other] = -np.inf
            members[one], members[other] = members[one] + members[other], []
            best[one], refusals[one] = max(best[one], mean[one].max()), 0
        else:
            mean[one, other] = mean[other, one] = -np.inf
            refusals[one] += 1
            if refusals[one] >= MOST_REFUSALS:
                mean[one] = mean[:, one] = best[one] = -np.inf
    return [group for group in members if group]
