"""From a file's bytes to its text or its JSON records. Every reader starts here."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, BinaryIO

import charset_normalizer

from playbooks import limits
from playbooks.errors import Invalid, TooLarge

GZIP_MAGIC = b"\x1f\x8b"
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

# Not strict: loggers that build JSON by hand leave raw tabs and NULs inside strings.
_DECODER = json.JSONDecoder(strict=False)
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass
class Flaw:
    """A part of a file that could not be read, while the rest could."""

    where: str
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"


@dataclass
class Record:
    line: int
    value: Any


def unpack(data: bytes) -> bytes:
    """The bytes themselves, or what they hold if they are gzipped."""
    if data.startswith(GZIP_MAGIC):
        with _naming_damage():
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_UNPACKED_BYTES + 1)
    check_unpacked_size(len(data))
    return data


def check_unpacked_size(size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        limit = limits.megabytes(limits.MAX_UNPACKED_BYTES)
        raise TooLarge(f"The file unpacks to more than the limit of {limit}. Split it.")


def read_text(data: bytes) -> str:
    """A whole file as text whose lines end in a line feed."""
    # Given a sample of one byte, the library takes the first of these encodings that fits the whole file.
    # With its usual samples, it reads some valid UTF-8, such as "✓ ok ✗ no", as Windows-1252.
    match = charset_normalizer.from_bytes(
        unpack(data), steps=1, chunk_size=1, threshold=100, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    text = str(match)
    if match is None or text.count("\0") > max(2, len(text) // 100) or text.startswith(("PK\x03", "%PDF")):
        raise Invalid("The file is not text in a known encoding. Save it as UTF-8 text, CSV or JSON.")
    return limits.clean(text.replace("\r\n", "\n").replace("\r", "\n"))


def parse_json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(_json_fault(error)) from error


def unwrap_json(value: Any) -> Any:
    """The object or array inside a string, however often it was encoded; any other value as it is."""
    inner = value
    while isinstance(inner, str) and inner.lstrip().startswith(("{", "[", '"')):
        try:
            inner = parse_json(inner)
        except Invalid:
            break
    return inner


def stream_records(stream: BinaryIO) -> Iterator[Record | Flaw]:
    """The records of a JSON or JSON Lines stream, gzipped or not."""
    with _naming_damage():
        head = stream.read(4)
        if head.startswith(GZIP_MAGIC):
            stream = gzip.GzipFile(fileobj=_Rejoined(head, stream))  # type: ignore[assignment]
            head = stream.read(4)
        text = io.TextIOWrapper(
            io.BufferedReader(_Rejoined(head, stream)), json.detect_encoding(head), "surrogateescape"
        )
        yield from json_records(_lines(text))


def json_records(lines: Iterator[str]) -> Iterator[Record | Flaw]:
    """One record for each line of JSON Lines, or for each document of JSON that spans lines."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if _NOT_SPACE.search(line))
    head = list(islice(filled, 3))
    if not _is_json_lines([line.rstrip() for _, line in head]):
        yield from _documents(chain(head, filled))
        return
    for number, line in chain(head, filled):
        try:
            yield from _values(line, number)
        except Invalid as error:
            yield Flaw(f"line {number}", str(error))


def _is_json_lines(head: list[str]) -> bool:
    """A damaged first line must not hide the good ones after it, so the next ones have a say."""
    if not head or head[0].strip() in ("{", "["):
        return False
    whole = [line.startswith(("{", "[")) and line.endswith(("}", "]")) and len(line) > 1 for line in head]
    return whole[0] or any(whole[1:]) or not head[0].lstrip().startswith(("{", "["))


def _documents(lines: Iterator[tuple[int, str]]) -> Iterator[Record]:
    text, last = io.StringIO(), 0
    for number, line in lines:
        text.write("\n" * (number - last - 1) + line)
        check_unpacked_size(text.tell())
        last = number
    yield from _values(text.getvalue(), 1)


def _values(text: str, first_line: int) -> Iterator[Record]:
    if not text.isascii() and _UNDECODED.search(text):
        raise Invalid("The text is not UTF-8. Save the file as UTF-8.")
    line, counted, end = first_line, 0, 0
    while start := _NOT_SPACE.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = _DECODER.raw_decode(text, counted)
        except (ValueError, RecursionError) as error:
            raise Invalid(_json_fault(error)) from error
        yield Record(line, value)


def _json_fault(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return limits.TOO_DEEP
    if not isinstance(error, json.JSONDecodeError):
        return f"Not valid JSON: {error}."
    if error.pos >= len(error.doc.rstrip()):
        return "Not valid JSON: it is cut off."
    line = f"line {error.lineno}, " if "\n" in error.doc.rstrip() else ""
    return f"Not valid JSON: {error.msg.removesuffix(' at')} at {line}column {error.colno}."


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    total = 0
    while line := text.readline(limits.MAX_UNPACKED_BYTES + 1):
        check_unpacked_size(len(line))
        total += len(line)
        if total > limits.MAX_STREAM_BYTES:
            limit = limits.megabytes(limits.MAX_STREAM_BYTES)
            raise TooLarge(f"The file is longer than the limit of {limit}. Split it.")
        yield line


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"The gzip file is damaged or cut off: {error}.") from error
    except UnicodeError as error:
        raise Invalid("The file is not text in a known encoding. Save it as UTF-8.") from error


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back: a pipe cannot seek. Closing it leaves the source open."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self.head, self.rest = head, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk, self.head = self.head[: len(buffer)], self.head[len(buffer) :]
        chunk = chunk or self.rest.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)
