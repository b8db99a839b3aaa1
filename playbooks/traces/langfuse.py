"""Langfuse traces, as downloaded from its pages or returned by its API."""

from typing import Any

from playbooks.traces.content import as_text, pick
from playbooks.traces.steps import Kind, Step, stitch
from playbooks.traces.trace import Outcome, Trace, read_verdict

_KINDS: dict[str, Kind] = {"GENERATION": "model", "TOOL": "tool"}
_SOURCES = {"ANNOTATION": "label", "API": "check"}


def recognises(record: dict[str, Any]) -> bool:
    return isinstance(record.get("observations"), list)


def read_langfuse(record: dict[str, Any]) -> Trace | None:
    head = record.get("trace") or record
    # The API's list of traces gives only the ids of their observations.
    observations = [item for item in record["observations"] if isinstance(item, dict)]
    observations.sort(key=lambda item: str(item.get("startTime")))
    root = Step("", "", "other", input=head.get("input"), output=head.get("output"))
    trace = stitch([root, *map(_step, observations)])
    if trace:
        trace.id = as_text(head.get("id"))
        trace.tags = [as_text(tag) for tag in head.get("tags") or []]
        trace.outcome = _outcome(head.get("scores") or record.get("scores") or [])
    return trace


def _step(observation: dict[str, Any]) -> Step:
    failed = observation.get("level") == "ERROR"
    return Step(
        observation["id"],
        observation.get("parentObservationId") or "",
        _KINDS.get(str(observation.get("type")).upper(), "other"),
        as_text(observation.get("name")).removeprefix("execute_tool "),
        observation.get("input"),
        observation.get("output"),
        error=as_text(pick(observation, "statusMessage") or "Error") if failed else "",
        model=as_text(observation.get("model")),
    )


def _outcome(scores: list[Any]) -> Outcome | None:
    """Only a score named for it: in others, such as toxicity, a 1 may well mean failure."""
    for score in scores:
        if str(pick(score, "name")).lower() in ("success", "outcome"):
            success = read_verdict(pick(score, "stringValue", "value"))
            if success is not None:
                source = _SOURCES.get(score.get("source"), "model")
                return Outcome(success, source, feedback=as_text(score.get("comment")))
    return None
