"""Comparing and combining wordings, word by word."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from os.path import commonprefix

Piece = tuple[str, str]  # "same", "del" or "ins", and the text.

_WORD = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+[ \t]*|\s+|.[ \t]*", re.DOTALL
)
MOST_PAIRS = 1_500_000  # Matching words is quadratic. Past this, match lines; past it again, match nothing.


def compare(before: str, after: str) -> list[Piece]:
    """The "same" and "del" pieces spell `before`; the "same" and "ins" pieces spell `after`."""
    pieces = [piece for piece in _compare(before, after) if piece[1]]
    return [(kind, "".join(text for _, text in run)) for kind, run in groupby(pieces, lambda piece: piece[0])]


def missing(before: str, after: str) -> list[Piece]:
    """`before`, with "del" on the words that occur nowhere in `after`. A merge may reorder freely."""
    kept = {word.strip().casefold() for word in _WORD.findall(after)}
    lacking = groupby(
        _WORD.findall(before), lambda word: word[0].isalnum() and word.strip().casefold() not in kept
    )
    return [("del" if lacks else "same", "".join(words)) for lacks, words in lacking]


def carry(base: str, theirs: str, ours: str) -> str | None:
    """Apply our change of `base` on top of theirs. None if both touched the same words."""
    words = _WORD.findall(base)
    if len(words) ** 2 > MOST_PAIRS and base not in (theirs, ours):
        return None
    edits = sorted({edit for side in (theirs, ours) if side != base for edit in _edits(words, side)})
    carried, done = [], -1
    for start, end, replacement in edits:
        if start <= done:
            return None
        carried += [*words[max(done, 0) : start], replacement]
        done = end
    return "".join([*carried, *words[max(done, 0) :]])


def _edits(words: list[str], changed: str) -> Iterator[tuple[int, int, str]]:
    new = _WORD.findall(changed)
    for tag, i, j, k, m in SequenceMatcher(None, words, new, autojunk=False).get_opcodes():
        if tag != "equal":
            yield i, j, "".join(new[k:m])


def _compare(before: str, after: str, by_line: bool = False) -> Iterator[Piece]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    if len(old) * len(new) <= MOST_PAIRS:
        yield from _compare_words(old, new)
    elif by_line:
        yield from (("del", before), ("ins", after))
    else:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
        for tag, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes():
            gone, come = "".join(old[i:j]), "".join(new[k:m])
            yield from [("same", gone)] if tag == "equal" else _compare(gone, come, by_line=True)


def _compare_words(old: list[str], new: list[str]) -> Iterator[Piece]:
    bare = [[word.rstrip(" \t") or word for word in words] for words in (old, new)]
    steps = SequenceMatcher(None, bare[0], bare[1], autojunk=False).get_opcodes()
    gone = come = ""
    for index, (tag, i, j, k, m) in enumerate(steps):
        # A lone "the" between two changes is easier to read as part of one change.
        stray = 0 < index < len(steps) - 1 and j - i == 1 and len(bare[0][i]) <= 3
        if tag != "equal" or stray:
            gone, come = gone + "".join(old[i:j]), come + "".join(new[k:m])
            continue
        yield from _replace(gone, come)
        gone = come = ""
        for was, now, word in zip(old[i:j], new[k:m], bare[0][i:j], strict=True):
            if was == now:
                yield "same", was
            else:  # Only the spaces after it differ.
                yield from (("same", word), ("del", was[len(word) :]), ("ins", now[len(word) :]))
    yield from _replace(gone, come)


def _replace(gone: str, come: str) -> Iterator[Piece]:
    """Leading space that both have is left unmarked, so that code keeps its indentation."""
    shared = len(commonprefix([gone[: len(gone) - len(gone.lstrip())], come]))  # noqa: RUF071 (not paths)
    yield from (("same", gone[:shared]), ("del", gone[shared:]), ("ins", come[shared:]))
