"""What no reader understood, and what the source left out: both stay with the message, and are reported."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from playbooks.limits import clean
from playbooks.text import plural
from playbooks.traces.content import as_text, pick, without_base64, without_nulls
from playbooks.traces.shape import Fields, Message, Role, Unread

MAX_UNREAD_CHARS = 20_000
MAX_WARNINGS = 20
FIELD = "the field "  # How the kind of an unread field opens.

# Fields that describe a message and are no part of what was said, in lower case and without underscores.
_BOOKKEEPING = re.compile(
    r"type|kind|partkind|toolkind|role|name|object|index|status|state|phase|channel|requestor|caller|author"
    r"|model|modelname|usage|cost|citations|annotations|logprobs|extras?|meta|rawdata|createdby|execution"
    r"|namespace|serverlabel|servername|toolsetname|tooltype|toolcalltype|dynamicref|uivisibility"
    r"|cachecontrol|encryptedcontent|fingerprint|mediaresolution|chunkposition|stopsequence|date|duration|uuid"
    r"|(?:stop|finish|nativefinish)reason|provider\w*|lc\w*|\w*(?:metadata|signature|timestamp)"
)
_ID_OR_TIME = re.compile(r"(?:^|_)(?:ids?|at|time)$|[a-z](?:Ids?|ID|At|Time)$")


def unread_part(value: Any, kind: str = "") -> Unread:
    """Any value as bounded text. `kind` says what it is; by default the value's own `type` does."""
    value = clean(value)
    if isinstance(value, dict):
        value = without_nulls(value)
    data = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return {"kind": _cut(clean(kind) or _kind_of(value), 100), "data": _cut(without_base64(data))}


def unread_message(value: Any, kind: str = "", role: Role = "system") -> Message:
    """A message that holds only such a part. With no known speaker it is the system's, never the user's."""
    return {"role": role, "content": "", "unread": [unread_part(value, kind)]}


def mark_gap(message: Message, reason: str) -> None:
    """Note that something is missing in or just before this message. `reason` is a whole sentence."""
    if reason not in message.setdefault("gaps", []):
        message["gaps"].append(reason)


def gap_message(reason: str) -> Message:
    """A message that only marks where others are missing."""
    return {"role": "system", "content": "", "gaps": [reason]}


def is_bookkeeping(field: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(field.lower().replace("_", "")) or _ID_OR_TIME.search(field))


def keep_leftovers(message: Message, rest: Fields) -> None:
    """Keep the fields that a reader left in a message or a part, if they hold text that it lacks."""
    for field, value in rest.items():
        if field in ("role", "type") or not _holds_text(value) or is_bookkeeping(field):
            continue
        if value not in (message["content"], message.get("reasoning")):
            message.setdefault("unread", []).append(unread_part({field: value}, FIELD + field))


def keep_marks(message: Message, item: Fields) -> None:
    """Carry over the unread parts and gaps of a message that was read before."""
    if isinstance(item.get("unread"), list):
        for part in item.pop("unread"):
            is_ours = isinstance(part, dict) and part.keys() == {"kind", "data"}
            kept = unread_part(part["data"], as_text(part["kind"])) if is_ours else unread_part(part)
            message.setdefault("unread", []).append(kept)
    if isinstance(item.get("gaps"), list):
        for reason in item.pop("gaps"):
            mark_gap(message, _cut(as_text(reason), 1_000))


def without_extra_fields(message: Any) -> Any:
    """A message less the unread fields beside what it says. Any other value stays as it is."""
    if not pick(message, "unread") or not (message["content"] or "tool_calls" in message):
        return message
    parts = [part for part in message["unread"] if not part["kind"].startswith(FIELD)]
    rest = {name: value for name, value in message.items() if name != "unread"}
    return {**rest, "unread": parts} if parts else rest


def marked_lines(messages: Sequence[Message]) -> list[int]:
    """The indexes of the messages that have an unread part or a gap."""
    return [index for index, message in enumerate(messages) if "unread" in message or "gaps" in message]


def list_warnings(messages: Sequence[Message]) -> list[str]:
    """One sentence for each kind of unread part and each gap, with how many there are and where."""
    kinds = Counter(part["kind"] for message in messages for part in message.get("unread", ()))
    first: dict[str, int] = {}
    gaps = []
    for index, message in enumerate(messages):
        for part in message.get("unread", ()):
            first.setdefault(part["kind"], index)
        gaps += [f"Message {index}: {reason}" for reason in message.get("gaps", ())]
    warnings = [
        f"Message {first[kind]}: a part ({kind}) was not understood, and is kept."
        + (f" The run has {count:,} of this kind." if count > 1 else "")
        for kind, count in kinds.items()
    ] + gaps
    if len(warnings) > MAX_WARNINGS:
        return [*warnings[:MAX_WARNINGS], f"And {plural(len(warnings) - MAX_WARNINGS, 'more warning')}."]
    return warnings


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_text, value.values()))
    if isinstance(value, list):
        return any(map(_holds_text, value))
    return isinstance(value, str) and bool(value.strip())


def _kind_of(value: Any) -> str:
    if not isinstance(value, dict):
        return "text" if isinstance(value, str) else "data"
    label = pick(value, "part_kind", "type", "kind", "role")
    return label if isinstance(label, str) else ", ".join(value) or "data"


def _cut(text: str, longest: int = MAX_UNREAD_CHARS) -> str:
    """Redaction comes later, and would not know half a secret. So the cut falls between two values."""
    if len(text) <= longest:
        return text
    head = text[: longest - 40]  # With room for the mark, so that reading it again cuts no more.
    ends = [match.start() for match in re.finditer(r", |\n|\\n", head)]
    end = ends[-1] if ends and ends[-1] > longest // 2 else max(head.rfind(" "), 0)
    return f"{head[:end]} [{len(text) - end:,} characters left out]"
