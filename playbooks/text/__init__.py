"""Measuring, comparing and matching text in any script."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

_ACCENTS = re.compile("[\u0300-\u036f]")
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
_TERM = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")


def count_tokens(text: str) -> int:
    """An estimate: Claude's tokenizer is only available remotely. Bytes suit every script."""
    return -(-len(text.encode()) // 4)


def digest(*parts: str) -> str:
    """Equal for texts that differ only in spacing. Case is kept: `ID` and `id` may be the lesson."""
    spaced = (" ".join(unicodedata.normalize("NFC", part).split()) for part in parts)
    return hashlib.sha256("\0".join(spaced).encode()).hexdigest()[:32]


def search_form(text: str) -> str:
    """The form that searches compare: no case, no accents."""
    if text.isascii():  # The same result, many times sooner.
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()


def terms(text: str) -> list[str]:
    """Words, and pairs of characters for scripts written without spaces."""
    found: list[str] = []
    for run, word in _TERM.findall(search_form(text)):
        if run:
            found.extend(run[i : i + 2] for i in range(max(1, len(run) - 1)))
        else:
            found.append(word)
    return found


def excerpt(text: str, length: int = 80, *, whole_words: bool = False) -> str:
    """`whole_words` cuts at a space, unless that would lose much, as in a script without spaces."""
    line = " ".join(text[: length * 4].split())
    if len(line) <= length:
        return line
    space = line.rfind(" ", 0, length)
    return line[: space if whole_words and space >= length * 0.75 else length - 1].rstrip() + "…"


def list_some(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
