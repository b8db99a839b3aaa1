"""One shape for every conversation: OpenAI's chat messages, with errors and reasoning marked."""

import json
import re
from typing import Any

from playbooks.errors import Invalid
from playbooks.limits import clean
from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, block_text, paragraphs, pick, type_of
from playbooks.traces.dialects.shape import Message, Role, ToolCall
from playbooks.traces.unread import mark_gap, unread_part

__all__ = [
    "ROLES",
    "Message",
    "ToolCall",
    "convert_messages",
    "first_user_text",
    "join_turn",
    "looks_like_error",
    "normalise_messages",
    "normalise_tools",
]

ROLES: dict[str, Role] = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "agent"], "assistant"),
    **dict.fromkeys(["tool", "function"], "tool"),
}
UNKNOWN_TOOL = "unknown"

_ERROR_TEXT = re.compile(
    r"\s*(?:<tool_use_error>|traceback \(most recent|execution failed|an error occurred"
    r"|(?:error|exception|fatal|failed)\b(?![ _-](?:rate|count|log)s?\b)|[\w.]*(?:error|exception):)",
    re.IGNORECASE,
)


def normalise_messages(raw: Any, system: Any = None) -> list[Message]:
    """Messages from OpenAI (chat or Responses), Anthropic, Gemini, LangChain or tau2, in one shape."""
    messages = convert_messages(raw)
    prompt = as_text(clean(system))
    if prompt and not any(m["role"] == "system" and m["content"] == prompt for m in messages):
        messages.insert(0, {"role": "system", "content": prompt})
    _pair_results(messages)
    return messages


def convert_messages(raw: Any) -> list[Message]:
    """The same for part of a conversation, whose results cannot yet be paired with their calls."""
    if not isinstance(raw, list):
        raise Invalid("`messages` must be a list of messages.")
    messages: list[Message] = []
    joinable = False
    for number, item in enumerate(raw, 1):
        try:
            converted = _convert(clean(item))
        except Invalid as error:
            raise Invalid(f"Message {number}: {error}") from error
        for part in item.get("unread") or ():
            kept = unread_part(pick(part, "data") or part, as_text(pick(part, "kind")))
            converted[0].setdefault("unread", []).append(kept)
        for reason in item.get("gaps") or ():
            mark_gap(converted[0], as_text(clean(reason)))
        # The Responses API spreads one turn over several items: reasoning, text, then each call.
        is_fragment = not item.get("role") and type_of(item) not in ROLES
        for message in converted:
            last = messages[-1] if messages else None
            if last and last["role"] == message["role"] == "assistant" and (is_fragment or joinable):
                join_turn(last, message)
            else:
                messages.append(message)
        joinable = type_of(item) == "reasoning"
    return messages


def normalise_tools(raw: Any) -> list[dict[str, Any]]:
    if not raw:
        return []
    if not isinstance(raw, list):
        raise Invalid("`tools` must be a list of tool definitions or names.")
    tools: dict[str, dict[str, Any]] = {}
    for number, item in enumerate(clean(raw), 1):
        tool = {"name": item} if isinstance(item, str) else item
        if isinstance(tool, dict) and isinstance(tool.get("function"), dict):
            tool = tool["function"]
        # A provider's built-in tool has only a type.
        name = pick(tool, "name", "type")
        if not name or not isinstance(name, str) or name == "function":
            raise Invalid(f"Tool {number} has no name.")
        schema = unwrap_json(pick(tool, "parameters", "input_schema", "inputSchema"))
        tools[name] = {
            "name": name,
            "description": as_text(tool.get("description")),
            "parameters": schema if isinstance(schema, dict) else {},
        }
    return list(tools.values())


def looks_like_error(message: Message) -> bool:
    """Whether a tool's result reports a failure, by its flag or by how it opens."""
    if message.get("is_error"):
        return True
    if message["role"] != "tool":
        return False
    content = message["content"]
    if _ERROR_TEXT.match(content[:200]):
        return True
    body = unwrap_json(content) if len(content) < 10_000 else None
    return isinstance(body, dict) and bool(
        pick(body, "error", "errors", "isError", "is_error")
        or body.get("status") == "error"
        or body.get("success") is False
        or body.get("ok") is False
    )


def first_user_text(messages: list[Message]) -> str:
    return next((m["content"].strip() for m in messages if m["role"] == "user" and m["content"].strip()), "")


def join_turn(turn: Message, more: Message) -> None:
    """Add a later piece of an assistant's turn to its first piece."""
    turn["content"] = paragraphs([turn["content"], more["content"]])
    if "reasoning" in more:
        turn["reasoning"] = paragraphs([turn.get("reasoning", ""), more["reasoning"]])
    if "tool_calls" in more:
        turn.setdefault("tool_calls", []).extend(more["tool_calls"])
    if "unread" in more:
        turn.setdefault("unread", []).extend(more["unread"])
    for reason in more.get("gaps", ()):
        mark_gap(turn, reason)


def _convert(item: Any) -> list[Message]:
    if not isinstance(item, dict):
        raise Invalid("expected an object with `role` and `content`.")
    label = type_of(item)
    named = item.get("role") or (label if label in ROLES else None)
    if named is None:
        if label.endswith("_output") or label == "mcp_approval_response":
            return [_result(item)]
        if label.endswith("_call") or label in ("reasoning", "mcp_list_tools", "mcp_approval_request"):
            return _from_blocks("assistant", [item])
        raise Invalid("it has no `role`.")
    role = ROLES.get(str(named).strip().lower())
    if role is None:
        raise Invalid(f"the role {str(named)[:40]!r} is not system, user, assistant or tool.")
    content = pick(item, "content", "parts", "refusal", "text")
    if role == "tool" and not (isinstance(content, list) and any(map(_is_result, content))):
        return [_result(item)]
    blocks = content if isinstance(content, list) else [content]
    messages = _from_blocks(role, blocks) or [{"role": role, "content": ""}]
    if role != "tool":
        _add_fields(messages, role, item)
    return messages


