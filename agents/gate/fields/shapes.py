"""What kind of thing a field holds, judged by its name and values alone."""

import re
from enum import StrEnum
from typing import Any

from agents.gate.fields import paths
from agents.gate.fields.protections import is_empty
from agents.gate.fields.text import words
from agents.gate.fields.text.compact import minify
from playbooks.limits import clean
from playbooks.text import digest, terms


class Shape(StrEnum):
    """Each value completes "It is …"."""

    EMPTY = "always empty"
    CONSTANT = "always the same"
    COPY = "a copy of the text beside it"
    LINK = "a link"
    OPAQUE = "a hash or an encoded string"
    BOOKKEEPING = "the service's own bookkeeping"
    PROSE = "text to read"
    FLAG = "a yes or no"
    DATE = "a date"
    LIST = "a list"
    VALUE = "a plain value"


NOISE = frozenset({Shape.EMPTY, Shape.COPY, Shape.LINK, Shape.OPAQUE, Shape.BOOKKEEPING})
# An agent decides on these without ever repeating them, so runs cannot show that they go unused.
SILENT = frozenset({Shape.PROSE, Shape.FLAG, Shape.DATE, Shape.LIST})

_BOOKKEEPING = frozenset({"debug", "trace", "telemetry", "etag", "checksum", "diagnostics", "cache", "shard"})
_LINK = re.compile(r"(?:[a-z][a-z0-9+]*://|git@|/\w+/)\S*")
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=\"-]{24,}", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d.{0,25}|\d\d?:\d\d.{0,12}|1\d{9}(?:\d{3})?")
_TAG = re.compile(r"<[^<>]*>")


def shape_of(pattern: paths.Pattern, leaf: Any, container: Any = None) -> Shape:
    if is_empty(leaf):
        return Shape.EMPTY
    if any(key and _BOOKKEEPING.intersection(words.split(key)) for key in pattern):
        return Shape.BOOKKEEPING
    if isinstance(leaf, (list, dict)):
        return Shape.LIST
    if isinstance(leaf, bool) or leaf in ("yes", "no"):
        return Shape.FLAG
    text = str(leaf)[:400]
    for shape, form in ((Shape.LINK, _LINK), (Shape.DATE, _DATE), (Shape.OPAQUE, _OPAQUE)):
        if form.fullmatch(text):
            return shape
    if text.count(" ") < 4 and (text.isascii() or len(text) < 12):
        return Shape.VALUE
    return Shape.COPY if _is_copy(paths.name_of(pattern), leaf, container) else Shape.PROSE


def fingerprint(leaf: Any) -> str:
    """Equal for equal values, and for all empty ones. What is learned holds these, never values."""
    return "empty" if is_empty(leaf) else digest(clean(minify(leaf)))[:12]


def _is_copy(name: str, text: str, container: Any) -> bool:
    """Of two fields that say the same, such as a body and its HTML, the longer name is the copy."""
    if not isinstance(container, dict):
        return False
    others = [
        other
        for key, other in container.items()
        if (len(key), key) < (len(name), name) and isinstance(other, str) and len(other) > 15
    ]
    return bool(others) and _words_of(text) in map(_words_of, others[:20])


def _words_of(text: str) -> list[str]:
    return terms(_TAG.sub(" ", text[:20_000]))
