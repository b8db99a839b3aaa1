"""The lossless text: minified JSON, with lists and maps of like records written as tables.

    [2 rows: sku|price.net|price.tax
    A-1|10|2
    B-2|7|
    ]

docs/formats.md states the grammar. Only the order of an object's keys is not kept.
"""

import json
import re
from typing import Any

Column = tuple[str, ...]

KEY_COLUMN = "(key)"
LEAST_FILL = 0.5  # In a sparser table a reader must count empty cells to find a value's column.
NESTED_CHARS = 120  # A cell this long may hold a table of its own, which only the other layout can show.

minify = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

# A string goes unquoted only if it cannot be taken for another type, or for the end of its cell.
_MISLEADS = re.compile(r"""[\s"\[\]{}]|(?:true|false|null|NaN|-?Infinity|[-+]?[\d.]+(?:[eE][-+]?\d+)?|)\Z""")
_PLAIN_NAME = re.compile(r"[\w@$#-]+")


def write(value: Any) -> str:
    """Never longer than `minify(value)`: a table is used only where it is the shorter."""
    if isinstance(value, dict):
        if len(value) > 1 and _are_records(value.values()):
            return _shorter(value, *_map_table(value))
    elif isinstance(value, list) and value:
        if len(value) > 1 and _are_records(value):
            return _shorter(value, *_table(f"[{len(value)} rows", [value], "]"))
        if len(value) > 1 and all(isinstance(group, list) and _are_records(group) for group in value):
            return _shorter(value, *_table(f"[{len(value)} lists of rows", value, "]"))
    return _spelled_out(value)


def _spelled_out(value: Any) -> str:
    if isinstance(value, dict) and _holds_containers(value.values()):
        return "{" + ",".join(f"{minify(key)}:{write(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list) and _holds_containers(value):
        return "[" + ",".join(map(write, value)) + "]"
    return minify(value)


def _holds_containers(items: Any) -> bool:
    return any(item and isinstance(item, (dict, list)) for item in items)


def _are_records(items: Any) -> bool:
    return bool(items) and all(item and isinstance(item, dict) for item in items)


def _shorter(value: Any, table: str | None, nested: bool) -> str:
    other = _spelled_out(value) if nested or table is None else minify(value)
    return table if table is not None and len(table) < len(other) else other


def _map_table(records: dict[str, dict[str, Any]]) -> tuple[str | None, bool]:
    rows = list(records.values())
    for name in rows[0]:
        if _PLAIN_NAME.fullmatch(name) and all(row.get(name) == key for key, row in records.items()):
            return _table(f"{{{len(rows)} rows by {name}", [rows], "}")
    return _table(f"{{{len(rows)} rows", [rows], "}", keys=list(records))


def _table(
    opening: str, groups: list[list[dict[str, Any]]], closing: str, keys: list[str] | None = None
) -> tuple[str | None, bool]:
    """The table, unless the records are too unlike; and whether a cell holds a large container."""
    flat = [[_flatten(record, (), {}) for record in group] for group in groups]
    rows = [row for group in flat for row in group]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    if sum(map(len, rows)) < LEAST_FILL * len(rows) * len(columns):
        return None, False
    nested = any(len(cell) > NESTED_CHARS and cell[0] in "[{" for row in rows for cell in row.values())
    names = [".".join(map(_name, column)) for column in columns]
    lines = [["|".join([row.get(column, "") for column in columns]) for row in group] for group in flat]
    if keys is not None:
        names.insert(0, KEY_COLUMN)
        lines = [[f"{_cell(key)}|{line}" for key, line in zip(keys, lines[0], strict=True)]]
    body = "\n\n".join("\n".join(group) for group in lines)
    return f"{opening}: {'|'.join(names)}\n{body}\n{closing}", nested


def _flatten(record: dict[str, Any], above: Column, row: dict[Column, str]) -> dict[Column, str]:
    for key, item in record.items():
        # A map of records stays one cell: its keys are data, and would make a column each.
        if item and isinstance(item, dict) and not (len(item) > 1 and _are_records(item.values())):
            _flatten(item, (*above, key), row)
        else:
            row[(*above, key)] = _cell(item)
    return row


def _cell(value: Any) -> str:
    if isinstance(value, str):
        is_safe = value.isprintable() and "|" not in value and value[-1:] != " "
        return value if is_safe and not _MISLEADS.match(value) else minify(value)
    if value is None or isinstance(value, bool):  # The encoder is slow to start, and these are common.
        return "null" if value is None else "true" if value else "false"
    return str(value) if isinstance(value, int) else minify(value)


def _name(key: str) -> str:
    return key if _PLAIN_NAME.fullmatch(key) else minify(key)
