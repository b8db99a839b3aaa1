"""The shape that every dialect is read into: OpenAI's chat messages, with a few fields added."""

import json
from typing import Any, Literal, NotRequired, TypedDict

from playbooks.errors import Invalid
from playbooks.traces.content import as_text, paragraphs

Role = Literal["system", "user", "assistant", "tool"]
# A message or a part as it came. A reader is given a copy, and removes the fields that it understood.
Fields = dict[str, Any]

ROLES: dict[str, Role] = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "agent"], "assistant"),
    **dict.fromkeys(["tool", "function"], "tool"),
}


class Function(TypedDict):
    name: str
    arguments: str


class ToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: Function


class Unread(TypedDict):
    """A part that no reader understood. It stays apart from `content`, because its speaker is unknown."""

    kind: str  # What the part calls itself, or else the names of its fields.
    data: str


class Message(TypedDict):
    role: Role
    content: str
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    name: NotRequired[str]
    is_error: NotRequired[bool]
    reasoning: NotRequired[str]
    unread: NotRequired[list[Unread]]
    gaps: NotRequired[list[str]]  # A sentence for each thing that is known to be missing here.


def text_message(role: Role, text: Any) -> Message:
    return {"role": role, "content": as_text(text)}


def reasoning_message(text: Any) -> Message:
    """Reasoning that was encrypted or withheld has no text, and leaves an empty message."""
    message = text_message("assistant", "")
    if text:
        message["reasoning"] = as_text(text)
    return message


def call_message(call_id: Any, name: Any, arguments: Any) -> Message:
    if not name:
        raise Invalid("a tool call has no name.")
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    function: Function = {"name": str(name), "arguments": arguments}
    call: ToolCall = {"id": as_text(call_id), "type": "function", "function": function}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def result_message(call_id: Any, name: Any, content: Any, failed: Any = False) -> Message:
    message: Message = {"role": "tool", "content": as_text(content), "tool_call_id": as_text(call_id)}
    if name:
        message["name"] = str(name)
    if failed:
        message["is_error"] = True
    return message


def join_turn(turn: Message, more: Message) -> None:
    """Add a later piece of a turn to its first piece."""
    turn["content"] = paragraphs([turn["content"], more["content"]])
    if "reasoning" in more:
        turn["reasoning"] = paragraphs([turn.get("reasoning", ""), more["reasoning"]])
    if "tool_calls" in more:
        turn.setdefault("tool_calls", []).extend(more["tool_calls"])
    if "unread" in more:
        turn.setdefault("unread", []).extend(more["unread"])
    if "gaps" in more:
        turn["gaps"] = list(dict.fromkeys([*turn.get("gaps", ()), *more["gaps"]]))
