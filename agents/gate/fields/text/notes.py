"""The line that tells the model that fields were omitted, and how to get them."""

import re
import secrets
from collections.abc import Iterable

from agents.gate.fields import paths
from playbooks.text import excerpt, plural

FETCH_TOOL = "fetch_payload"
REF_CHARS = 12
REF_IN_NOTE = re.compile(rf"{FETCH_TOOL}\W+(?:ref\W+)?([a-z0-9]{{{REF_CHARS}}})\b")
NAMED_CHARS = 80


def new_ref() -> str:
    # It opens with a letter, so that nothing on the way takes it for a number.
    return "p" + "".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(REF_CHARS - 1))


def add_note(pruned: str, whole: str, omitted: Iterable[paths.Pattern], ref: str) -> str:
    """The pruned text with a note in proportion to the saving; the whole text if no note fits."""
    names = list(dict.fromkeys(map(paths.name_of, omitted)))
    listed = excerpt(", ".join(names[:NAMED_CHARS]), NAMED_CHARS)
    note = f'\n[{plural(len(names), "field")} omitted: {listed}. To get all: {FETCH_TOOL}(ref="{ref}")]'
    saved = len(whole) - len(pruned)
    if len(note) > saved / 2:
        note = f"\n[Fields omitted; {FETCH_TOOL} {ref}]"
    return pruned + note if len(note) <= saved else whole
