"""What can be recovered when a tracer's limits made it cut a value short or drop attributes."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import Message
from playbooks.traces.stitching.exchanges import Exchange, read_exchange
from playbooks.traces.unread import gap_message, mark_gap, unread_part

CUT = "The tracer cut this message short."
REST_CUT = "The tracer cut its record short, so messages may be missing here."
DROPPED = "The tracer dropped messages here."

_OPENINGS = ('{"', '[{"', '[[{"', "{\n", "[\n")
# An object that was cut off with only these fields says nothing yet.
_LABELS = {"role", "type", "id", "index", "name", "toolCallId", "tool_call_id", "call_id", "lc", "toolName"}


class Cut(str):
    """A text that is known to have lost its end."""


@dataclass
class Hole:
    """Stands in a list of messages for those that were dropped, with what is left of one of them."""

    remains: Any = None


def find_cut(attributes: dict[str, Any]) -> list[str]:
    """A limit cuts every value to the same length. Only JSON shows the cut, and so gives that length."""
    texts = {name: value for name, value in attributes.items() if isinstance(value, str)}
    longest = max(map(len, texts.values()), default=0)
    names = [name for name, text in texts.items() if len(text) == longest]
    # Parsing every value would be slow, and nearly always needless.
    is_cut = any(not texts[name].endswith(("}", "]")) and recover(texts[name])[1] for name in names)
    return names if is_cut else []


def recover(value: Any) -> tuple[Any, bool]:
    """As `unwrap_json`, but also for JSON that stops halfway. Returns the value, and whether it was cut."""
    whole = unwrap_json(value)
    beginning = _beginning(whole)
    if beginning is None:
        return whole, isinstance(whole, Cut)
    _prune(beginning)
    return beginning, True


def read_damaged(request: Any, reply: Any) -> Exchange:
    """As `read_exchange`, with a mark wherever something was lost."""
    request, reply = unwrap_json(request), unwrap_json(reply)
    if not (_is_damaged(request) or _is_damaged(reply)):
        return read_exchange(request, reply)
    exchange = read_exchange(None if _is_damaged(request) else request, None if _is_damaged(reply) else reply)
    if _is_damaged(request):
        exchange.asked = _salvage(request, is_reply=False)
    if _is_damaged(reply):
        exchange.answered = _salvage(reply, is_reply=True)
    return exchange


def is_gap(message: Message) -> bool:
    """Whether it only stands for messages that are missing."""
    return bool({DROPPED, REST_CUT} & set(message.get("gaps", ()))) and message["role"] == "system"


def begins(whole: Message, part: Message) -> bool:
    """Whether `part` could be `whole`, cut short. A call may have lost any of its arguments."""
    calls, begun = (
        [(call["id"], call["function"]["name"]) for call in m.get("tool_calls", [])] for m in (whole, part)
    )
    is_alike = whole["role"] == part["role"] and calls[: len(begun)] == begun
    return is_alike and bool(part["content"] or begun) and whole["content"].startswith(part["content"])


def _is_damaged(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, Hole) for item in value)
    return isinstance(value, Cut) or _beginning(value) is not None


def _salvage(value: Any, *, is_reply: bool) -> list[Message]:
    def read(part: Any) -> list[Message]:
        return read_exchange(None, part).answered if is_reply else read_exchange(part, None).asked

    if isinstance(value, list):
        return [m for item in value for m in ([_hole(item)] if isinstance(item, Hole) else read([item]))]
    beginning = _beginning(value)
    listed = _last_list(beginning)
    count = len(listed)
    _prune(beginning)
    if count and not any(pick(item, "role", "type", "lc", "message", "parts", "content") for item in listed):
        return [gap_message(REST_CUT)] if not listed else _as_said(value, is_reply)
    if not count:
        return _as_said(value, is_reply)
    messages = [message for message in read(beginning) if message["content"] or len(message) > 2]
    if messages and (is_reply or len(listed) == count):
        mark_gap(messages[-1], CUT)
    return messages if is_reply and messages else [*messages, gap_message(REST_CUT)]


def _as_said(text: str, is_reply: bool) -> list[Message]:
    """With no list of messages in it, it is one text, or one object, that lost its end."""
    beginning = _beginning(text)
    exchange = read_exchange(None, beginning or text) if is_reply else read_exchange(beginning or text, None)
    if exchange.opaque:
        return [{**gap_message(REST_CUT), "unread": [unread_part(text, "JSON that was cut short")]}]
    messages = exchange.answered if is_reply else exchange.asked
    if not messages:
        return [gap_message(REST_CUT)]
    mark_gap(messages[-1], CUT)
    return messages


def _hole(hole: Hole) -> Message:
    message = gap_message(DROPPED)
    if hole.remains:
        message["unread"] = [unread_part(as_text(hole.remains), "a message that lost its role")]
    return message


def _beginning(text: Any) -> Any:
    """What JSON that stops halfway holds so far. None for any other value."""
    if not isinstance(text, str) or not text.startswith(_OPENINGS):
        return None
    # Some tracers add a note such as "...[truncated]", which spoils the JSON just before its end.
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        is_at_end = error.msg.startswith("Unterminated") or len(text) - error.pos < 40
        if is_at_end and error.msg != "Extra data":
            for head in (text, text[: error.pos]):
                try:
                    return from_json(head.encode(errors="replace"), allow_partial="trailing-strings")
                except ValueError:
                    continue
    except RecursionError:
        pass
    return None


def _last_list(value: Any) -> list[Any]:
    """The outermost list that the cut fell in, which is the list of messages if there is one."""
    while isinstance(value, dict) and value:
        value = next(reversed(value.values()))
    if isinstance(value, list) and value and isinstance(value[-1], list):
        return _last_list(value[-1])
    return value if isinstance(value, list) else []


def _prune(node: Any) -> bool:
    """Drop the objects that had only just begun at the cut. Returns whether `node` itself says nothing."""
    if isinstance(node, list):
        if node and _prune(node[-1]):
            node.pop()
        return not node
    if isinstance(node, dict):
        if node and _prune(node[last := next(reversed(node))]):
            del node[last]
        return node.keys() <= _LABELS
    return node == ""
