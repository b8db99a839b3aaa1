"""Comparing and combining wordings, word by word."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from os.path import commonprefix

import regex

from playbooks.text import sentences
from playbooks.text.sentences import UNSPACED

Piece = tuple[str, str]  # "same", "del" or "ins", and the text.

# In a script without spaces, each character counts as a word.
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\W{UNSPACED}]+[ \t]*|\s+|.[ \t]*", regex.DOTALL)
_SEPARATOR = regex.compile(r"(?!!)\p{Terminal_Punctuation}?\s*")  # In code, "!" is a negation.
MOST_PAIRS = 1_500_000  # Matching words is quadratic, so longer texts are matched line by line.


def compare(before: str, after: str) -> list[Piece]:
    """The "same" and "del" pieces spell `before`; the "same" and "ins" pieces spell `after`."""
    return _join(list(_compare(before, after)))


def missing(before: str, after: str) -> list[Piece]:
    """`before`, with "del" on each word that the merged text `after` would lose.

    Sentences may move. Within a sentence a word must keep its place, because a "not" that survives only in
    another sentence is lost all the same.
    """
    if sentences.plain(before) == sentences.plain(after):
        return [("same", before)]
    kept = [_keys(_WORD.findall(sentence)) for sentence in _lines_and_sentences(after)]
    whole = set(kept)
    pieces, done = [], 0
    for sentence in _lines_and_sentences(before):
        start = before.index(sentence, done)
        pieces.append(("same", before[done:start]))
        done = start + len(sentence)
        words = _WORD.findall(sentence)
        pieces += [("same", sentence)] if _keys(words) in whole else _mark_lost(words, kept)
    return _join([*pieces, ("same", before[done:])])


def lost_words(before: str, after: str) -> list[str]:
    return [text.strip() for kind, text in missing(before, after) if kind == "del"]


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


def _join(pieces: list[Piece]) -> list[Piece]:
    runs = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(kind, "".join(text for _, text in run)) for kind, run in runs]


def _lines_and_sentences(text: str) -> list[str]:
    return [sentence for line in text.splitlines() for sentence in sentences.split(line)]


def _keys(words: list[str]) -> tuple[str, ...]:
    """Words as a merge compares them: without case, spaces, commas and full stops."""
    return tuple(word.strip().lower() for word in words if not _SEPARATOR.fullmatch(word))


def _mark_lost(words: list[str], kept: list[tuple[str, ...]]) -> list[Piece]:
    """Align one sentence with the kept sentence that shares most words with it."""
    keys = _keys(words)
    own = set(keys)
    closest = max(kept, key=lambda other: (len(own.intersection(other)), -len(other)), default=())
    matcher = SequenceMatcher(None, keys, closest, autojunk=len(keys) * len(closest) > MOST_PAIRS)
    matched = {start + step for start, _, size in matcher.get_matching_blocks() for step in range(size)}
    kinds = ("same" if position in matched else "del" for position in range(len(keys)))
    return [("same" if _SEPARATOR.fullmatch(word) else next(kinds), word) for word in words]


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
