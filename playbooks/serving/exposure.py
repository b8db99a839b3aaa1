"""What withholding costs: the entries that it can leave out, and the share of tasks that lack one."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from playbooks.models import Playbook, Stage
from playbooks.serving import stages
from playbooks.serving.context import may_withhold

RECENT = 100  # Contexts.


@dataclass(frozen=True)
class Exposure:
    rate: float
    sections: list[tuple[str, int]]  # Each with the number of its entries that can be withheld, most first.
    safe: int  # Pinned entries and documents.
    contexts: int  # The recent ones that the estimate rests on. With none, it is an upper bound.
    per_task: float  # The mean number of entries that a task could lose.
    share: float  # Of tasks, those that lack at least one.

    @property
    def exposed(self) -> int:
        return sum(count for _, count in self.sections)


def estimate(playbook: Playbook, rate: float) -> Exposure:
    """For production's release. Each entry has its own draw, so the share grows with a task's entries."""
    snapshot = stages.snapshot_of(playbook, stages.resolve(playbook))
    exposed = {entry.revision_id: entry.heading for entry in snapshot.entries if may_withhold(entry)}
    recent = playbook.contexts.filter(stage__in=["", Stage.PRODUCTION]).order_by("-created_at")
    modes = dict(recent.values_list("pk", "mode")[:RECENT])
    # A task that got the whole playbook would get the entries that were added since, too.
    counts = [len(exposed) for mode in modes.values() if mode == "full"]
    picked = playbook.contexts.filter(pk__in=modes).exclude(mode="full").values_list("served", "withheld")
    counts += [len(exposed.keys() & {*served, *withheld}) for served, withheld in picked]
    counts = counts or [min(len(exposed), playbook.max_entries or len(exposed))]
    return Exposure(
        rate,
        sections=Counter(exposed.values()).most_common(),
        safe=len(snapshot.entries) - len(exposed),
        contexts=len(modes),
        per_task=fmean(counts),
        share=fmean(1 - (1 - rate) ** count for count in counts),
    )
