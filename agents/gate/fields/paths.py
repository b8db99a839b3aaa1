"""Places in a payload.

A *location* is one place: ("items", 3, "url"). A *pattern* is a field wherever it recurs, with None for a
list's index or a map's key: ("items", None, "url"), written `$.items[*].url`.
"""

import json
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import lru_cache
from typing import Any

import jsonpath
from jsonpath.selectors import NameSelector

from agents.gate.fields.maps import is_map

Location = tuple[str | int, ...]
Pattern = tuple[str | None, ...]

_SHORTHAND = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@lru_cache(maxsize=20_000)
def spell(pattern: Pattern) -> str:
    path = "$"
    for key in pattern:
        if key is None:
            path += "[*]"
        elif _SHORTHAND.fullmatch(key):
            path += f".{key}"
        else:
            path += f"[{json.dumps(key)}]"
    return path


def name_of(pattern: Pattern) -> str:
    return next((key for key in reversed(pattern) if key is not None), "")


def members(value: Any, named: Set[str] = frozenset()) -> tuple[Iterable[tuple[Any, Any]], bool] | None:
    """A container's members, and whether they are items. None for a leaf.

    A list or map of plain values is one leaf: it stays or goes whole.
    """
    if isinstance(value, dict):
        if value and not is_map(value, named):
            return value.items(), False
        if any(isinstance(item, (dict, list)) for item in value.values()):
            return value.items(), True
    elif isinstance(value, list) and any(isinstance(item, (dict, list)) for item in value):
        return enumerate(value), True
    return None


def leaves(value: Any, pattern: Pattern = ()) -> Iterator[tuple[Pattern, Any, Any]]:
    """Each leaf's pattern and value, and the container that holds it."""
    found, are_items = members(value) or ((), False)
    for key, item in found:
        below = (*pattern, None if are_items else key)
        if members(item):
            yield from leaves(item, below)
        else:
            yield below, item, value


def scalars(leaf: Any) -> list[Any]:
    if isinstance(leaf, dict):
        return [*leaf, *leaf.values()]
    return leaf if isinstance(leaf, list) else [leaf]


def locate(path: str, data: Any) -> list[Location]:
    """What an RFC 9535 JSONPath selects. Raises jsonpath.JSONPathError if it cannot be evaluated."""
    return [tuple(match.parts) for match in _compile(path).finditer(data)]


def covers(rule_paths: Iterable[str], pattern: Pattern) -> bool:
    """Whether any of these paths selects the field, or something that holds it."""
    skeleton: Any = None
    for key in reversed(pattern):
        skeleton = [skeleton] if key is None else {key: skeleton}
    for path in rule_paths:
        with suppress(jsonpath.JSONPathError):
            if locate(path, skeleton):
                return True
    return False


def names_in(rule_paths: Iterable[str]) -> frozenset[str]:
    """The keys that these paths spell out."""
    selectors = (
        each for path in rule_paths for segment in _compile(path).segments for each in segment.selectors
    )
    return frozenset(each.name for each in selectors if isinstance(each, NameSelector))


def ends_in_name(path: str) -> bool:
    """Whether a path names its field, as `$..url` does and `$.meta.*` does not."""
    segments = _compile(path).segments
    return bool(segments) and all(isinstance(s, NameSelector) for s in segments[-1].selectors)


@lru_cache(maxsize=20_000)
def _compile(path: str) -> Any:
    return jsonpath.compile(path, strict=True)
