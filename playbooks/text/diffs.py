"""Comparing and combining wordings, word by word."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from os.path import commonprefix

import regex

from playbooks.text import sentences
from playbooks.text.sentences import UNSPACED

Piece = tuple[str, str]  # "same", "del" or "ins", and the text.
Edit = tuple[int, int, str]  # The words from one index up to another, and what replaces them.

# In a script without spaces, each character counts as a word.
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\W{UNSPACED}]+[ \t]*|\s+|.[ \t]*", regex.DOTALL)
_SEPARATOR = regex.compile(r"(?!!)\p{Terminal_Punctuation}?\s*")  # In code, "!" is a negation.
_SENTENCE_END = regex.compile(r"\n|[.!?]\s|[。！？]")
_SENTENCE = regex.compile(rf".*?(?:{_SENTENCE_END.pattern})|.+", regex.DOTALL)
MOST_PAIRS = 1_500_000  # Matching words is quadratic, so longer texts are matched in parts.
PHRASE_WORDS = 8  # So many words in a row are seldom the same by chance.


def compare(before: str, after: str) -> list[Piece]:
    """The "same" and "del" pieces spell `before`; the "same" and "ins" pieces spell `after`."""
    return _join(list(_compare(_WORD.findall(before), _WORD.findall(after))))


def fold(pieces: list[Piece], around: int) -> list[Piece]:
    """Mark as "fold" the unchanged text that is more than `around` characters from any change."""
    if len(pieces) < 2:
        return pieces
    folded = []
    for index, (kind, text) in enumerate(pieces):
        start = around if index else 0
        end = len(text) - (around if index < len(pieces) - 1 else 0)
        if kind != "same" or end - start < around:
            folded.append((kind, text))
            continue
        # Words stay whole, if there is a space nearby to cut at.
        start = text.rfind(" ", start // 2, start) + 1 or start
        end = text.find(" ", end, end + around // 2) + 1 or end
        folded += [("same", text[:start]), ("fold", text[start:end]), ("same", text[end:])]
    return _join(folded)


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


def combine(base: str, theirs: str, ours: str) -> tuple[str, bool]:
    """Both changes of `base`, and whether all of theirs fitted. Where both changed a word, ours is kept."""
    split = _WORD.findall
    if len(split(base)) * max(len(split(theirs)), len(split(ours))) > MOST_PAIRS:
        split = _SENTENCE.findall
    words = split(base)
    own = list(_edits(words, split(ours)))
    others = [edit for edit in _edits(words, split(theirs)) if edit not in own]
    fitting = [edit for edit in others if not any(_clash(edit, mine) for mine in own)]
    combined, done = [], 0
    for start, end, replacement in sorted([*fitting, *own], key=lambda edit: edit[:2]):
        combined += [*words[done:start], replacement]
        done = end
    return "".join([*combined, *words[done:]]), len(fitting) == len(others)


def _clash(one: Edit, other: Edit) -> bool:
    if one[0] == one[1] == other[0] == other[1]:
        # Two new sentences can follow one another. Two new words in one place are rivals.
        are_sentences = _SENTENCE_END.search(one[2]) and _SENTENCE_END.search(other[2])
        return not are_sentences or one[2] in other[2] or other[2] in one[2]
    return one[0] < other[1] and other[0] < one[1]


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


def _edits(words: list[str], new: list[str]) -> Iterator[Edit]:
    matcher = SequenceMatcher(None, words, new, autojunk=len(words) * len(new) > MOST_PAIRS)
    for tag, i, j, k, m in matcher.get_opcodes():
        if tag != "equal":
            yield i, j, "".join(new[k:m])


def _compare(old: list[str], new: list[str], by_line: bool = True) -> Iterator[Piece]:
    """Texts too long to match word by word are cut into shorter ones, at places where they agree."""
    start = _count_shared(old, new)
    end = _count_shared(old[start:][::-1], new[start:][::-1])
    head, tail = "".join(old[:start]), "".join(old[len(old) - end :])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    yield "same", head
    if len(old) * len(new) <= MOST_PAIRS:
        yield from _compare_words(old, new)
    elif by_line:
        old, new = ("".join(words).splitlines(keepends=True) for words in (old, new))
        for _, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes():
            yield from _compare(_WORD.findall("".join(old[i:j])), _WORD.findall("".join(new[k:m])), False)
    elif cut := _find_cut(old, new):
        yield from _compare(old[: cut[0]], new[: cut[1]], False)
        yield from _compare(old[cut[0] :], new[cut[1] :], False)
    else:
        yield from (("del", "".join(old)), ("ins", "".join(new)))
    yield "same", tail


def _count_shared(old: list[str], new: list[str]) -> int:
    differences = (index for index, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differences, min(len(old), len(new)))


def _find_cut(old: list[str], new: list[str]) -> tuple[int, int] | None:
    """Where a phrase from near the middle of `old` starts in each text."""
    for share in (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8):
        at = int(len(old) * share)
        phrase = old[at : at + PHRASE_WORDS]
        places = [index for index in range(len(new)) if new[index : index + PHRASE_WORDS] == phrase]
        if at and places:
            return at, min((abs(place - at), place) for place in places)[1]
    return None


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
