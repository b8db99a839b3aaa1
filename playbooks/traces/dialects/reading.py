"""Offering each message and part to the dialects in turn, and keeping what none of them understood."""

from collections.abc import Callable
from typing import Any

from playbooks.errors import Invalid
from playbooks.traces.content import as_list, as_text, pick, take, type_of, without_nulls
from playbooks.traces.dialects import (
    anthropic,
    bedrock,
    chat,
    gemini,
    genai,
    langchain,
    pydantic_ai,
    responses,
    vercel,
)
from playbooks.traces.shape import ROLES, Fields, Message, Role, join_turn, text_message
from playbooks.traces.unread import keep_leftovers, keep_marks, unread_message

# In both lists the more particular shapes come first.
UNWRAPPERS: list[Callable[[Fields], Fields | None]] = [
    pydantic_ai.unwrap,
    langchain.unwrap,
    responses.unwrap,
    gemini.unwrap,
    vercel.unwrap,
]
PART_READERS: list[Callable[[Fields, Role], list[Message] | None]] = [
    pydantic_ai.read_part,
    vercel.read_part,
    genai.read_part,
    anthropic.read_part,
    responses.read_part,
    bedrock.read_part,
    gemini.read_part,
    chat.read_part,
]
_RESULT_TYPES = ("tool_result", "tool_error", "tool_call_response", "tool_approval_response")
_RESULT_FIELDS = ("function_response", "functionResponse", "toolResult")


def unwrap(item: Any) -> Fields | None:
    """A copy of an item as a chat message. None if it is no message in any dialect."""
    item = langchain.from_pair(item)
    if not isinstance(item, dict):
        return None
    for unwrapper in UNWRAPPERS:
        if (found := unwrapper(item)) is not None:
            return found
    return dict(item) if item.get("role") else None


def is_message(item: Any) -> bool:
    return bool(pick(item, "role")) or unwrap(item) is not None


def is_part(value: Any) -> bool:
    """Whether some dialect knows this as a part, and it has no role to make it a message."""
    return isinstance(value, dict) and not value.get("role") and _read_known(value, "assistant") is not None


def read_message(item: Fields, called: set[str]) -> list[Message]:
    """One chat message, whose parts may be in any dialect. `called` names the tools called before it."""
    role = _role(item, called)
    if role == "tool" and not any(map(is_result, as_list(pick(item, "content", "parts")))):
        messages = [chat.read_result(item)]
        keep_marks(messages[0], item)
        keep_leftovers(messages[0], item)
        return messages
    content = take(item, "content", "parts", "text")
    # A program may give any object as its user's input.
    if isinstance(content, dict) and not is_part(content):
        content = as_text(content)
    messages = _read_parts([*as_list(content), *chat.side_parts(item)], role)
    # The item's own fields belong to the piece that has its calls, or else to its speaker's last piece.
    spoken = [message for message in messages if message["role"] == role != "tool"]
    spare = text_message("system" if role == "tool" else role, "")
    own = next((message for message in spoken if "tool_calls" in message), spoken[-1] if spoken else spare)
    for call in chat.add_fields(own, item):
        keep_leftovers(own, call)
    if own is spare and (not messages or "tool_calls" in own or "reasoning" in own):
        messages.append(own)
    keep_marks(messages[0], item)
    keep_leftovers(messages[-1], item)
    return messages


def _role(item: Fields, called: set[str]) -> Role:
    named = str(item["role"]).strip()
    if role := ROLES.get(named.lower()):
        return role
    # Langfuse's handler for LangChain.js writes the tool's name where the role belongs.
    if named in called:
        item.setdefault("name", named)
        return "tool"
    if pick(item, "tool_call_id", "toolCallId"):
        return "tool"
    raise Invalid(f"the role {named[:40]!r} is not system, user, assistant or tool.")


def is_result(part: Any) -> bool:
    return isinstance(part, dict) and bool(
        type_of(part).endswith(_RESULT_TYPES) or pick(part, *_RESULT_FIELDS)
    )


def _read_parts(parts: list[Any], role: Role) -> list[Message]:
    # Beside a tool's results, a text is not the user's, and belongs to no call.
    speaker: Role = "system" if role == "tool" else role
    messages: list[Message] = []
    for part in parts:
        for piece in _read_part(part, speaker):
            if messages and messages[-1]["role"] == piece["role"] != "tool":
                join_turn(messages[-1], piece)
            else:
                messages.append(piece)
    for message in messages:
        # Several dialects send results in the user's name, so an unknown part may well be one.
        if message["role"] == "user" and "unread" in message and not message["content"]:
            message["role"] = "system"
    return messages


def _read_part(part: Any, role: Role) -> list[Message]:
    if not isinstance(part, dict | list):
        return [text_message(role, part)]
    pieces = _read_known(part, role) if isinstance(part, dict) else None
    return [unread_message(part, role=role)] if pieces is None else pieces


def _read_known(part: Fields, role: Role) -> list[Message] | None:
    rest = without_nulls(part)
    for reader in PART_READERS:
        try:
            pieces = reader(rest, role)
        except Invalid:
            # It has this dialect's name, but not its fields.
            return None
        if pieces is not None:
            holder = pieces[0] if pieces else text_message(role, "")
            keep_leftovers(holder, rest)
            return pieces or ([holder] if "unread" in holder else [])
    return None
