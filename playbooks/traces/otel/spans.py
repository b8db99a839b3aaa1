"""The run in one trace's spans. Only attributes decide what a span is: libraries name spans in many ways."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from playbooks.errors import Invalid
from playbooks.text import list_some
from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, pick
from playbooks.traces.otel import events
from playbooks.traces.otel.conventions import PREFIXES, read_attributes
from playbooks.traces.otel.conventions.reading import Reading
from playbooks.traces.otel.otlp import Span, is_genai
from playbooks.traces.stitching.damage import Cut, Hole, find_cut, recover
from playbooks.traces.stitching.steps import Kind, Step, stitch
from playbooks.traces.trace import (
    Trace,
    Usage,
    add_usage,
    complete,
    is_unrated,
    read_outcome,
    read_time,
    read_usage,
    usable_id,
)

MAX_NAMES = 30  # Of the attributes that a trace with no run is said to have.
MAX_TAGS, MAX_TAG_CHARS = 50, 120

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(
        ["chat", "generate_content", "text_completion", "completion", "llm", "generation"], "model"
    ),
    **dict.fromkeys(["execute_tool", "tool"], "tool"),
}
_READ = (*PREFIXES, "filmroom.", "service.version")
_NUMBER = re.compile(r"\.\d+(?=\.|$)")


def meaningful(span: Span) -> Span:
    """Without what no run is made from, such as HTTP headers and SQL, so that it need never be stored."""
    attributes = {name: value for name, value in span["attributes"].items() if name.startswith(_READ)}
    others = [name for name in span["attributes"] if name not in attributes]
    others += [event["name"] for event in span["events"] if not is_genai(event)]
    return {
        **span,
        "attributes": attributes,
        "events": list(filter(is_genai, span["events"])),
        "others": [name[:100] for name in others[:MAX_NAMES]],
        # Redaction changes lengths, so this cannot be told later.
        "cut": _cut_names(span),
    }


def assemble(spans: Iterable[Span]) -> Trace | None:
    """The run in one trace's spans, given in any order, repeats and all. None if they hold no messages."""
    ordered = sorted(
        {span["span_id"]: span for span in spans}.values(), key=lambda s: (s["start_ns"], s["span_id"])
    )
    try:
        readings = [_read(span) for span in ordered]
        steps = [step for pair in zip(ordered, readings, strict=True) for step in _steps(*pair)]
        trace = stitch(steps)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"The spans' attributes do not follow their convention: {error!r:.200}.") from error
    if trace is None:
        return None
    _add_details(trace, ordered, readings)
    _add_own_attributes(trace, ordered)
    return complete(trace)


def read_pieces(pieces: list[Any]) -> Trace:
    """One trace's spans and log records, out of a file. If they make no run, the refusal says why."""
    spans = [piece for piece in pieces if "start_ns" in piece]
    logs = [piece for piece in pieces if "start_ns" not in piece]
    spans = events.attach_logs(pieces[0]["trace_id"], spans, logs)
    trace = assemble(spans)
    if trace is None:
        raise Invalid(explain_no_run(spans))
    return trace


def explain_no_run(spans: Iterable[Span]) -> str:
    found: set[str] = set()
    for span in spans:
        found.update(span["attributes"], span.get("others", ()), (event["name"] for event in span["events"]))
    names = sorted({_NUMBER.sub(".N", name)[:100] for name in found if name})
    had = f"It has only {list_some(names, MAX_NAMES)}." if names else "Its spans have no attributes."
    return (
        f"It holds no model call with its messages. {had} Turn on content capture in the tracer, "
        "and send its logs too if it writes messages as log records."
    )


def _cut_names(span: Span) -> list[str]:
    names = find_cut(span["attributes"])
    last = next(reversed(span["attributes"]), "")
    # A span that filled up in the middle of a flattened list lacks the rest of that item.
    if span.get("dropped") and _NUMBER.search(last) and isinstance(span["attributes"][last], str):
        names.append(last)
    return names


def _read(span: Span) -> Reading:
    attributes = events.shared_attributes(span["events"]) | span["attributes"]
    for name in span["cut"] if "cut" in span else _cut_names(span):
        if name in attributes:
            attributes[name] = Cut(attributes[name])
    return read_attributes(attributes)


def _steps(span: Span, reading: Reading) -> list[Step]:
    label = str(reading.kind or "").lower()
    step = Step(
        span["span_id"], span["parent_id"], _KINDS.get(label, "other"), dropped=span.get("dropped", 0)
    )
    # A bare "Error" stands for a status with no message, and says less than the error's type.
    errors = [span["error"], as_text(reading.error)]
    step.error = next((error for error in errors if error not in ("", "Error")), span["error"] or errors[1])
    calls = events.read_calls(span["events"])
    if step.kind == "tool":
        return [_tool_step(step, span["name"], reading, calls)]
    step.model, step.system, step.tools = as_text(reading.model), reading.system, reading.tools
    if calls and not reading.request:
        # A span that is known to be an agent's only repeats what the model calls inside it say.
        kind: Kind = "other" if label and step.kind != "model" else "model"
        ids = [step.id, *(f"{step.id}-{number}" for number in range(1, len(calls)))]
        return [
            replace(step, id=id_, kind=kind, input=request, output=reply or reading.reply)
            for id_, (request, reply) in zip(ids, calls, strict=True)
        ]
    if not label and (reading.request or reading.reply):
        step.kind = "model"
    step.input = _fuller(reading.request, reading.input, step)
    step.output = _fuller(reading.reply, reading.output, step)
    return [step]


