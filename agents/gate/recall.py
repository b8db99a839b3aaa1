"""Past tasks as arrays, without their text, and what they say about each live entry for a new task."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from playbooks.serving.selection import likeliest
from playbooks.text import keywords
from playbooks.text.embeddings import Vector

Ids = NDArray[np.int64]

NEIGHBOURS = 40
UNLIKE, ALIKE = 0.3, 0.45  # Cosines between tasks.
SHARPNESS = 3.0  # Of the kernel: how fast a past task's weight fades as its cosine falls.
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
    none_applied: bool  # The run said `cited: []`, fetched nothing, and did not fail.

    @property
    def is_unknown(self) -> bool:
        """It failed and named no entry, as a run also does when the gate left out what it needed."""
        return not self.none_applied and not self.offered.any()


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


class Past:
    """Examples as arrays. Nothing here depends on a release, so a new one does not wait for this."""

    def __init__(self, entry_ids: Ids, examples: Sequence[Example], dimensions: int) -> None:
        examples = [row for row in examples if not row.is_unknown]
        self.entry_ids, count = entry_ids, len(examples)
        self.vectors = np.array([row.vector for row in examples], np.float32).reshape(count, dimensions)
        self.index = keywords.Index([row.terms for row in examples])
        tasks, terms, weights = self.index.postings()
        distinct, columns = np.unique(terms, return_inverse=True)
        self.words = sparse.csr_array((weights.astype(np.float32), (tasks, columns)), (count, len(distinct)))
        self.none_applied = np.array([row.none_applied for row in examples], dtype=bool)
        self.needed = np.concatenate([np.empty(0, np.int64), *(row.needed for row in examples)])
        self.needed_by = np.repeat(np.arange(count), [len(row.needed) for row in examples])
        width = (len(entry_ids) + 7) // 8
        self.offered = np.array([row.offered for row in examples], np.uint8).reshape(count, width)
        self.times_offered = np.zeros(len(entry_ids), dtype=np.int64)
        for bits in self.offered:
            self.times_offered += np.unpackbits(bits, count=len(entry_ids))

    def was_offered(self, columns: Ids) -> NDArray[np.uint8]:
        """For each example, whether it was offered any of these entries."""
        return np.asarray((self.offered[:, columns // 8] >> (7 - columns % 8).astype(np.uint8) & 1).max(1))


class Recall:
    """The past, lined up with one release. `places` maps entry ids, merged ones included, to its indexes."""

    def __init__(self, past: Past, places: Mapping[int, int], entry_vectors: Vector) -> None:
        self.past, self.size = past, len(entry_vectors)
        needed = places_of(past.needed, places)
        pairs = needed[needed >= 0], past.needed_by[needed >= 0]
        ones = sparse.csr_array((np.ones(len(pairs[0]), np.float32), pairs), (self.size, len(past.vectors)))
        self._needs = ones.sign()  # A row for each entry, with a one for each task that needed it.
        self.times_needed = np.diff(self._needs.indptr)

        # Each place reads its remembered column. Those that absorbed others get a column of their own.
        columns = places_of(past.entry_ids, places)
        shared = np.flatnonzero(np.bincount(columns[columns >= 0]) > 1)
        joined = [past.was_offered(np.flatnonzero(columns == place)) for place in shared]
        self._joined = np.array(joined, np.uint8).reshape(len(shared), len(past.vectors)).T
        self._columns = np.full(self.size, -1)
        self._columns[columns[columns >= 0]] = np.flatnonzero(columns >= 0)
        self._columns[shared] = len(columns) + np.arange(len(shared))
        self.times_offered = self._by_place(past.times_offered, self._joined.sum(axis=0, dtype=np.int64))

        totals = self._needs @ past.vectors + WORDING_WEIGHT * entry_vectors
        lengths = np.sqrt(np.einsum("ij,ij->i", totals, totals))
        self._vector_lengths = np.where(self.times_needed, lengths, np.float32(WORDING_WEIGHT))
        self._word_lengths = np.sqrt(((self._needs @ past.words) ** 2).sum(axis=1)).clip(1)

    def __call__(self, vector: Vector, terms: keywords.Terms, closeness: Vector) -> Recollection:
        past = self.past
        cosines = past.vectors @ vector
        # Kernel regression on the nearest tasks. Unlike a vote, it does not count a crowd of repeats twice,
        # and it falls to nothing where no past task is near.
        near = likeliest(cosines, NEIGHBOURS)
        kernel = np.exp(SHARPNESS * (past.vectors[near] @ past.vectors[near].T - 1))
        weights = np.zeros_like(cosines)
        weights[near] = np.linalg.solve(
            kernel + RIDGE * np.eye(len(near)), np.exp(SHARPNESS * (cosines[near] - 1))
        )
        if len(cosines) <= NEIGHBOURS:  # Every past task is a neighbour, even when none is like this one.
            weights *= np.clip((cosines.max(initial=0) - UNLIKE) / (ALIKE - UNLIKE), 0, 1)
        offered = np.unpackbits(past.offered[near], axis=1, count=len(past.entry_ids))
        rows = np.array([weights[near], weights[near] * past.none_applied[near]])
        any_task, empty_task = map(self._by_place, rows @ offered, rows @ self._joined[near])
        needed = self._needs @ weights
        return Recollection(
            centroid=(self._needs @ cosines + WORDING_WEIGHT * closeness) / self._vector_lengths,
            words=self._needs @ past.index.cosines(terms) / self._word_lengths,
            needed=needed,
            passed=any_task - needed,
            declined=empty_task,
        )

    def _by_place(self, by_column: NDArray[Any], joined: NDArray[Any]) -> NDArray[Any]:
        """Zero for an entry that is newer than the memory."""
        return np.concatenate([by_column, joined, np.zeros(1, by_column.dtype)])[self._columns]


def places_of(entry_ids: Ids, places: Mapping[int, int]) -> Ids:
    """Each entry's index in the release, or -1 if it is gone."""
    return np.array([places.get(pk, -1) for pk in entry_ids.tolist()], dtype=np.int64)


def offered_in(example: Example, columns: Ids, size: int) -> NDArray[np.bool_]:
    """Which of a release's entries an example labels. `columns` has each remembered one's place, or -1."""
    offered = np.zeros(size + 1, dtype=bool)
    offered[columns[np.unpackbits(example.offered, count=len(columns)).view(bool)]] = True
    return offered[:size]