def _add_fields(messages: list[Message], role: Role, item: dict[str, Any]) -> None:
    """What OpenAI's shape keeps beside the content."""
    message = next((m for m in reversed(messages) if m["role"] == role), None)
    if message is None:
        return
    calls = unwrap_json(item.get("tool_calls")) or (
        [item["function_call"]] if item.get("function_call") else []
    )
    if not isinstance(calls, list):
        raise Invalid("`tool_calls` must be a list.")
    # LangChain repeats in `tool_calls` what Anthropic's blocks already said.
    if calls and "tool_calls" not in message:
        message["tool_calls"] = [_call(call) for call in calls]
    if reasoning := as_text(pick(item, "reasoning", "reasoning_content")):
        message["reasoning"] = reasoning
    if name := pick(item, "name"):
        message["name"] = str(name)
    if item.get("is_error"):
        message["is_error"] = True


def _is_result(block: Any) -> bool:
    return isinstance(block, dict) and (
        type_of(block).endswith(("tool_result", "tool_call_response"))
        or bool(pick(block, "function_response", "functionResponse"))
    )


def _from_blocks(role: Role, blocks: list[Any]) -> list[Message]:
    messages: list[Message] = []
    for block in blocks:
        if _is_result(block):
            messages.append(_result(pick(block, "function_response", "functionResponse") or block))
            continue
        piece = _piece("user" if role == "tool" else role, block)
        if messages and messages[-1]["role"] == piece["role"]:
            join_turn(messages[-1], piece)
        else:
            messages.append(piece)
        # A tool that the provider ran carries its own result.
        if "tool_calls" in piece and (output := pick(block, "output", "results", "error")):
            messages.append(_result({**block, "output": output}))
    return messages


def _piece(role: Role, block: Any) -> Message:
    piece: Message = {"role": role, "content": ""}
    label = type_of(block) if isinstance(block, dict) else ""
    if call := pick(block, "function_call", "functionCall"):
        piece["tool_calls"] = [_call(call)]
    elif label.endswith(("tool_use", "_call")):
        piece["tool_calls"] = [_call(block)]
    elif label in ("thinking", "reasoning", "redacted_thinking") or pick(block, "thought"):
        if thought := as_text(pick(block, "thinking", "text", "content") or pick(block, "summary") or None):
            piece["reasoning"] = thought
    elif label != "mcp_list_tools":
        piece["content"] = block_text(block)
    return piece


def _call(raw: Any) -> ToolCall:
    raw = unwrap_json(raw)
    if not isinstance(raw, dict):
        raise Invalid("a tool call must be an object.")
    inner = pick(raw, "function", "custom")
    inner = inner if isinstance(inner, dict) else raw
    built_in = type_of(raw).removesuffix("_call") if type_of(raw).endswith("_call") else ""
    name = pick(inner, "name", "function_name", "toolName") or built_in
    if name in ("", "function", "tool"):
        raise Invalid("a tool call has no name.")
    arguments = next((inner[key] for key in ("arguments", "input", "args", "action") if key in inner), None)
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    return {"id": _call_id(raw), "type": "function", "function": {"name": str(name), "arguments": arguments}}


def _call_id(raw: dict[str, Any]) -> str:
    found = pick(raw, "tool_call_id", "tool_use_id", "call_id", "toolCallId", "id")
    return "" if found is None else str(found)


def _result(raw: Any) -> Message:
    if not isinstance(raw, dict):
        raise Invalid("a tool result must be an object.")
    content = pick(raw, "content", "output", "response", "result", "parts")
    if pick(unwrap_json(content) if "response" in raw else None, "type") == "function_result":
        content = unwrap_json(content).get("result")
    if content is None and isinstance(raw.get("error"), str | dict):
        content = raw["error"]
    message: Message = {"role": "tool", "content": as_text(content), "tool_call_id": _call_id(raw)}
    if name := pick(raw, "name", "toolName"):
        message["name"] = str(name)
    if raw.get("is_error") or raw.get("error") or raw.get("status") == "error":
        message["is_error"] = True
    return message


def _pair_results(messages: list[Message]) -> None:
    """Give each call an id and each result its call's id and name. Real ids repeat, so order decides."""
    waiting: list[ToolCall] = []
    made = 0
    for message in messages:
        if calls := message.get("tool_calls"):
            for call in calls:
                made += 1
                call["id"] = call["id"] or f"call_{made}"
            # Latest turn first, so that a call which never got its result cannot claim a later one.
            waiting = calls + waiting[:100]
        elif message["role"] == "tool":
            if answered := _take_call(waiting, message):
                message["tool_call_id"] = answered["id"]
                message.setdefault("name", answered["function"]["name"])
            message.setdefault("name", UNKNOWN_TOOL)


def _take_call(waiting: list[ToolCall], result: Message) -> ToolCall | None:
    for position, call in enumerate(waiting):
        if result["tool_call_id"]:
            fits = call["id"] == result["tool_call_id"]
        else:
            fits = result.get("name") in (None, call["function"]["name"])
        if fits:
            return waiting.pop(position)
    return None
