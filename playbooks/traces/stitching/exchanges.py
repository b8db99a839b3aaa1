"""The request and reply of one model call, in whatever shape a tracer recorded them."""

from dataclasses import dataclass, field
from typing import Any

from playbooks.errors import Invalid
from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, pick
from playbooks.traces.dialects.reading import is_part, is_result
from playbooks.traces.messages import Message, convert_messages, is_message, normalise_tools, read_system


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
        or pick(config, "system_instruction", "systemInstruction")
        or pick(reply, "instructions")
    )
    raw = _request_messages(request)
    # Langfuse's LangChain handler lists the tool definitions among the messages.
    defined = [item["content"] for item in raw if _is_definition(item)]
    holders = (request, config, pick(request, "toolConfig"), reply)
    listed = next(filter(None, (pick(holder, "tools") for holder in holders)), defined)
    asked = _convert([item for item in raw if not _is_definition(item)], "user")
    if system and not any(message["role"] == "system" and message["content"] for message in asked):
        prompt = read_system(unwrap_json(system))
        asked = [prompt, *asked] if prompt else asked
    opaque = isinstance(request, dict) and raw == [request] and not is_message(request)
    return Exchange(asked, _convert(_reply_messages(reply), "assistant"), read_tools(listed), opaque)


def read_tools(listed: Any) -> list[dict[str, Any]]:
    listed, tools = unwrap_json(listed), []
    for entry in listed if isinstance(listed, list) else []:
        try:
            tools += normalise_tools([unwrap_json(entry)])
        except Invalid:
            # A definition that the tracer cut short is no reason to lose the run.
            continue
    return tools


def _request_messages(request: Any) -> list[Any]:
    if isinstance(request, dict) and not is_message(request):
        names = ("messages", "contents", "new_message", "input", "prompt", "prompts", "question", "query")
        if any(name in request for name in names):
            return _request_messages(unwrap_json(pick(request, *names)))
    if isinstance(request, list):
        # LangChain records a batch of conversations.
        is_batch = request and isinstance(request[0], list) and not is_message(request[0])
        return request[0] if is_batch else request
    return [request] if request else []


def _reply_messages(reply: Any) -> list[Any]:
    if isinstance(reply, dict) and not is_message(reply):
        alternatives = pick(reply, "choices", "candidates", "generations")
        if alternatives and isinstance(alternatives, list):
            return _reply_messages(alternatives[0])
        if "tool_calls" in reply or "toolCalls" in reply:
            return [{**reply, "role": "assistant"}]
        if inner := pick(reply, "message", "messages", "output", "content", "text", "completion"):
            return _reply_messages(inner)
    if isinstance(reply, list) and reply:
        return _reply_messages(reply[0]) if pick(reply[0], "message") else reply
    return [] if reply in (None, "", [], {}) else [reply]


def _is_definition(item: Any) -> bool:
    is_unanswered = pick(item, "role") == "tool" and not pick(item, "tool_call_id")
    return is_unanswered and bool(pick(item.get("content"), "function", "input_schema"))


def _convert(items: list[Any], role: str) -> list[Message]:
    """Tracers record any value as an input or an output: messages, the parts of one, or plain data."""
    if any(map(_has_speaker, items)):
        return convert_messages([_spoken(item, role) for item in items], lenient=True)
    # Without a type, a record that has a `text` among its fields is more likely the program's own data.
    parts = [
        item for item in items if is_part(item) and (len(item) == 1 or "type" in item or "text" not in item)
    ]
    if parts and not all(map(is_message, items)):
        return convert_messages([{"role": role, "content": items}])
    return convert_messages(
        [item if is_message(item) else {"role": role, "content": as_text(item)} for item in items],
        lenient=True,
    )


def _has_speaker(item: Any) -> bool:
    """A Responses item is both a message and a part, so it does not tell which the list holds."""
    return is_message(item) and not is_part(item)


def _spoken(item: Any, role: str) -> Any:
    if isinstance(item, str):
        return {"role": role, "content": item}
    # Some tracers write a list of parts as a JSON string, and a result in it would pass for the user's words.
    content = pick(item, "content")
    if isinstance(content, str) and pick(item, "role") == "user" and content.startswith("[{"):
        parts = unwrap_json(content)
        if isinstance(parts, list) and any(map(is_result, parts)):
            return {**item, "content": parts}
    return item
