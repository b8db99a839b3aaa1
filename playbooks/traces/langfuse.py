"""Langfuse traces, as downloaded from its pages or returned by its API."""

from typing import Any

from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, pick
from playbooks.traces.stitching.exchanges import read_tools
from playbooks.traces.stitching.steps import Kind, Step, stitch
from playbooks.traces.trace import (
    Outcome,
    Trace,
    Usage,
    add_usage,
    read_amount,
    read_time,
    read_usage,
    read_verdict,
    seconds_between,
)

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
        trace.conversation = as_text(pick(head, "sessionId", "session_id"))
        trace.user = as_text(pick(head, "userId", "user_id"))
        trace.agent_version = as_text(pick(head, "version", "release"))
        moments = [
            head.get("timestamp"),
            *(o.get(name) for o in observations for name in ("startTime", "endTime")),
        ]
        times = [time for moment in moments if (time := read_time(moment))]
        trace.started_at = min(times, default=None)
        trace.usage = _total_usage(observations)
        trace.usage.seconds = read_amount(head.get("latency")) or seconds_between(times)
        trace.tools = trace.tools or _tools(observations)
    return trace


def _step(observation: dict[str, Any]) -> Step:
    failed = observation.get("level") == "ERROR"
    attributes = _attributes(observation)
    # A span that came over OpenTelemetry is named for what it does, such as "ai.toolCall".
    name = pick(attributes, "gen_ai.tool.name", "ai.toolCall.name", "tool.name") or observation.get("name")
    return Step(
        observation["id"],
        observation.get("parentObservationId") or "",
        _KINDS.get(str(observation.get("type")).upper(), "other"),
        as_text(name).removeprefix("execute_tool ").removeprefix("running tool: "),
        observation.get("input"),
        observation.get("output"),
        error=as_text(pick(observation, "statusMessage") or "Error") if failed else "",
        model=as_text(observation.get("model")),
        call_id=as_text(pick(attributes, "gen_ai.tool.call.id", "ai.toolCall.id")),
    )


def _attributes(observation: dict[str, Any]) -> Any:
    return unwrap_json(pick(unwrap_json(observation.get("metadata")), "attributes"))


def _tools(observations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The definitions that an integration recorded beside a model call's input, and not in it."""
    tools: dict[str, dict[str, Any]] = {}
    for observation in observations:
        listed = (
            pick(_attributes(observation), "gen_ai.tool.definitions", "ai.prompt.tools")
            or pick(unwrap_json(observation.get("metadata")), "tools")
            or pick(unwrap_json(observation.get("modelParameters")), "tools")
        )
        tools |= {tool["name"]: tool for tool in read_tools(listed)}
    return list(tools.values())


def _total_usage(observations: list[dict[str, Any]]) -> Usage:
    calls = [item for item in observations if str(item.get("type")).upper() == "GENERATION"]
    spent = {call["id"]: _usage(call) for call in calls}
    # Nested instrumentation records one call twice.
    return add_usage(
        spent[call["id"]] for call in calls if spent[call["id"]] != spent.get(call.get("parentObservationId"))
    )


def _usage(call: dict[str, Any]) -> Usage:
    """The pages' download and the API's versions each have their own names."""
    details = unwrap_json(call.get("usageDetails"))

    def tokens(side: str, *names: str) -> Any:
        # The details count each kind of token apart, as `input` and `input_cache_read`.
        kinds = details.items() if isinstance(details, dict) else ()
        counts = [read_amount(count) or 0 for kind, count in kinds if side in kind]
        return sum(counts) if counts else pick(call, *names) or pick(call.get("usage"), side)

    cost = pick(call, "totalCost", "calculatedTotalCost") or pick(call.get("costDetails"), "total")
    return read_usage(
        {
            "input_tokens": tokens("input", "inputUsage", "promptTokens"),
            "output_tokens": tokens("output", "outputUsage", "completionTokens"),
            "cost": cost,
        }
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