def _tool_step(step: Step, span_name: str, reading: Reading, calls: list[Any]) -> Step:
    step.name, step.call_id = as_text(reading.tool_name or span_name), as_text(reading.call_id)
    # ADK adds a span that only sums up its parallel calls.
    if step.name == "(merged tools)":
        return Step(step.id, step.parent, "other")
    given, made = (pick(next(iter(said), None), "content") for said in calls[0]) if calls else (None, None)
    step.input = _first([reading.arguments, reading.input, given])
    step.output = _first([reading.result, reading.output, made])
    return step


def _fuller(messages: Any, value: Any, step: Step) -> Any:
    """OpenInference records a call twice: as many small attributes, and as one. A limit may spare either."""
    if not messages or not isinstance(messages, list):
        return messages or value
    is_damaged = step.dropped or any(isinstance(item, Hole) for item in messages)
    if not is_damaged:
        return messages
    copy, is_cut = recover(value)
    if is_cut or not isinstance(copy, dict | list):
        return messages
    # The copy may be only the list that was passed to the model, with the system prompt given apart.
    if pick(messages[0], "role") == "system":
        step.system = step.system or messages[0].get("content")
    return copy


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value not in (None, "")), None)


def _add_details(trace: Trace, spans: list[Span], readings: list[Reading]) -> None:
    """The earliest span that names a detail is believed: a later one may be a sub-agent's."""
    trace.id = spans[0]["trace_id"]
    trace.conversation = as_text(_first(reading.conversation for reading in readings))
    trace.user = as_text(_first(reading.user for reading in readings))
    services = (span["attributes"].get("service.version") for span in spans)
    trace.agent_version = as_text(_first([*(reading.version for reading in readings), *services]))
    trace.tags = _tags(_first(reading.tags for reading in readings))
    trace.usage = _usage(spans, readings)
    if start := _first(span["start_ns"] or None for span in spans):
        trace.started_at = read_time(start)
        end = max(span.get("end_ns", 0) for span in spans)
        trace.usage.seconds = (end - start) / 1e9 if end >= start else None


def _usage(spans: list[Span], readings: list[Reading]) -> Usage:
    """An agent's span, or a wrapper's, sums up the calls inside it. So only the innermost figures count."""
    parents = {span["span_id"]: span["parent_id"] for span in spans}
    parts = []
    for name in ("input_tokens", "output_tokens", "cost"):
        stated = {
            span["span_id"]: getattr(reading, name)
            for span, reading in zip(spans, readings, strict=True)
            if getattr(reading, name) is not None
        }
        outer: set[str] = set()
        for id_ in stated:
            while (id_ := parents.get(id_, "")) and id_ not in outer:
                outer.add(id_)
        parts += [read_usage({name: amount}) for id_, amount in stated.items() if id_ not in outer]
    return add_usage(parts)


def _tags(given: Any) -> list[str]:
    """Tags beyond a run's limits are left out, since an exporter cannot be asked to mend them."""
    given = unwrap_json(given)
    tags = [as_text(tag).strip() for tag in (given if isinstance(given, list) else [given])]
    return [tag for tag in dict.fromkeys(tags) if 0 < len(tag) <= MAX_TAG_CHARS][:MAX_TAGS]


def _add_own_attributes(trace: Trace, spans: list[Span]) -> None:
    own = {
        name.removeprefix("filmroom."): value
        for span in reversed(spans)
        for name, value in span["attributes"].items()
        if name.startswith("filmroom.")
    }
    if run_id := usable_id(as_text(own.get("run_id"))):
        # A run's id has to suit a URL, but it answers to the id as given too.
        others = [as_text(own["run_id"]).strip(), trace.conversation]
        trace.aliases = [other for other in others if other and other != run_id]
        trace.conversation = run_id
    trace.task = as_text(own.get("task")) or trace.task
    trace.context_id = as_text(own.get("context_id"))
    trace.tags = _tags([*_tags(own.get("tags")), *trace.tags])
    if isinstance(cited := unwrap_json(own.get("cited")), list):
        trace.cited = [as_text(key) for key in cited]
    told = {name.removeprefix("outcome."): own[name] for name in own if name.startswith("outcome.")}
    if ("success" in told or "score" in told) and not is_unrated(told):
        trace.outcome = read_outcome(told)
    else:
        trace.outcome = events.evaluation_outcome(event for span in spans for event in span["events"])
