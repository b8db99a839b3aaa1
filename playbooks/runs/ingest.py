"""Storing the runs of trace files, and the outcomes of tables."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from itertools import chain
from typing import BinaryIO

from django.db import transaction

from playbooks.actors import Actor
from playbooks.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from playbooks.limits import MAX_UNPACKED_BYTES
from playbooks.models import Playbook
from playbooks.runs import conversations, record, rows
from playbooks.text import plural
from playbooks.traces import Flaw, Trace, read_traces
from playbooks.traces.detection import KNOWN
from playbooks.traces.outcomes import Judged, read_outcomes

KEPT_PROBLEMS = 100
OUTCOMES = "a table of outcomes"

Found = Trace | Judged | Flaw


@dataclass
class Tally:
    stored: int = 0
    joined: int = 0  # Turns that were added to a run.
    known: int = 0
    judged: int = 0
    same: int = 0  # Outcomes that their runs had already.
    kept: int = 0  # Outcomes that were passed over, because a person had judged their runs.
    unlinked: int = 0
    refused: int = 0
    unread: int = 0  # Parts of messages that no reader understood.
    gaps: int = 0
    problems: list[Flaw] = field(default_factory=list)  # The first few.
    formats: list[str] = field(default_factory=list)
    error: str = ""  # Why reading stopped short.
    runs: set[int] = field(default_factory=set)  # Every run that was read or judged.
    fresh: set[int] = field(default_factory=set)  # Those of them that are new, or have a new outcome.

    @property
    def read(self) -> int:
        return self.stored + self.joined + self.known + self.judged + self.same + self.kept

    @property
    def failure(self) -> str:
        """Why the file as a whole failed. Bad lines among good ones are no such failure."""
        if self.error or self.read or not self.problems:
            return self.error
        return f"Nothing in it could be stored ({str(self.problems[0]).rstrip('.')})."

    def add(self, other: "Tally") -> None:
        runs = ("stored", "joined", "known", "judged", "same", "kept", "unlinked", "refused")
        for name in (*runs, "unread", "gaps"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.formats = list(dict.fromkeys([*self.formats, *other.formats]))
        self.runs |= other.runs
        self.fresh |= other.fresh

    def __str__(self) -> str:
        parts = [
            (self.formats != [OUTCOMES], f"{plural(self.stored, 'run')} stored"),
            (self.unlinked, f"{self.unlinked:,} of them naming an unknown context"),
            (self.joined, f"{plural(self.joined, 'more turn')} joined"),
            (self.known, f"{self.known:,} stored already"),
            (OUTCOMES in self.formats, f"{plural(self.judged, 'outcome')} set"),
            (self.same, f"{self.same:,} set already"),
            (self.kept, f"{self.kept:,} left as a person judged {'it' if self.kept == 1 else 'them'}"),
            (self.refused, f"{self.refused:,} refused"),
            (self.unread, f"{plural(self.unread, 'part')} kept but not understood"),
            (self.gaps, f"{plural(self.gaps, 'gap')} marked"),
        ]
        return ", ".join(text for shown, text in parts if shown)


Progress = Callable[[Tally, Flaw | None], None]


def is_table(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".xlsx"))


def ingest_file(
    open_playbook: Callable[[], Playbook],
    stream: BinaryIO,
    name: str,
    actor: Actor,
    *,
    outcomes: bool = False,
    limit: int | None = None,
    since: datetime | None = None,
    progress: Progress | None = None,
) -> Tally:
    """Store what a file holds, reflecting on none of it yet: see `playbooks.runs.backlog`.

    The playbook is asked for only once the file has yielded something to put in it.
    """
    tally = Tally()
    try:
        found = _read(stream, name, outcomes)
        for first in found:
            if not isinstance(first, Flaw):
                playbook, rest = open_playbook(), chain([first], found)
                ingest(
                    playbook,
                    rest,
                    actor,
                    reflect=False,
                    limit=limit,
                    since=since,
                    tally=tally,
                    progress=progress,
                )
                break
            _count(tally, first, progress)
    except (Invalid, TooLarge) as error:
        tally.error = str(error)
    return tally


def ingest(
    playbook: Playbook,
    traces: Iterable[Found],
    actor: Actor,
    *,
    reflect: bool | None = None,
    limit: int | None = None,
    since: datetime | None = None,
    tally: Tally | None = None,
    progress: Progress | None = None,
) -> Tally:
    """Store each run or outcome by itself, so that a bad one costs no other. `limit` counts those read.

    Runs stored `since` count as new: an earlier try at the same file stored them.
    """
    actor.require("report")
    tally = tally or Tally()
    firsts: dict[str, str] = {}
    for found in traces:
        problem = found if isinstance(found, Flaw) else None
        try:
            if isinstance(found, Trace):
                _store(playbook, _as_stored_before(playbook, found, firsts), actor, reflect, since, tally)
            elif isinstance(found, Judged):
                _judge(playbook, found, actor, reflect, tally)
        except (Conflict, Forbidden, Invalid, NotFound, TooLarge) as error:
            problem = Flaw(found.where or f"run {getattr(found, 'id', '')}", str(error))
        _count(tally, problem, progress)
        if limit is not None and tally.read >= limit:
            break
    return tally


def without_lost_context(playbook: Playbook, trace: Trace) -> Trace:
    """A recorded trace outlives its context, or comes from another site. The run is still worth having."""
    try:
        if trace.context_id:
            rows.get_context(playbook, trace.context_id)
    except Invalid:
        return replace(trace, context_id="")
    return trace


def _read(stream: BinaryIO, name: str, outcomes: bool) -> Iterator[Found]:
    if not (outcomes or is_table(name)):
        yield from read_traces(stream, name)
        return
    try:
        yield from read_outcomes(stream.read(MAX_UNPACKED_BYTES + 1), name)
    except Invalid as error:
        if outcomes:
            raise
        raise Invalid(f"A CSV or Excel file is read as outcomes for stored runs. {error} {KNOWN}") from None


def _as_stored_before(playbook: Playbook, trace: Trace, firsts: dict[str, str]) -> Trace:
    """Version 0.1.0 stored the first of a file's equal conversations under its plain id, and no other.

    `firsts` holds the id of this file's first trace for each plain id.
    """
    if not trace.plain_id or firsts.setdefault(trace.plain_id, trace.id) != trace.id:
        return trace
    stored = playbook.runs.filter(public_id__in=[trace.id, trace.plain_id]).values_list(
        "public_id", flat=True
    )
    return replace(trace, id=trace.plain_id) if list(stored) == [trace.plain_id] else trace


def _store(
    playbook: Playbook, trace: Trace, actor: Actor, reflect: bool | None, since: datetime | None, tally: Tally
) -> None:
    _recognised(tally, trace.format)
    kept = without_lost_context(playbook, trace)
    run, created = record.record_run(playbook, kept, actor, reflect=reflect)
    tally.unread += sum(len(message.get("unread", ())) for message in trace.messages)
    tally.gaps += sum(len(message.get("gaps", ())) for message in trace.messages)
    stored_by_earlier_try = since and run.created_at >= since and run.pk not in tally.runs
    if created and run.conversation and run.turns.count() > 1:
        tally.joined += 1
        tally.fresh.add(run.pk)
    elif created or stored_by_earlier_try:
        tally.stored += 1
        if kept.context_id != trace.context_id:
            tally.unlinked += 1
        tally.fresh.add(run.pk)
    else:
        tally.known += 1
    tally.runs.add(run.pk)


@transaction.atomic
def _judge(playbook: Playbook, row: Judged, actor: Actor, reflect: bool | None, tally: Tally) -> None:
    _recognised(tally, OUTCOMES)
    playbook.lock()  # A person may be judging the run at this moment.
    # An id from the API is stored as given; one from a file, in the form that suits a URL.
    run = conversations.find_run(playbook, row.id) or record.get_run(playbook, row.usable_id)
    if row.is_implied and playbook.success_score is not None:
        row = replace(row, outcome=replace(row.outcome, success=None))
    before = record.outcome_of(run)
    if run.outcome_source == "human" and before != asdict(row.outcome):
        tally.kept += 1
    elif record.outcome_of(record.set_outcome(run, row.outcome, actor, reflect=reflect)) == before:
        tally.same += 1
    else:
        tally.judged += 1
        tally.fresh.add(run.pk)
    tally.runs.add(run.pk)


def _recognised(tally: Tally, format: str) -> None:
    if format and format not in tally.formats:
        tally.formats.append(format)


def _count(tally: Tally, problem: Flaw | None, progress: Progress | None) -> None:
    if problem:
        tally.refused += 1
        tally.problems = [*tally.problems, problem][:KEPT_PROBLEMS]
    if progress:
        progress(tally, problem)
