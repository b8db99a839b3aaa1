"""Storing the spans and log events of a trace that is still arriving, and reading them back.

Each model call repeats the one before it and adds a little. So a long attribute is stored without the
beginning that it shares with its last value, and the span notes that beginning's length under `repeats`.
"""

import json
from bisect import bisect_left
from typing import Any, NamedTuple

from django.db import connection

from playbooks.intake.models import OpenTrace, TracePart
from playbooks.traces.otel.events import attach_logs
from playbooks.traces.otel.otlp import LogEvent, Span

WORTH_SHARING = 100  # Characters.


class Packed(NamedTuple):
    """The columns of a `TracePart`."""

    trace_id: int
    key: str
    is_event: bool
    parent: str
    body: str


def pack(row: OpenTrace, pieces: dict[str, Any]) -> tuple[list[Packed], int]:
    """The parts, which must be saved in this order, and how large they are when read back."""
    parts, size = [], 0
    last: dict[tuple[str, str], str] = {}
    for key, piece in pieces.items():
        is_event = "start_ns" not in piece
        if not is_event:
            piece = _without_repeats(piece, last)
        body = json.dumps(piece, ensure_ascii=False)
        parts.append(Packed(row.pk, key, is_event, piece.get("parent_id", ""), body))
        size += len(body) + sum(piece.get("repeats", {}).values())
    return parts, size


def save(parts: list[Packed]) -> None:
    """With `COPY`, because building and quoting an `INSERT` of this size takes longer than redacting it."""
    statement = f"COPY {TracePart._meta.db_table} ({', '.join(Packed._fields)}) FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        for part in parts:
            copy.write_row(part)


def read_spans(row: OpenTrace) -> list[Span]:
    spans: list[Span] = []
    logs: list[LogEvent] = []
    last: dict[tuple[str, str], str] = {}
    for is_event, body in row.parts.order_by("pk").values_list("is_event", "body"):
        piece = json.loads(body)
        if is_event:
            logs.append(piece)
            continue
        for name, length in piece.pop("repeats", {}).items():
            piece["attributes"][name] = last[piece["name"], name][:length] + piece["attributes"][name]
        last |= _long_texts(piece)
        spans.append(piece)
    return attach_logs(row.trace_id, spans, logs)


def _long_texts(span: Span) -> dict[tuple[str, str], str]:
    return {
        (span["name"], name): value
        for name, value in span["attributes"].items()
        if isinstance(value, str) and len(value) >= WORTH_SHARING
    }


def _without_repeats(span: Span, last: dict[tuple[str, str], str]) -> dict[str, Any]:
    attributes, repeats = dict(span["attributes"]), {}
    for place, text in _long_texts(span).items():
        if (length := _shared_length(last.get(place, ""), text)) >= WORTH_SHARING:
            attributes[place[1]], repeats[place[1]] = text[length:], length
        last[place] = text
    return {**span, "attributes": attributes, "repeats": repeats}


def _shared_length(before: str, text: str) -> int:
    """`os.path.commonprefix` would compare one character at a time, in Python."""
    # Usually it is the same text, or the same list with more before its closing brackets.
    for length in (len(before), max(len(before) - 4, 0)):
        if text.startswith(before[:length]):
            return length
    return bisect_left(range(len(before)), True, key=lambda at: not text.startswith(before[: at + 1]))
