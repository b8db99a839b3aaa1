"""The Agent Trajectory Interchange Format."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import normalise_messages, normalise_tools
from playbooks.traces.trace import Trace, Usage, add_usage, digest, read_time, read_usage


def recognises(record: dict[str, Any]) -> bool:
    return str(record.get("schema_version")).upper().startswith("ATIF")


def read_atif(record: dict[str, Any]) -> Trace:
    messages = normalise_messages([message for step in record["steps"] for message in _messages(step)])
    agent = record.get("agent")
    # Several trajectories can share one session.
    fallback = f"{pick(record, 'session_id') or 'atif'}-{digest(messages)}"
    times = sorted(filter(None, (read_time(step.get("timestamp")) for step in record["steps"])))
    usage = _usage(record)
    if len(times) > 1:
        usage.seconds = (times[-1] - times[0]).total_seconds()
    return Trace(
        messages,
        id=as_text(pick(record, "trajectory_id")) or fallback,
        tools=normalise_tools(pick(agent, "tool_definitions")),
        model=as_text(pick(agent, "model_name")),
        started_at=times[0] if times else None,
        usage=usage,
        agent_version=as_text(pick(agent, "version")),
    )


def _usage(record: dict[str, Any]) -> Usage:
    """The trajectory's own totals, and the sum of its steps for any that it lacks."""
    final = record.get("final_metrics")
    names = ("prompt_tokens", "completion_tokens", "cost_usd")
    stated = read_usage({name: pick(final, f"total_{name}") for name in names})
    summed = add_usage(read_usage(step.get("metrics")) for step in record["steps"])
    return replace(summed, **{name: value for name, value in vars(stated).items() if value is not None})


def _messages(step: dict[str, Any]) -> Iterator[dict[str, Any]]:
    calls = step.get("tool_calls") or []
    yield {
        "role": step.get("source"),
        "content": step.get("message"),
        "reasoning": step.get("reasoning_content"),
        "tool_calls": calls,
    }
    results = pick(step.get("observation"), "results") or []
    for position, result in enumerate(results):
        content = result.get("content")
        if content is None and result.get("subagent_trajectory_ref"):
            content = "[handed to a sub-agent]"
        if result.get("source_call_id") or position < len(calls):
            yield {"role": "tool", "tool_call_id": result.get("source_call_id"), "content": content}
        else:
            yield {"role": "system", "content": content}
