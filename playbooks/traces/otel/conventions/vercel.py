"""The Vercel AI SDK up to version 6, and the legacy integration of later ones."""

from functools import partial
from typing import Any

from playbooks.traces.content import pick
from playbooks.traces.otel.conventions.reading import Reading
from playbooks.traces.stitching.damage import CUT, Cut, recover

PREFIXES = ("ai.",)
_ABOUT = "ai.telemetry.metadata."


def read(attributes: dict[str, Any]) -> Reading:
    get = partial(pick, attributes)
    operation = str(get("ai.operationId") or "")
    is_model = operation.endswith((".doGenerate", ".doStream")) or "ai.prompt.messages" in attributes
    is_tool = "ai.toolCall.name" in attributes
    return Reading(
        kind="chat" if is_model else "tool" if is_tool else operation,
        request=get("ai.prompt.messages"),
        reply=_reply(attributes) if is_model else None,
        tools=get("ai.prompt.tools"),
        model=get("ai.response.model", "ai.model.id") if is_model else None,
        input_tokens=get("ai.usage.inputTokens", "ai.usage.promptTokens"),
        output_tokens=get("ai.usage.outputTokens", "ai.usage.completionTokens"),
        tool_name=get("ai.toolCall.name"),
        call_id=get("ai.toolCall.id"),
        arguments=get("ai.toolCall.args", "ai.toolCall.input"),
        result=get("ai.toolCall.result", "ai.toolCall.output"),
        input=get("ai.prompt"),
        output=get("ai.response.text", "ai.response.object", "ai.result.text"),
        conversation=get(*(f"{_ABOUT}{name}Id" for name in ("conversation", "session", "thread", "chat"))),
        user=get(f"{_ABOUT}userId"),
        tags=get(f"{_ABOUT}tags"),
    )


def _reply(attributes: dict[str, Any]) -> list[Any]:
    get = partial(pick, attributes)
    text = get("ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")
    listed, is_cut = recover(get("ai.response.toolCalls", "ai.result.toolCalls"))
    calls = [
        {"id": call.get("toolCallId"), "name": call["toolName"], "arguments": pick(call, "input", "args")}
        for call in listed or []
    ]
    reply = {
        "role": "assistant",
        "content": text,
        "reasoning": get("ai.response.reasoning"),
        "tool_calls": calls,
    }
    if is_cut or isinstance(text, Cut):
        reply["gaps"] = [CUT]
    return [reply] if text or calls or is_cut else []
