"""Runs in the shape that the API takes, and plain lists of messages."""

from typing import Any

from playbooks.errors import Invalid
from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import normalise_messages, normalise_tools
from playbooks.traces.trace import Trace, read_outcome

FIELDS = {"id", "task", "messages", "system", "tools", "outcome", "cited", "context_id", "tags", "model"}


def is_run(record: dict[str, Any]) -> bool:
    return "messages" in record


def read_run(record: dict[str, Any]) -> Trace:
    outcome = record.get("outcome")
    if outcome is None and record.get("success") is not None:
        outcome = {name: record.get(name) for name in ("success", "score", "feedback", "expected")}
    return Trace(
        messages=normalise_messages(record["messages"], pick(record, "system", "instructions")),
        task=as_text(record.get("task")),
        id=as_text(pick(record, "id", "run_id")),
        tools=normalise_tools(record.get("tools")),
        outcome=None if outcome in (None, {}) else read_outcome(outcome),
        cited=_names(record, "cited"),
        context_id=as_text(record.get("context_id")),
        tags=_names(record, "tags") or [],
        model=as_text(record.get("model")),
    )


def read_messages(records: list[Any]) -> Trace:
    return Trace(normalise_messages(records))


def _names(record: dict[str, Any], field: str) -> list[str] | None:
    names = record.get(field)
    if names is not None and not (isinstance(names, list) and all(isinstance(n, str) for n in names)):
        raise Invalid(f"`{field}` must be a list of strings.")
    return names
