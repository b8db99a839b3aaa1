"""How much Filmroom accepts, and the cleaning that makes accepted data storable."""

import math
import re
from typing import Any

from playbooks.errors import Invalid

MEGABYTE = 1024 * 1024

MAX_BODY_BYTES = 32 * MEGABYTE
# Normalising a run escapes its tool arguments a second time, so 10 MB as sent needs headroom.
MAX_RUN_BYTES = 24 * MEGABYTE
# Whatever is held in memory whole: a JSON document, a table, an archive, one line.
MAX_UNPACKED_BYTES = 256 * MEGABYTE
# JSON Lines are never held whole; this only stops a small gzip file from being read for hours.
MAX_STREAM_BYTES = 8192 * MEGABYTE
MAX_NESTING = 100
MAX_ENTRY_CHARS = 200_000
MAX_FOLDER_FILES = 10_000
MAX_KEY_CHARS = 100
MAX_SECTIONS = 5_000
MAX_SECTION_CHARS = 200
MAX_RUN_ID_CHARS = 200

# What a key may be: it must stand both between brackets and as one segment of a URL's path.
KEY = rf"\w[\w.:-]{{0,{MAX_KEY_CHARS - 1}}}"

TOO_DEEP = f"The data is nested more than {MAX_NESTING} levels deep, which is the limit."

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def megabytes(size: int) -> str:
    return f"{size / MEGABYTE:,.0f} MB"


def clean(value: Any, _depth: int = 0) -> Any:
    """Replace what PostgreSQL refuses: NUL and lone surrogates by U+FFFD, NaN and infinities by text."""
    if isinstance(value, str):
        # Both tests together take far less time than the search that they save.
        return value if value.isascii() and "\0" not in value else _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if not isinstance(value, dict | list | tuple):
        return value
    if _depth >= MAX_NESTING:
        raise Invalid(TOO_DEEP)
    if isinstance(value, dict):
        return {clean(key): clean(item, _depth + 1) for key, item in value.items()}
    return [clean(item, _depth + 1) for item in value]
