"""What no reader understood, and what the source left out: both stay with the message, and are reported."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from playbooks.limits import clean
from playbooks.text import plural
from playbooks.traces.content import pick, without_base64
from playbooks.traces.dialects.shape import Message, Role, Unread

MAX_UNREAD_CHARS = 20_000
MAX_WARNINGS = 20


def unread_part(value: Any, kind: str = "") -> Unread:
    """Any value as bounded text. `kind` says what it is; by default the value's own `type` does."""
    value = clean(value)
    data = value if isinstance(value, str) else json.dumps(_without_nulls(value), ensure_ascii=False)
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


def count_warnings(messages: Sequence[Message]) -> int:
    return sum(len(message.get("unread", ())) + len(message.get("gaps", ())) for message in messages)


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


def _without_nulls(value: Any) -> Any:
    """An SDK's dump lists every field that a part could have had."""
    return (
        {name: item for name, item in value.items() if item is not None} if isinstance(value, dict) else value
    )


def _kind_of(value: Any) -> str:
    if not isinstance(value, dict):
        return "text" if isinstance(value, str) else "data"
    label = pick(value, "part_kind", "type", "kind", "role")
    return label if isinstance(label, str) else ", ".join(_without_nulls(value)) or "data"


def _cut(text: str, longest: int = MAX_UNREAD_CHARS) -> str:
    """Redaction comes later, and would not know half a secret. So the cut falls between two values."""
    if len(text) <= longest:
        return text
    head = text[:longest]
    ends = [match.start() for match in re.finditer(r", |\n|\\n", head)]
    end = ends[-1] if ends and ends[-1] > longest // 2 else max(head.rfind(" "), 0)
    return f"{head[:end]} [{len(text) - end:,} characters left out]"
