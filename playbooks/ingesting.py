"""Storing the runs of a trace file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from playbooks import runs
from playbooks.actors import Actor
from playbooks.errors import Invalid, TooLarge
from playbooks.models import Playbook
from playbooks.text import plural
from playbooks.traces import Problem, Trace

KEPT_PROBLEMS = 100


@dataclass
class Tally:
    stored: int = 0
    known: int = 0
    refused: int = 0
    problems: list[Problem] = field(default_factory=list)  # The first few.

    def __str__(self) -> str:
        rest = ((self.known, "stored already"), (self.refused, "refused"))
        return ", ".join(
            [f"{plural(self.stored, 'run')} stored", *(f"{n:,} {what}" for n, what in rest if n)]
        )


def ingest(
    playbook: Playbook,
    traces: Iterable[Trace | Problem],
    actor: Actor,
    *,
    reflect: bool | None = None,
    limit: int | None = None,
    tally: Tally | None = None,
    progress: Callable[[Tally, Problem | None], None] | None = None,
) -> Tally:
    """Store each run by itself, so that a bad one costs no other. `limit` counts runs read."""
    tally = tally or Tally()
    for found in traces:
        if limit is not None and tally.stored + tally.known >= limit:
            break
        problem = found if isinstance(found, Problem) else None
        if isinstance(found, Trace):
            try:
                created = runs.record_run(playbook, found, actor, reflect=reflect)[1]
                tally.stored += created
                tally.known += not created
            except (Invalid, TooLarge) as error:
                problem = Problem(f"run {found.id}", str(error))
        if problem:
            tally.refused += 1
            tally.problems = [*tally.problems, problem][:KEPT_PROBLEMS]
        if progress:
            progress(tally, problem)
    return tally
