"""The request and reply of one model call, in whatever shape a tracer recorded them."""

from dataclasses import dataclass, field
from typing import Any

from playbooks.errors import Invalid
from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import ROLES, Message, convert_messages, normalise_tools


@dataclass
class Exchange:
    asked: list[Message] = field(default_factory=list)
    answered: list[Message] = field(default_factory=list)
    tools: list[dict[str, Any]] = field(default_factory=list)
    # The request was an object in no known shape, so `asked` holds it as JSON.
    opaque: bool = False


def read_exchange(request: Any, reply: Any) -> Exchange:
    request, reply = unwrap_json(request), unwrap_json(reply)
    config = pick(request, "config")
    system = (
        pick(request, "system", "instructions", "system_instruction", "systemInstruction")
        or pick(config, "system_instruction")
        or pick(reply, "instructions")
    )
    raw = _request_messages(request)
    # Langfuse's LangChain handler lists the tool definitions among the messages.
    defined = [item["content"] for item in raw if _is_definition(item)]
    listed = pick(request, "tools") or pick(config, "tools") or pick(reply, "tools") or defined
    asked = _convert([item for item in raw if not _is_definition(item)], "user")
    if system and not any(message["role"] == "system" for message in asked):
        system = unwrap_json(system)
        asked = _convert([{"role": "system", "content": pick(system, "parts") or system}], "system") + asked
    opaque = isinstance(request, dict) and raw == [request] and not _is_message(request)
    return Exchange(asked, _convert(_reply_messages(reply), "assistant"), _tools(unwrap_json(listed)), opaque)


def _request_messages(request: Any) -> list[Any]:
    if isinstance(request, dict) and not _is_message(request):
        names = ("messages", "contents", "new_message", "input", "prompt", "prompts", "question", "query")
        if any(name in request for name in names):
            return _request_messages(unwrap_json(pick(request, *names)))
    if isinstance(request, list):
        # LangChain records a batch of conversations.
        return request[0] if request and isinstance(request[0], list) else request
    return [request] if request else []


def _reply_messages(reply: Any) -> list[Any]:
    if isinstance(reply, dict) and not _is_message(reply):
        alternatives = pick(reply, "choices", "candidates", "generations")
        if alternatives and isinstance(alternatives, list):
            return _reply_messages(alternatives[0])
        if "tool_calls" in reply:
            return [{"role": "assistant", **reply}]
        if inner := pick(reply, "message", "messages", "output", "content", "text", "completion"):
            return _reply_messages(inner)
    if isinstance(reply, list) and reply:
        if pick(reply[0], "message"):
            return _reply_messages(reply[0])
        are_blocks = all(pick(item, "type") in ("text", "tool_use", "thinking") for item in reply)
        return [{"role": "assistant", "content": reply}] if are_blocks else reply
    return [] if reply in (None, "", [], {}) else [reply]


def _is_message(item: Any) -> bool:
    return bool(pick(item, "role", "lc")) or str(pick(item, "type")) in ROLES


def _is_definition(item: Any) -> bool:
    is_unanswered = pick(item, "role") == "tool" and not pick(item, "tool_call_id")
    return is_unanswered and bool(pick(item.get("content"), "function", "input_schema"))


def _convert(items: list[Any], role: str) -> list[Message]:
    """What is not a message is kept as the text of one: tracers record any value as an input."""
    plain = [_plain(item) for item in items]
    try:
        return convert_messages(plain)
    except Invalid:
        return [message for item in plain for message in _convert_alone(item, role)]


def _convert_alone(item: Any, role: str) -> list[Message]:
    try:
        return convert_messages([item])
    except Invalid:
        return convert_messages([{"role": role, "content": as_text(item)}])


def _plain(item: Any) -> Any:
    """A message out of LangChain's wrappers."""
    if pick(item, "lc") and isinstance(item.get("kwargs"), dict):
        kind = str((item.get("id") or [""])[-1]).removesuffix("Chunk").removesuffix("Message")
        item = {**item["kwargs"], "type": kind.lower()}
    if calls := pick(pick(item, "additional_kwargs"), "tool_calls"):
        item = {**item, "tool_calls": calls}
    return item


def _tools(listed: Any) -> list[dict[str, Any]]:
    tools = []
    for entry in listed if isinstance(listed, list) else []:
        try:
            tools += normalise_tools(pick(entry, "function_declarations") or [unwrap_json(entry)])
        except Invalid:
            # A definition that the tracer cut short is no reason to lose the run.
            continue
    return tools
