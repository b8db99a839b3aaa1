"""Runs in the shape that the API takes, and plain lists of messages."""

from contextlib import suppress
from typing import Any

from playbooks.errors import Invalid
from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import normalise_messages, normalise_tools
from playbooks.traces.trace import Outcome, Trace, is_unrated, read_outcome, read_time, read_usage
from playbooks.traces.unread import FIELD, unread_part

FIELDS = {"id", "task", "messages", "system", "tools", "outcome", "cited", "context_id", "tags", "model"}
TIMES = ("started_at", "start_time", "timestamp", "created_at", "time", "date")


def is_run(record: dict[str, Any]) -> bool:
    return "messages" in record


def read_run(record: dict[str, Any]) -> Trace:
    trace = Trace(
        messages=normalise_messages(record["messages"], pick(record, "system", "instructions")),
        task=as_text(record.get("task")),
        id=as_text(pick(record, "id", "run_id")),
        tools=normalise_tools(record.get("tools")),
        outcome=_outcome(record),
        cited=_names(record, "cited"),
        context_id=as_text(record.get("context_id")),
        tags=_names(record, "tags") or [],
        model=as_text(record.get("model")),
        conversation=_label(record, "conversation"),
        started_at=next(filter(None, (read_time(record.get(name)) for name in TIMES)), None),
        usage=read_usage(record.get("usage")),
        user=_label(record, "user", "user_id"),
        agent_version=_label(record, "agent_version"),
    )
    if trace.started_at is None:
        _report_unread_time(record, trace)
    return trace


def _report_unread_time(record: dict[str, Any], trace: Trace) -> None:
    """03/01/2025 could be in March or in January. It is kept beside a message, where it changes no id."""
    given = {name: record[name] for name in TIMES if pick(record, name) is not None}
    first = next((message for message in trace.messages if message["content"]), None)
    if given and first:
        first.setdefault("unread", []).append(unread_part(given, FIELD + next(iter(given))))


def read_messages(records: list[Any]) -> Trace:
    return Trace(normalise_messages(records))


def _outcome(record: dict[str, Any]) -> Outcome | None:
    outcome = record.get("outcome")
    if outcome is None:
        outcome = {name: record.get(name) for name in ("success", "score", "feedback", "expected")}
        if outcome["success"] is None:
            # Outside `outcome`, a field called `score` may hold anything, and must not cost the run.
            with suppress(Invalid):
                return read_outcome(outcome)
            return None
    return None if is_unrated(outcome) else read_outcome(outcome)


def _label(record: dict[str, Any], *names: str) -> str:
    value = pick(record, *names)
    return str(value) if isinstance(value, str | int | float) else ""


def _names(record: dict[str, Any], field: str) -> list[str] | None:
    names = record.get(field)
    if names is not None and not (isinstance(names, list) and all(isinstance(n, str) for n in names)):
        raise Invalid(f"`{field}` must be a list of strings.")
    return names
