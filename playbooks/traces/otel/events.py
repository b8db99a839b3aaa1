"""Messages and evaluations that come as a span's events, or as log records that name the span."""

from collections.abc import Iterable
from typing import Any

from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, pick
from playbooks.traces.otel.otlp import LogEvent, Span, is_genai
from playbooks.traces.trace import Outcome, read_score, read_verdict

EVALUATION = "gen_ai.evaluation.result"
CHOICE = "gen_ai.choice"
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
_LABELS = ("pass", "passed", "fail", "failed", "correct", "incorrect")


def attach_logs(trace_id: str, spans: Iterable[Span], logs: list[LogEvent]) -> list[Span]:
    """The spans, each with its log records among its events. Records whose span never came get a bare one."""
    by_id: dict[str, Span] = {span["span_id"]: {**span, "events": [*span["events"]]} for span in spans}
    for event in sorted(logs, key=lambda event: event.get("time_ns", 0)):
        id_ = event.get("span_id", "")
        if event["name"] == EVALUATION:  # It judges the run, whichever span it names.
            id_ = next(iter(by_id), id_)
        bare: Span = {
            "trace_id": trace_id,
            "span_id": id_,
            "parent_id": "",
            "name": "",
            "start_ns": event.get("time_ns", 0),
            "attributes": {},
            "events": [],
            "error": "",
        }
        by_id.setdefault(id_, bare)["events"].append(event)
    return list(by_id.values())


def shared_attributes(events: list[LogEvent]) -> dict[str, Any]:
    """Events such as `gen_ai.client.inference.operation.details` hold what would otherwise be on the span."""
    attributes: dict[str, Any] = {}
    for event in reversed(events):
        if is_genai(event) and event["name"] not in (EVALUATION, CHOICE, *_ROLES):
            attributes |= _fields(event)
    return attributes


def read_calls(events: list[LogEvent]) -> list[tuple[list[Any], list[Any]]]:
    """The request and reply of each model call, where every message is an event of its own.

    There can be several calls, because some tracers log under the span that is around them all.
    """
    calls: list[tuple[list[Any], list[Any]]] = []
    for event in events:
        if event["name"] in _ROLES:
            if not calls or calls[-1][1]:
                calls.append(([], []))
            calls[-1][0].append(_message(_ROLES[event["name"]], _fields(event)))
        elif event["name"] == CHOICE and not (fields := _fields(event)).get("index"):
            if not calls:
                calls.append(([], []))
            inner = unwrap_json(fields.get("message"))
            is_message = isinstance(inner, dict) and {"role", "content", "tool_calls"} & inner.keys()
            given = inner if is_message else {"content": pick(fields, "message", "content")}
            calls[-1][1].append(_message("assistant", {"tool_calls": fields.get("tool_calls"), **given}))
    # With content capture off, the events still come, but say nothing.
    has_content = any(message["content"] for request, reply in calls for message in request + reply)
    return calls if has_content else []


def evaluation_outcome(events: Iterable[LogEvent]) -> Outcome | None:
    """Success if every evaluation labelled pass or fail passed. A bare score has no known good end."""
    verdicts, notes, scores = [], [], []
    for event in events:
        fields = {
            name.removeprefix("gen_ai.evaluation."): value for name, value in event["attributes"].items()
        }
        label = as_text(fields.get("score.label")).lower()
        if event["name"] == EVALUATION and label in _LABELS:
            verdicts.append(read_verdict(label))
            scores.append(read_score(fields.get("score.value")))
            notes.append(
                f"{fields.get('name', 'evaluation')}: {label}. {fields.get('explanation', '')}".strip()
            )
    if not verdicts:
        return None
    # The event does not say who judged, so it earns the lowest trust.
    return Outcome(all(verdicts), "model", scores[0] if len(scores) == 1 else None, "\n".join(notes))


def _fields(event: LogEvent) -> dict[str, Any]:
    """A log record has a body. A span's event has none, so it uses its attributes, or JSON in one of them."""
    body = event.get("body") or event["attributes"].get("gen_ai.event.content")
    fields = unwrap_json(body)
    if not isinstance(fields, dict):
        fields = {"content": body} if body else {}
    return event["attributes"] | fields


def _message(role: str, fields: dict[str, Any]) -> dict[str, Any]:
    content = fields.get("content")
    inner = unwrap_json(content)
    # Google's libraries give a whole message as the content, and Amazon's a list of its blocks as JSON.
    if role != "tool" and isinstance(pick(inner, "parts"), list):
        content = inner["parts"]
    elif isinstance(inner, list) and inner and all(pick(b, "text", "toolUse", "toolResult") for b in inner):
        content = inner
    message = {"role": role, "content": content, "tool_calls": fields.get("tool_calls")}
    if role == "tool":
        message |= {"tool_call_id": pick(fields, "id", "tool_call_id") or "", "name": fields.get("name")}
    return message
