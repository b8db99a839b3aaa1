"""What is kept by default, whatever a rule permits: identifiers, pagination and errors."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from agents.gate.fields.paths import Pattern, name_of, scalars
from agents.gate.fields.text.words import split

IDENTIFIER, PAGINATION, ERROR = "an identifier", "pagination", "an error or status"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_IDENTIFYING = _set("id uuid guid uid gid sid pk key slug sku ref reference number code token handle arn sha")
_LOGINS = _set("login username identifier")
_PAGING = _set("next prev previous page pages paging pagination cursor more offset limit total count marker")
_PAGING_TOO = _set(
    "has is url uri href link token per size number start end after before first last results items records "
    "info current odata num"
)
_ALWAYS_PAGING = _set("pagination paging cursor cursors continuation truncated incomplete")
_FAILING = _set("error errors err errno exception warning warnings failure failures fault")
_VERDICTS = _set("status state success ok message detail reason")
_ID_VALUE = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[a-z]{2,8}_(?=.*\d)[^\W_]{8,40}")


def is_empty(value: Any) -> bool:
    return value is None or (not value and isinstance(value, (str, list, dict)))


def reason_to_keep(pattern: Pattern, values: Sequence[Any]) -> str:
    """Empty if the field has no default protection."""
    reason = _by_name(pattern)
    if reason == IDENTIFIER and all(map(is_empty, values)):
        return ""  # It identifies nothing, whereas a null `next` or `error` tells the agent something.
    if not reason and any(
        isinstance(item, str) and _ID_VALUE.fullmatch(item) for value in values for item in scalars(value)
    ):
        return IDENTIFIER
    return reason


def reports_failure(data: Any) -> bool:
    """Nothing is dropped from a failure: it is rare, and any part of it may explain the cause."""
    return isinstance(data, dict) and bool(
        any(data.get(name) for name in ("error", "errors", "isError", "is_error"))
        or data.get("status") == "error"
        or data.get("success") is False
        or data.get("ok") is False
    )


@lru_cache(maxsize=20_000)
def _by_name(pattern: Pattern) -> str:
    names = [set(split(key)) for key in pattern if key is not None]
    own = split(name_of(pattern))
    if any(words & _FAILING for words in names) or (len(pattern) == 1 and set(own) <= _VERDICTS and own):
        return ERROR
    if any(w & _ALWAYS_PAGING or (w & _PAGING and w <= _PAGING | _PAGING_TOO) for w in names):
        return PAGINATION
    if own and (own[-1].removesuffix("s") in _IDENTIFYING | _LOGINS or own[0] == "id"):
        return IDENTIFIER
    return ""
