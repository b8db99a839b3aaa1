"""Whether one text repeats another, told from their characters alone, in any script."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import regex

# Scripts that put no spaces between words, as the inside of a character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

# A doubtful place is not a sentence's end, because half of a sentence can say the opposite of the whole.
# So no sentence ends at a line break, in "e.g. Force", in "1. Stop" or in "etc. and".
_END = regex.compile(r"(?<=[.!?])(?<!(?:\b\p{L}|\d)\.)\s++(?!\p{Ll})|(?<=[^\P{STerm}.!?])(?!\p{P})\s*")
# A full stop after a space is not punctuation, as in "git add .".
_CLOSING = regex.compile(r"(?<![\s\p{STerm}])\p{STerm}++$")
_OPTIONAL_SPACE = regex.compile(rf"(?<=[{UNSPACED}]|[^\P{{P}}\x00-\u2fff]) | (?=[{UNSPACED}])")


def split(text: str) -> list[str]:
    return [part.strip() for part in _END.split(text) if part.strip()]


def plain(text: str) -> str:
    """Equal for texts that differ only in case, spacing and closing punctuation."""
    spaced = " ".join(unicodedata.normalize("NFC", text).lower().split())
    return _CLOSING.sub("", _OPTIONAL_SPACE.sub("", spaced))


def holds(whole: str, part: str) -> bool:
    """Whether `whole` has every sentence of `part`. The order must be the same, since they may be steps."""
    if plain(whole) == plain(part):
        return True
    remaining = map(plain, split(whole))  # Each search below goes on from where the last one stopped.
    return all(plain(sentence) in remaining for sentence in split(part))


def find_wholes(texts: Sequence[str]) -> list[list[int]]:
    """For each text, the indexes of the others that hold it."""
    forms = [{plain(text), *map(plain, split(text))} for text in texts]
    having = defaultdict(list)
    for index, own in enumerate(forms):
        for form in own:
            having[form].append(index)
    found = []
    for index, text in enumerate(texts):
        rarest = min((having[plain(sentence)] for sentence in split(text)), key=len, default=[])
        others = {*rarest, *having[plain(text)]} - {index}
        found.append([other for other in sorted(others) if holds(texts[other], text)])
    return found
