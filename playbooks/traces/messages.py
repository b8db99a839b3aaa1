"""Conversations and tool definitions in one shape, whichever dialect they came in."""

import re
from collections.abc import Iterator
from typing import Any

from playbooks.errors import Invalid
from playbooks.limits import clean
from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_list, as_text, pick
from playbooks.traces.dialects import reading, responses
from playbooks.traces.dialects.reading import is_message
from playbooks.traces.shape import ROLES, Message, ToolCall, join_turn, text_message
from playbooks.traces.unread import unread_message

__all__ = [
    "ROLES",
    "Message",
    "ToolCall",
    "convert_messages",
    "first_user_text",
    "is_message",
    "join_turn",
    "looks_like_error",
    "normalise_messages",
    "normalise_tools",
    "read_system",
]

UNKNOWN_TOOL = "unknown"

_SCHEMA_NAMES = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parameters_json_schema",
    "parametersJsonSchema",
)
_ERROR_TEXT = re.compile(
    r"\s*(?:<tool_use_error>|traceback \(most recent|execution failed|an error occurred"
    r"|(?:error|exception|fatal|failed)\b(?![ _-](?:rate|count|log)s?\b)|[\w.]*(?:error|exception):)",
    re.IGNORECASE,
)


def normalise_messages(raw: Any, system: Any = None) -> list[Message]:
    """A whole conversation in OpenAI's chat shape, each result paired with its call."""
    messages = convert_messages(raw)
    if prompt := read_system(system):
        known = (m["role"] == "system" and m["content"] == prompt["content"] for m in messages)
        if "unread" in prompt or not any(known):
            messages.insert(0, prompt)
    _pair_results(messages)
    return messages


def convert_messages(raw: Any, *, lenient: bool = False) -> list[Message]:
    """The same for part of a conversation, whose results cannot yet be paired with their calls.

    A sender who can mend a malformed message is told of it. A recording cannot be mended, so its reader
    asks to be `lenient`, and the message is kept as an unread part.
    """
    if not isinstance(raw, list):
        raise Invalid("`messages` must be a list of messages.")
    reader = _Reader()
    has_messages = any(map(is_message, raw))
    for number, item in enumerate(raw, 1):
        try:
            reader.add(clean(item))
        except Invalid as error:
            # Providers add new types of item all the time, and the sender cannot mend that either.
            is_new_type = has_messages and pick(item, "type") and not is_message(item)
            if not (lenient or is_new_type):
                raise Invalid(f"Message {number}: {error}") from error
            reader.messages.append(unread_message(item))
    return reader.messages


def read_system(system: Any) -> Message | None:
    """A system prompt that was given apart from the messages, as a text or as any dialect's parts."""
    if not system:
        return None
    pieces = convert_messages([{"role": "system", "content": pick(system, "parts") or system}])
    prompt = text_message("system", "")
    for piece in pieces:
        join_turn(prompt, piece)
    return prompt if prompt["content"] or "unread" in prompt else None


def normalise_tools(raw: Any) -> list[dict[str, Any]]:
    if not raw:
        return []
    if not isinstance(raw, list):
        raise Invalid("`tools` must be a list of tool definitions or names.")
    tools: dict[str, dict[str, Any]] = {}
    for number, tool in _definitions(clean(raw)):
        # A provider's built-in tool has only a type.
        name = pick(tool, "name", "type")
        if not name or not isinstance(name, str) or name == "function":
            raise Invalid(f"Tool {number} has no name.")
        schema = unwrap_json(pick(tool, *_SCHEMA_NAMES))
        if isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock's wrapper.
            schema = unwrap_json(schema["json"])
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


class _Reader:
    """What reading one message needs to know of those before it."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.called: set[str] = set()
        self.instructions = ""
        self.after_reasoning = False

    def add(self, item: Any) -> None:
        fields = reading.unwrap(item)
        if fields is None:
            is_object = isinstance(item, dict)
            raise Invalid(
                "it has no `role`." if is_object else "expected an object with `role` and `content`."
            )
        # The Responses API spreads one turn over several items: reasoning, text, then each call.
        is_fragment = isinstance(item, dict) and responses.is_item(item)
        # pydantic-ai repeats the instructions in every request.
        instructions = as_text(fields.pop("instructions", None))
        if instructions and instructions != self.instructions:
            self.instructions = instructions
            self.messages.append(text_message("system", instructions))
        for message in reading.read_message(fields, self.called):
            self._append(message, is_fragment or self.after_reasoning)
        self.after_reasoning = pick(item, "type") == "reasoning"

    def _append(self, message: Message, continues: bool) -> None:
        self.called.update(call["function"]["name"] for call in message.get("tool_calls", ()))
        if continues and self.messages and self.messages[-1]["role"] == message["role"] == "assistant":
            join_turn(self.messages[-1], message)
        else:
            self.messages.append(message)


def _definitions(raw: list[Any]) -> Iterator[tuple[int, Any]]:
    """Each tool with its place in the list, out of the wrappers of OpenAI, Bedrock and Gemini."""
    for number, item in enumerate(raw, 1):
        inner = pick(item, "function", "toolSpec", "function_declarations", "functionDeclarations")
        if isinstance(inner, dict | list):
            yield from ((number, tool) for tool in as_list(inner))
        elif not pick(item, "cachePoint"):
            yield number, {"name": item} if isinstance(item, str) else item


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
