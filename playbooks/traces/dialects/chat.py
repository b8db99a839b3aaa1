"""OpenAI's chat messages, and the variations on them that tau2, gateways and tracers write."""

from typing import Any

from playbooks.errors import Invalid
from playbooks.text.files import unwrap_json
from playbooks.traces.content import MEDIA_FIELD, as_text, lift, media_text, paragraphs, pick, take, type_of
from playbooks.traces.shape import (
    Fields,
    Message,
    Role,
    ToolCall,
    call_message,
    result_message,
    text_message,
)

CALL_IDS = ("tool_call_id", "tool_use_id", "call_id", "callId", "toolCallId", "id")
_NO_ARGUMENTS = ("", "{}")


def read_part(part: Fields, role: Role) -> list[Message] | None:
    """Text and media, which nearly every dialect writes in the same way."""
    if placeholder := media_text(part):
        for field in [field for field in part if MEDIA_FIELD.fullmatch(field)]:
            del part[field]
        return [text_message(role, placeholder)]
    label = type_of(part)
    if label in ("text", "input_text", "output_text", "refusal") or isinstance(part.get("text"), str):
        text = take(part, "text", "content", "refusal")
        # The Assistants API wraps the text once more.
        return [text_message(role, pick(text, "value") or text)]
    return None


def read_call(call: Fields) -> Message:
    call_id = take(call, *CALL_IDS)
    lift(call, "function", "custom")
    # A provider's built-in tool has only a type, such as `web_search_call`.
    kind, _, suffix = type_of(call).rpartition("_")
    built_in = kind if suffix == "call" and kind not in ("function", "tool") else ""
    name = take(call, "name", "function_name", "toolName") or built_in
    given = next((field for field in ("arguments", "input", "args", "action") if field in call), "")
    return call_message(call_id, name, call.pop(given, None))


def read_result(result: Fields) -> Message:
    content = take(result, "content", "output", "response", "result", "parts")
    error = result.get("error")
    if content is None and isinstance(error, str | dict):
        content = result.pop("error")
    failed = error or pick(result, "is_error", "isError") or result.get("status") in ("error", "failed")
    return result_message(
        take(result, *CALL_IDS), take(result, "name", "toolName", "tool_name"), content, failed
    )


def add_fields(message: Message, item: Fields) -> list[Fields]:
    """Add what a chat message keeps beside its content. Returns what is left of each call."""
    listed = unwrap_json(take(item, "tool_calls", "toolCalls"))
    if not listed and item.get("function_call"):
        listed = [item.pop("function_call")]
    if listed and not isinstance(listed, list):
        raise Invalid("`tool_calls` must be a list.")
    calls = [_as_fields(call) for call in listed or []]
    if calls:
        _add_calls(message, [read_call(call)["tool_calls"][0] for call in calls])
    if reasoning := as_text(take(item, "reasoning", "reasoning_content", "thinking", "tool_plan")):
        known = message.get("reasoning", "")
        message["reasoning"] = known if reasoning in known else paragraphs([known, reasoning])
        item.pop("reasoning_details", None)  # OpenRouter's second copy of it.
    if name := take(item, "name"):
        message["name"] = str(name)
    if item.get("is_error"):
        message["is_error"] = True
    return calls


def side_parts(item: Fields) -> list[Any]:
    """Content that a chat message carries in fields of its own."""
    parts: list[Any] = []
    if isinstance(item.get("refusal"), str):
        parts.append(item.pop("refusal"))
    if isinstance(item.get("audio"), dict):
        parts.append({**item.pop("audio"), "type": "audio"})
    if isinstance(item.get("images"), list):
        parts += [{"type": "image"} for _ in item.pop("images")]
    return parts


def _as_fields(call: Any) -> Fields:
    call = unwrap_json(call)
    if not isinstance(call, dict):
        raise Invalid("a tool call must be an object.")
    return dict(call)


def _add_calls(message: Message, calls: list[ToolCall]) -> None:
    """LangChain repeats in `tool_calls` what the provider's parts already said."""
    unmatched = list(message.setdefault("tool_calls", []))
    for call in calls:
        twin = next((known for known in unmatched if _is_same(known, call)), None)
        if twin is None:
            message["tool_calls"].append(call)
            continue
        unmatched.remove(twin)
        twin["id"] = twin["id"] or call["id"]
        # A part that was streamed has its arguments only here.
        if twin["function"]["arguments"] in _NO_ARGUMENTS:
            twin["function"]["arguments"] = call["function"]["arguments"]


def _is_same(first: ToolCall, second: ToolCall) -> bool:
    if first["id"] and second["id"] and first["id"] != second["id"]:
        return False
    said, again = first["function"], second["function"]
    is_alike = unwrap_json(said["arguments"]) == unwrap_json(again["arguments"])
    return said["name"] == again["name"] and (is_alike or said["arguments"] in _NO_ARGUMENTS)
