"""Telling the tasks of a list apart in a line or two each."""

from collections.abc import Sequence
from itertools import takewhile

from playbooks.text import excerpt
from playbooks.text.titles import without_wrappers

READ_CHARACTERS = 20_000  # Of each task.
TITLE_CHARACTERS = 160
PREAMBLE_WORDS = 12  # A shared opening that is shorter than this stays.


def titles_of(tasks: Sequence[str]) -> list[str]:
    """Each task's start. A preamble that all of them share is passed over, since it tells none apart."""
    worded = [without_wrappers(task[:READ_CHARACTERS]).split() for task in tasks]
    shared = sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, zip(*worded, strict=False)))
    if shared < PREAMBLE_WORDS or any(len(words) == shared for words in worded):
        shared = 0
    return [
        excerpt(("… " if shared else "") + " ".join(words[shared:]), TITLE_CHARACTERS) for words in worded
    ]
