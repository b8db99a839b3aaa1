"""What the drill saw from outside, to hold the database against."""

import math
import sys
from dataclasses import dataclass, field


@dataclass
class Decision:
    status: str
    content: str
    release: int | None = None  # As acknowledged. Unknown if the answer was lost and the repeat got a 409.


@dataclass
class Fault:
    name: str
    wanted: int  # The runs that were to be in flight.
    unfinished: int  # Acknowledged runs that were queued or reflecting when it struck.
    hits: int = 0  # Processes killed or found silent, keys flushed, calls spoiled or uploads dropped.
    hits_due: range = range(1, sys.maxsize)
    slowest_due: float = math.inf  # Seconds, for a context.
    cuts: tuple[str, ...] = ()  # What it is meant to cut short: "jobs", "requests", both or neither.
    jobs_cut: int = 0
    began: float = 0  # By the monotonic clock.
    ended: float = 0  # When the site served a context again.
    is_outage: bool = False  # Contexts must be served throughout.
    contexts: list[float] = field(default_factory=list)  # The seconds that each took, during the outage.
    contexts_missed: int = 0
    recovery: float | None = None  # Seconds from its end until another run was reflected; None for never.


@dataclass
class Unanswered:
    """A request that got a 503 or no answer, and was sent again."""

    path: str
    sent: float
    failed: float

    def is_cut_by(self, fault: Fault) -> bool:
        return "requests" in fault.cuts and self.sent <= fault.ended and self.failed >= fault.began


@dataclass
class Ledger:
    keys: list[str] = field(default_factory=list)  # Of the seeded entries.
    runs: dict[int, list[str]] = field(default_factory=dict)  # Acknowledged, with the keys each was served.
    # While the harmless canary ran: its release and production's, and the release of each turn of each run.
    sides: set[int] = field(default_factory=set)
    draws: dict[int, list[int]] = field(default_factory=dict)
    after_halt: list[int] = field(default_factory=list)  # Releases served once the harmful one had halted.
    decisions: dict[int, Decision] = field(default_factory=dict)  # Acknowledged, by delta.
    garbled: set[int] = field(default_factory=set)  # Runs for which the model sent garbage.
    faults: list[Fault] = field(default_factory=list)
    unanswered: list[Unanswered] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)  # Answers that no fault excuses.
