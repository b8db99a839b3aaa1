"""What a selector is asked, what it answers, and how ranked entries are fitted into a budget."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playbooks import embeddings
from playbooks.models import Playbook
from playbooks.rendering import PREAMBLE, render_heading
from playbooks.snapshots import Snapshot
from playbooks.text import count_tokens


@dataclass(frozen=True)
class Request:
    playbook: Playbook
    snapshot: Snapshot
    task: str
    budget: int
    max_entries: int | None

    @property
    def fits_whole(self) -> bool:
        return self.snapshot.tokens <= self.budget and len(self.snapshot.entries) <= (
            self.max_entries or np.inf
        )


@dataclass(frozen=True)
class Selection:
    chosen: list[int]  # Indexes into the snapshot's entries.
    mode: str
    footer: str = ""  # Text for the agent after the entries. It counts against the budget.
    detail: dict[str, Any] = field(default_factory=dict)  # Stored with the context.


Selector = Callable[[Request], Selection]


def fit(request: Request, ranked: Iterable[int], reserve: int = 0) -> list[int]:
    """Pinned entries, whatever they cost; then ranked ones, passing over any that would break the budget."""
    entries = request.snapshot.entries
    chosen = list(request.snapshot.pinned)
    headings = {entries[index].heading for index in chosen}
    frame = count_tokens(PREAMBLE) + sum(count_tokens(render_heading(name)) for name in headings)
    room = request.budget - reserve - frame - sum(entries[index].tokens for index in chosen)
    smallest = request.snapshot.sizes.min(initial=request.budget)
    for index in ranked:
        if room < smallest or len(chosen) >= (request.max_entries or len(entries)):
            break
        entry = entries[index]
        if entry.pinned or entry.tokens > room:
            continue
        cost = entry.tokens + (
            0 if entry.heading in headings else count_tokens(render_heading(entry.heading))
        )
        if cost <= room:
            chosen.append(int(index))
            headings.add(entry.heading)
            room -= cost
    return chosen


def whole_or_nearest(request: Request) -> Selection:
    """The whole playbook while it fits, otherwise the entries nearest the task in meaning and words."""
    snapshot = request.snapshot
    if request.fits_whole:
        return Selection(list(range(len(snapshot.entries))), "full")
    scores = snapshot.closeness(embeddings.embed(request.task)) + snapshot.overlap(request.task) / 4
    return Selection(fit(request, np.argsort(-scores, kind="stable")), "nearest")
