"""Claude, through the `anthropic` SDK."""

from typing import Any

import anthropic

from agents.llm.adapters import clients
from agents.llm.adapters.exchange import exchange
from agents.llm.choice import Model
from agents.llm.shapes import Reply, Request, Stop, ToolCall, Turn, Usage

CACHE = {"type": "ephemeral"}
STOPS: dict[str, Stop] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "tool_use": "tools",
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "overflow",
    "refusal": "refused",
}


def send(model: Model, request: Request) -> Reply:
    def create() -> Any:
        return clients.for_model(model).messages.with_raw_response.create(
            **parameters(model, request), extra_headers={"X-Filmroom-Role": request.role}
        )

    try:
        return read_reply(exchange(anthropic, model, create))
    except Exception as error:
        if lacking := clients.credentials_failure(model, error):
            raise lacking from error
        raise


def read_reply(message: Any) -> Reply:
    try:
        return _reply(message)
    except (ValueError, LookupError, TypeError, AttributeError):
        return Reply("", "garbled", detail="the server's answer is not a message")


def parameters(model: Model, request: Request) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model.name,
        "max_tokens": request.max_tokens,
        "messages": _messages(request.turns),
    }
    if request.system:
        # A request may hold four breakpoints; the last is kept for a growing conversation.
        body["system"] = [
            {"type": "text", "text": text} | ({"cache_control": CACHE} if position < 3 else {})
            for position, text in enumerate(request.system)
        ]
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        # Only with tools is the history likely to be read again, which repays the dearer cache write.
        if model.provider == "anthropic":
            body["cache_control"] = CACHE
        else:  # Bedrock and Vertex have rejected it at the top level.
            blocks = body["messages"][-1]["content"]
            blocks[-1] = blocks[-1] | {"cache_control": CACHE}
    effort = model.properties.effort
    output: dict[str, Any] = {} if effort == "default" else {"effort": effort}
    if request.schema:
        output["format"] = {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
    if output:
        body["output_config"] = output
    return body


def _messages(turns: tuple[Turn, ...]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for turn in turns:
        said = turn.text if turn.text.strip() else "(empty)"  # Claude rejects a blank text or error.
        blocks: list[dict[str, Any]] = turn.native or [{"type": "text", "text": said}]
        if turn.tool_calls:
            blocks = blocks if turn.text.strip() else []
            blocks += [
                {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
                for call in turn.tool_calls
            ]
        if turn.role == "tool":
            content = said if turn.is_error else turn.text
            result = {"tool_use_id": turn.call_id, "content": content, "is_error": turn.is_error}
            blocks = [{"type": "tool_result", **result}]
        role = "assistant" if turn.role == "assistant" else "user"
        # The results of parallel calls must come back in one message.
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": list(blocks)})
    return messages


def _reply(message: dict[str, Any]) -> Reply:
    blocks, used = message["content"], message.get("usage") or {}
    read, written = used.get("cache_read_input_tokens") or 0, used.get("cache_creation_input_tokens") or 0
    stop = STOPS.get(message["stop_reason"], "garbled")
    detail = (message.get("stop_details") or {}).get("category") or ""
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        stop=stop,
        usage=Usage(
            (used.get("input_tokens") or 0) + read + written, used.get("output_tokens") or 0, read, written
        ),
        tool_calls=[ToolCall(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"],
        native=blocks,
        detail=f"it stopped with {message['stop_reason']}" if stop == "garbled" else detail,
    )
