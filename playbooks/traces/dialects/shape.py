"""The shape that every dialect is read into: OpenAI's chat messages, with a few fields added."""

from typing import Literal, NotRequired, TypedDict

Role = Literal["system", "user", "assistant", "tool"]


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
