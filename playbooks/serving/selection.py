"""A request for entries, the selection that answers it, and how scored entries are fitted into a budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playbooks.models import Context, Playbook
from playbooks.rendering import PREAMBLE, added_tokens
from playbooks.serving.candidates import Ranking
from playbooks.serving.snapshots import Snapshot
from playbooks.serving.stages import NEWEST, Target
from playbooks.text import count_tokens, embeddings, keywords


@dataclass(frozen=True)
class SelectionRequest:
    playbook: Playbook
    snapshot: Snapshot
    task: str
    budget: int
    max_entries: int | None
    limits_given: bool = False  # Whether the caller set a limit for this task.
    conversation: str = ""
    earlier: Sequence[Context] = ()  # Contexts whose text the agent still has in front of it.
    target: Target = NEWEST
    keys: bool = True  # Whether the text shows the entries' keys, and asks the agent to cite them.

    @property
    def fits_whole(self) -> bool:
        if self.max_entries and len(self.snapshot.entries) > self.max_entries:
            return False
        return self.snapshot.tokens <= self.budget


@dataclass(frozen=True)
class Explanation:
    """How a selection was made. A context stores the fields that are not None, under these names."""

    why: str | None = None  # Why this mode.
    scorer: str | None = None
    whole: int | None = None  # The tokens that would have been sent with no gate.
    intact: float | None = None  # The chance that such a text would have matched the prompt cache.
    threshold: float | None = None
    cost: float | None = None  # Dollars paid to the scorer.
    fault: str | None = None  # What went wrong, if scoring had to fall back.


@dataclass(frozen=True)
class Selection:
    chosen: list[int]  # Indexes into the snapshot's entries.
    mode: str
    footer: str = ""  # Text for the agent after the entries. It counts against the budget.
    explanation: Explanation = Explanation()
    ranking: Ranking | None = None


def likeliest(scores: NDArray[Any], most: int) -> NDArray[np.intp]:
    """The indexes of the `most` highest scores, highest first. Equal scores keep their order."""
    least = np.partition(scores, -most)[-most] if 0 < most < len(scores) else -np.inf
    high = np.flatnonzero(scores >= least)
    return high[np.argsort(-scores[high], kind="stable")[:most]]


def fit(request: SelectionRequest, scores: NDArray[Any], least: float = -np.inf) -> tuple[list[int], int]:
    """Pinned entries, whatever they cost; then the best that score `least`, if they fit the budget.

    Returns them, and the tokens that are left.
    """
    entries, sizes = request.snapshot.entries, request.snapshot.sizes
    chosen = list(request.snapshot.pinned)
    opened: set[tuple[bool, str]] = set()
    room = request.budget - count_tokens(PREAMBLE)
    for index in chosen:
        room -= added_tokens(entries[index], opened)
        opened.add((True, entries[index].heading))

    def small_enough() -> Iterator[int]:
        """Best first. NumPy discards those that no longer fit, so a long playbook costs no long loop."""
        rest, block = np.flatnonzero(scores >= least), 256
        while len(rest := rest[sizes[rest] <= room]):
            best = likeliest(scores[rest], block)
            smallest = int(sizes[rest].min())
            for index in rest[best].tolist():
                if room < smallest:
                    return
                yield index
            rest, block = np.delete(rest, best), block * 4

    most = request.max_entries or len(entries)
    for index in small_enough():
        if len(chosen) >= most:
            break
        entry = entries[index]
        cost = added_tokens(entry, opened)
        if cost <= room and not entry.pinned:
            chosen.append(index)
            opened.add((False, entry.heading))
            room -= cost
    return chosen, room


def whole_or_nearest(request: SelectionRequest) -> Selection:
    """Choose without the gate: the whole playbook while it fits, otherwise the nearest entries."""
    snapshot = request.snapshot
    if request.fits_whole:
        return Selection(list(range(len(snapshot.entries))), "full")
    by_words = snapshot.overlap(keywords.hashed(request.task))
    scores = snapshot.closeness(embeddings.embed(request.task)) + by_words / 2
    return Selection(fit(request, scores)[0], "nearest")
