"""Past tasks and the entries that they needed, as arrays. No task's text is kept."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playbooks.text import keywords
from playbooks.text.embeddings import Vector

Ids = NDArray[np.int64]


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
