"""Recognising each record of a trace file, and handing it to its format's reader."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from playbooks.errors import Invalid, Refused
from playbooks.text.files import Flaw, stream_records
from playbooks.traces import atif, generic, langfuse, langsmith, tau
from playbooks.traces.coding_agents import claude_code, codex
from playbooks.traces.messages import is_message
from playbooks.traces.otel import otlp, spans
from playbooks.traces.trace import Trace, complete

# How many unreadable records may open a file before it counts as being in no known format.
PATIENCE = 100


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[dict[str, Any]], bool]
    read: Callable[[Any], Trace | None]
    # For formats that spread a run over many records: each piece of a record, under its run's name.
    # `read` then gets all the pieces of one run.
    split: Callable[[dict[str, Any]], list[tuple[str, Any]]] | None = None


def _is_message(record: Any) -> bool:
    """An item of the Responses API is known only by its type, which another format's record may share."""
    if not isinstance(record, dict):
        return False
    return "role" in record or (is_message(record) and not claude_code.recognises(record))


FORMATS = [
    Format("tau-bench", tau.is_tau_bench, tau.read_tau_bench),
    Format("tau2", tau.is_tau2, tau.read_tau2),
    Format("runs with messages", generic.is_run, generic.read_run),
    Format("OTLP", otlp.is_otlp, spans.read_pieces, otlp.split),
    Format("Jaeger", otlp.is_jaeger, spans.read_pieces, otlp.split),
    Format("Langfuse", langfuse.recognises, langfuse.read_langfuse),
    Format("LangSmith", langsmith.recognises, langsmith.read_langsmith, langsmith.split),
    Format("ATIF", atif.recognises, atif.read_atif),
    Format(
        "Claude Code transcripts", claude_code.recognises, claude_code.read_claude_code, claude_code.split
    ),
    Format("Codex rollouts", codex.recognises, codex.read_codex, codex.split),
    Format("a list of messages", _is_message, generic.read_messages, lambda record: [("", record)]),
]
KNOWN = f"Known formats, as JSON or JSON Lines: {', '.join(known.name for known in FORMATS)}."


def read_traces(stream: BinaryIO, name: str = "") -> Iterator[Trace | Flaw]:
    """Each run in the file, and a Flaw for each part that cannot be read."""
    pieces: dict[tuple[Format, str], list[Any]] = defaultdict(list)
    held: list[Flaw] = []
    recognised = empty_list = False
    given = 0
    for found in _records(stream):
        if found is None:
            empty_list = True
        elif isinstance(found, Flaw):
            held.append(found)
        else:
            recognised = True
            where, known, record = found
            yield from _drain(held)
            results = _guarded(where, known, _take, known, record, pieces)
            given += len(results)
            yield from results
        if recognised:
            yield from _drain(held)
        elif len(held) > PATIENCE:
            break
    if not recognised and (held or not empty_list):
        cause = f"is in no known trace format ({str(held[0]).rstrip('.')})" if held else "is empty"
        raise Invalid(f"{name or 'The file'} {cause}. {KNOWN}")
    if recognised and not given and not pieces:
        yield Flaw("the file", "It holds no messages.")
    for (known, run), parts in pieces.items():
        yield from _guarded(f"trace {run}" if run else "the file", known, _assemble, known, parts)


def _drain(held: list[Flaw]) -> Iterator[Flaw]:
    yield from held
    held.clear()


def _take(known: Format, record: Any, pieces: dict[tuple[Format, str], list[Any]]) -> Trace | None:
    if known.split is None:
        return _assemble(known, record)
    for run, piece in known.split(record):
        pieces[known, run].append(piece)
    return None


def _assemble(known: Format, source: Any) -> Trace:
    trace = known.read(source)
    if trace is None:
        raise Invalid("It holds no model call with its messages. Turn on content capture in the tracer.")
    return complete(trace)


def _guarded(where: str, known: Format, step: Callable[..., Trace | None], *args: Any) -> list[Any]:
    try:
        trace = step(*args)
    except Refused as error:
        return [Flaw(where, str(error))]
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        # Any field of a foreign file can have the wrong type. That must cost one run, not the import.
        return [Flaw(where, f"It does not have the layout of {known.name}: {error!r:.200}.")]
    if trace:
        trace.format, trace.where = known.name, where
    return [trace] if trace else []


def _records(stream: BinaryIO) -> Iterator[tuple[str, Format, Any] | Flaw | None]:
    """Each record with its place and format. None stands for a list with no runs in it."""
    for record in stream_records(stream):
        if isinstance(record, Flaw):
            yield record
            continue
        where, value = f"line {record.line}", record.value
        members = _members(value)
        if members is None:
            yield _recognise(where, value)
            continue
        if not members:
            yield None
        for number, member in enumerate(members, 1):
            yield _recognise(f"{where}, item {number}", member)


def _members(value: Any) -> list[Any] | None:
    """The records inside a list, or inside the envelope that an API or a benchmark puts around one."""
    if isinstance(value, list):
        return None if _is_conversation(value) else value
    if not isinstance(value, dict) or "messages" in value:
        return None
    if tau.is_tau2_file(value):
        return list(tau.simulations(value))
    envelopes = ("runs", "items", "traces", "data")
    return next((value[name] for name in envelopes if isinstance(value.get(name), list)), None)


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) and any(map(_is_message, value))


def _recognise(where: str, value: Any) -> tuple[str, Format, Any] | Flaw:
    if _is_conversation(value):
        value = {"messages": value}
    if not isinstance(value, dict):
        return Flaw(where, "Not a JSON object.")
    value = {field.lower() if field.lower() in generic.FIELDS else field: v for field, v in value.items()}
    for known in FORMATS:
        if known.recognises(value):
            return where, known, value
    return Flaw(where, f"No known format has the fields {str(list(value))[:100]}.")
