"""Keys in an entry's own text. Serving changes no word, so with `citations` off a person must reword it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from playbooks.formats import Outline
from playbooks.models import Playbook
from playbooks.runs.evidence import BRACKETED, possible_keys
from playbooks.serving import snapshots, stages
from playbooks.text import excerpt, list_some

Name = TypeVar("Name")

MOST_NAMED = 20
_MAY_HOLD_A_KEY = re.compile(r"\[|-\d")  # Much quicker than finding the keys, and most texts have none.
# Imported and copied entries also point to entries that this playbook never had.
_FOREIGN_KEY = re.compile(r"(?<![\w-])[a-z]{2,12}-0\d{4}(?![\w-])", re.ASCII)


@dataclass(frozen=True)
class Mention:
    key: str  # Of the entry whose text it is.
    title: str
    named: list[str]
    awaits_promotion: bool  # The newest release is free of it, but customers still get an earlier one.


def find_keys(
    playbook: Playbook, texts: Mapping[Name, str], coming: Collection[str] = ()
) -> dict[Name, list[str]]:
    """The keys in each text that has any. `coming` are those of entries that are about to be imported."""
    words = {name: possible_keys(text) for name, text in texts.items() if _MAY_HOLD_A_KEY.search(text)}
    wanted = set().union(*words.values())
    keys = {*coming, *playbook.entries.filter(key__in=wanted).values_list("key", flat=True)}
    keys.update(playbook.deltas.pending().filter(key__in=wanted).values_list("key", flat=True))
    keys.discard("")
    found = {}
    for name, own in words.items():
        foreign = _FOREIGN_KEY.findall(" ".join(BRACKETED.findall(texts[name])))
        if named := (own & keys).union(foreign):
            found[name] = sorted(named)
    return found


def find_served(playbook: Playbook) -> list[Mention]:
    """With `citations` off, the entries that give a key away in staging, in production or in a canary."""
    if playbook.citations:
        return []
    canary = stages.running_canary(playbook)
    earlier = {playbook.production, canary.release if canary else playbook.release} - {playbook.release}
    found: dict[str, Mention] = {}
    for snapshot in (snapshots.current(playbook), *(snapshots.at(playbook, number) for number in earlier)):
        texts = {entry.key: f"{entry.summary}\n{entry.content}" for entry in snapshot.entries}
        for key, named in find_keys(playbook, texts).items():
            title = excerpt(texts[key].strip().partition("\n")[0], 60, whole_words=True)
            found.setdefault(key, Mention(key, title, named, awaits_promotion=snapshot.number in earlier))
    return list(found.values())


def warn_of_served(playbook: Playbook) -> list[str]:
    found = find_served(playbook)
    return _warn([f"{each.key} (until a promotion)" if each.awaits_promotion else each.key for each in found])


def warn_of_file(playbook: Playbook, outline: Outline) -> list[str]:
    """With `citations` off, a warning that names the file's entries that mention a key."""
    if playbook.citations:
        return []
    texts = {index: f"{item.summary}\n{item.content}" for index, item in enumerate(outline.items)}
    found = find_keys(playbook, texts, [item.key for item in outline.items])
    items = [outline.items[index] for index in found]
    return _warn([item.key or f"“{excerpt(item.summary or item.content, 40)}”" for item in items])


def _warn(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    return [
        "Citations are off, but the agent will read, and may repeat, the keys that these entries mention "
        f"until you reword them: {list_some(names, MOST_NAMED)}."
    ]
