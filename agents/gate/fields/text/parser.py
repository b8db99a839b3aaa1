"""Getting the data out of a tool's output: JSON as the tool sent it, or the compact form in a stored run."""

import json
import re
from decimal import Decimal
from typing import Any

from agents.gate.fields.text.compact import KEY_COLUMN
from playbooks.limits import MAX_NESTING

_decode = json.JSONDecoder().raw_decode
_TABLE = re.compile(r"([\[{])\d+ (rows|lists of rows)(?: by ([^:\n]+))?: ")
_BARE_NAME = re.compile(r"[^.|\n]+")
_BARE_CELL = re.compile(r"[^|\n]*")
_LITERAL = re.compile(r"true|false|null|NaN|-?Infinity|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_ABSENT = object()


def as_data(payload: Any) -> dict[str, Any] | list[Any] | None:
    """The object or array that a payload is, or that its text spells.

    None for anything else, and for JSON that parsing would alter: such output passes through untouched.
    """
    if isinstance(payload, str):
        try:
            payload = json.loads(
                payload.removeprefix("\ufeff"), parse_float=_exact_float, object_pairs_hook=_unique_keys
            )
        except (ValueError, ArithmeticError, RecursionError):
            return None
    return payload if isinstance(payload, (dict, list)) and _is_shallow(payload) else None


def from_transcript(content: str) -> dict[str, Any] | list[Any] | None:
    """An agent behind the filter reports what it was handed, so its runs hold tables and a closing note."""
    if (data := as_data(content)) is not None or not content.startswith(("{", "[")):
        return data
    try:
        value, end = _value(content, 0)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return as_data(value) if end == len(content) or content.startswith("\n[", end) else None


def _exact_float(text: str) -> float:
    if Decimal(repr(number := float(text))) != Decimal(text):
        raise ValueError(f"{text} has more digits than a float holds")
    return number


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated")
    return found


def _is_shallow(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            item
            for container in level
            for item in (container.values() if isinstance(container, dict) else container)
            if isinstance(item, (dict, list))
        ]
        if not level:
            return True
    return False


def _value(text: str, at: int) -> tuple[Any, int]:
    if table := _TABLE.match(text, at):
        return _table(text, table)
    if text[at] not in "[{" or text[at + 1] in "]}":
        return _decode(text, at)
    is_object = text[at] == "{"
    items: list[Any] = []
    while not items or text[at] == ",":
        item, at = _value(text, at + 1)
        if is_object:
            member, at = _value(text, at + 1)
            item = item, member
        items.append(item)
    return dict(items) if is_object else items, at + 1


def _table(text: str, opening: re.Match[str]) -> tuple[Any, int]:
    bracket, layout, by = opening.groups()
    at = opening.end() - 1
    columns: list[list[str]] = []
    while text[at] != "\n":
        if text[at] != ".":
            columns.append([])
        name, at = _decode(text, at + 1) if text[at + 1] == '"' else _bare(_BARE_NAME, text, at + 1)
        columns[-1].append(name)
    has_keys = text.startswith(KEY_COLUMN, opening.end())
    groups: list[list[dict[str, Any]]] = [[]]
    keys = []
    while text[at + 1] not in "]}":
        if text[at + 1] == "\n":
            groups.append([])
            at += 1
        row: dict[str, Any] = {}
        for index, column in enumerate(columns):
            cell, at = _cell(text, at + 1)
            if has_keys and index == 0:
                keys.append(cell)
            elif cell is not _ABSENT:
                container = row
                for name in column[:-1]:
                    container = container.setdefault(name, {})
                container[column[-1]] = cell
        groups[-1].append(row)
    if bracket == "{":
        return dict(zip([row[by] for row in groups[0]] if by else keys, groups[0], strict=True)), at + 2
    return groups[0] if layout == "rows" else groups, at + 2


def _cell(text: str, at: int) -> tuple[Any, int]:
    if text[at] in '"[{':
        return _decode(text, at)
    cell, at = _bare(_BARE_CELL, text, at)
    return json.loads(cell) if _LITERAL.fullmatch(cell) else cell or _ABSENT, at


def _bare(pattern: re.Pattern[str], text: str, at: int) -> tuple[str, int]:
    if not (found := pattern.match(text, at)):
        raise ValueError("not a table")
    return found[0], found.end()
