"""Plays recorded conversations to the real OpenTelemetry SDK, as an instrumented agent would."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opentelemetry.sdk.trace import SpanLimits
from opentelemetry.trace import Tracer

from playbooks.traces import Trace, read_traces
from playbooks.traces.messages import Message

Attributes = dict[str, Any]
LIMITS = SpanLimits(max_span_attributes=10_000)  # As the connect page says.


def read_conversations(data: Path) -> list[list[Message]]:
    """Each up to the agent's last reply, since no model call holds what the user said after it."""
    with (data / "traces" / "tau-bench_gpt-4o-airline.json.gz").open("rb") as file:
        found = [trace.messages for trace in read_traces(file) if isinstance(trace, Trace)]
    return [messages[:-1] if messages[-1]["role"] == "user" else messages for messages in found]


def genai(history: list[Message], reply: Message) -> Attributes:
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps([*map(_with_parts, history)]),
        "gen_ai.output.messages": json.dumps([_with_parts(reply)]),
    }


def openinference(history: list[Message], reply: Message) -> Attributes:
    return {
        **_flat("llm.input_messages", [{"message": message} for message in history]),
        **_flat("llm.output_messages", [{"message": reply}]),
        "input.value": json.dumps({"messages": history}),
        "output.value": json.dumps({"choices": [{"message": reply}]}),
        "openinference.span.kind": "LLM",
    }


CONVENTIONS = {"GenAI": genai, "OpenInference": openinference}


def turns_of(messages: list[Message], convention: str) -> Iterator[list[Attributes]]:
    """For each of the user's turns, the attributes of its model calls and tool calls."""
    turn: list[Attributes] = []
    for at, message in enumerate(messages):
        if message["role"] == "user" and turn:
            yield turn
            turn = []
        elif message["role"] == "assistant":
            turn.append(CONVENTIONS[convention](messages[:at], message))
        elif message["role"] == "tool":
            told = {
                "name": message["name"],
                "call.id": message["tool_call_id"],
                "call.result": message["content"],
            }
            turn.append({"gen_ai.operation.name": "execute_tool", **_flat("gen_ai.tool", told)})
    yield turn


def play(tracer: Tracer, spans: list[Attributes], conversation: str = "") -> None:
    """One trace."""
    with tracer.start_as_current_span("agent", attributes={"gen_ai.conversation.id": conversation}):
        for attributes in spans:
            tracer.start_span("step", attributes=attributes).end()


def _with_parts(message: Message) -> dict[str, Any]:
    if message["role"] == "tool":
        parts = [
            {"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}
        ]
    else:
        parts = [{"type": "text", "content": message["content"]}] if message["content"] else []
        parts += [
            {"type": "tool_call", "id": call["id"], **call["function"]}
            for call in message.get("tool_calls", [])
        ]
    return {"role": message["role"], "parts": parts}


def _flat(prefix: str, value: Any) -> Attributes:
    if not isinstance(value, dict | list):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in _flat(f"{prefix}.{key}", item).items()}
