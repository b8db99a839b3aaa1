"""Past tasks and the entries that they needed, as arrays. No task's text is kept."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playbooks import keywords
from playbooks.embeddings import Vector

Ids = NDArray[np.int64]

NEIGHBOURS = 40
UNLIKE, ALIKE = 0.3, 0.45  # Cosines between tasks.
SHARPNESS = 3.0  # Of the kernel: how fast a past task's say fades as its cosine falls.
RIDGE = 0.3  # How little one past task is trusted.
WORDING_WEIGHT = 2  # An entry's own wording counts as this many past tasks.


@dataclass(frozen=True)
class Example:
    digest: str  # Of the task.
    vector: Vector
    terms: keywords.Terms
    needed: Ids  # Entries that were cited or fetched.
    # Bits, one for each of the memory's entries: it was there to be cited. The rest are unlabelled.
    offered: NDArray[np.uint8]
    none_applied: bool  # The run said `cited: []`, and fetched nothing.


@dataclass(frozen=True)
class Memory:
    entry_ids: Ids
    examples: Sequence[Example]
    weights: NDArray[np.float64]

    def dump(self) -> bytes:
        file, rows = io.BytesIO(), self.examples
        arrays: dict[str, Any] = {"entry_ids": self.entry_ids, "weights": self.weights}
        for name in ("digest", "vector", "offered", "none_applied"):
            arrays[name] = np.array([getattr(row, name) for row in rows])
        for name in ("terms", "needed"):
            arrays[name] = np.concatenate([getattr(row, name) for row in rows])
            arrays[f"{name}_ends"] = np.cumsum([len(getattr(row, name)) for row in rows])
        np.savez(file, **arrays)
        return file.getvalue()

    @classmethod
    def load(cls, data: bytes) -> "Memory":
        a = dict(np.load(io.BytesIO(data)))
        terms, needed = (np.split(a[name], a[f"{name}_ends"][:-1]) for name in ("terms", "needed"))
        columns = a["digest"].tolist(), a["vector"], terms, needed, a["offered"], a["none_applied"].tolist()
        return cls(a["entry_ids"], list(map(Example, *columns)), a["weights"])


@dataclass(frozen=True)
class Recollection:
    """What past tasks say about each entry, for one new task."""

    centroid: Vector  # Cosine with the tasks that needed it, taken together with its own wording.
    words: Vector  # The same by keywords, without its wording.
    needed: Vector  # How often tasks like this one needed it: roughly 0 to 1.
    passed: Vector  # How often they were offered it and did not.
    declined: Vector  # How often they were offered it and needed nothing at all.


class Recall:
    """Examples lined up with one release. `places` maps entry ids, merged ones included, to its indexes."""

    def __init__(
        self, entry_ids: Ids, examples: Sequence[Example], places: Mapping[int, int], wordings: Vector
    ) -> None:
        self.size = len(wordings)
        self._vectors = np.array([row.vector for row in examples], np.float32).reshape(-1, wordings.shape[1])
        self._index = keywords.Index([row.terms for row in examples])
        self._none = np.array([row.none_applied for row in examples], dtype=bool)
        pairs = sorted(
            {(places[pk], i) for i, row in enumerate(examples) for pk in row.needed.tolist() if pk in places}
        )
        self._entry, self._task = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        self.times_needed = np.bincount(self._entry, minlength=self.size)

        columns = np.array([places.get(pk, -1) for pk in entry_ids.tolist()], dtype=np.int64)
        self._offered = np.zeros((len(examples), (self.size + 7) // 8), dtype=np.uint8)
        self.times_offered = np.zeros(self.size, dtype=np.int64)
        for i, row in enumerate(examples):
            offered = offered_in(row, columns, self.size)
            self._offered[i] = np.packbits(offered)
            self.times_offered += offered

        self._vector_lengths = np.full(self.size, WORDING_WEIGHT, dtype=np.float32)
        self._word_lengths = np.ones(self.size, dtype=np.float32)
        weights = [self._index.weights(row.terms) for row in examples]
        ends = np.cumsum(self.times_needed)
        for entry in np.flatnonzero(self.times_needed):
            tasks = self._task[ends[entry] - self.times_needed[entry] : ends[entry]]
            total = self._vectors[tasks].sum(axis=0) + WORDING_WEIGHT * wordings[entry]
            self._vector_lengths[entry] = np.linalg.norm(total)
            _, slots = np.unique(np.concatenate([examples[i].terms for i in tasks]), return_inverse=True)
            summed = np.bincount(slots, np.concatenate([weights[i] for i in tasks]))
            self._word_lengths[entry] = max(float(np.linalg.norm(summed)), 1)

    def __call__(self, vector: Vector, terms: keywords.Terms, closeness: Vector) -> Recollection:
        cosines = self._vectors @ vector
        # Kernel regression on the nearest tasks. Unlike a vote, it does not count a crowd of repeats twice,
        # and it falls to nothing where no past task is near.
        near = np.argsort(-cosines, kind="stable")[:NEIGHBOURS]
        kernel = np.exp(SHARPNESS * (self._vectors[near] @ self._vectors[near].T - 1))
        say = np.zeros_like(cosines)
        say[near] = np.linalg.solve(
            kernel + RIDGE * np.eye(len(near)), np.exp(SHARPNESS * (cosines[near] - 1))
        )
        if len(cosines) <= NEIGHBOURS:  # Every past task is a neighbour, even when none is like this one.
            say *= np.clip((cosines.max(initial=0) - UNLIKE) / (ALIKE - UNLIKE), 0, 1)
        offered = np.unpackbits(self._offered[near], axis=1, count=self.size)
        any_task, empty_task = np.array([say[near], say[near] * self._none[near]]) @ offered
        needed = self._sum(say)
        return Recollection(
            centroid=(self._sum(cosines) + WORDING_WEIGHT * closeness) / self._vector_lengths,
            words=self._sum(self._index.cosines(terms)) / self._word_lengths,
            needed=needed,
            passed=any_task - needed,
            declined=empty_task,
        )

    def _sum(self, by_task: Vector) -> Vector:
        return np.bincount(self._entry, by_task[self._task], self.size).astype(np.float32)


def offered_in(example: Example, columns: Ids, size: int) -> NDArray[np.bool_]:
    """Which of a release's entries an example labels. `columns` has each remembered one's place, or -1."""
    offered = np.zeros(size + 1, dtype=bool)
    offered[columns[np.unpackbits(example.offered, count=len(columns)).view(bool)]] = True
    return offered[:size]
