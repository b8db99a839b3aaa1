"""A playbook as a file holds it, whatever the format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from typing import Any

import yaml

from playbooks.errors import Invalid
from playbooks.formats.archive import FORMAT, Archive, replay
from playbooks.limits import MAX_KEY_CHARS, MAX_SECTIONS
from playbooks.text import digest

KINDS = ("rule", "code", "troubleshooting", "document")
INCLUDE = "include"  # While a file is read, the kind of an item that only names another file.

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_CODE_SECTION = re.compile(r"snippet|\bcode\W+(?:example|template)|(?:^|> )code$", re.IGNORECASE)
_TROUBLE_SECTION = re.compile(r"troubleshoot|pitfall|mistake|gotcha|known issue", re.IGNORECASE)


@dataclass
class Item:
    content: str
    section: str = ""
    key: str = ""
    kind: str = "rule"
    summary: str = ""
    pinned: bool = False
    helpful: int = 0
    harmful: int = 0
    served: int = 0
    cited: int = 0


@dataclass(frozen=True)
class Stamp:
    """Which playbook and release an export is of."""

    slug: str
    history: str  # Equal for playbooks that have the same first release, as a restored one has.
    release: int
    moment: str  # Tells this release from one of that number in a copy that has gone its own way.

    @classmethod
    def make(cls, slug: str, release: int, first_published: datetime, published: datetime) -> "Stamp":
        history, moment = (digest(at.astimezone(UTC).isoformat())[:8] for at in (first_published, published))
        return cls(slug, history, release, moment)

    @classmethod
    def read(cls, text: str) -> "Stamp | None":
        match = re.fullmatch(r"([\w-]{1,64}) (\w{1,32}) (\d{1,9}) (\w{1,32})", text)
        return cls(match[1], match[2], int(match[3]), match[4]) if match else None

    def __str__(self) -> str:
        return f"{self.slug} {self.history} {self.release} {self.moment}"


@dataclass
class Outline:
    format: str = ""
    sections: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Only Filmroom's own archive has these.
    field_rules: list[dict[str, Any]] = field(default_factory=list)
    archive: Archive | None = None
    stamp: Stamp | None = None
    mentions: list[str] = field(default_factory=list)  # Files that a sentence names, as in `See @git.md`.

    def add_section(self, name: str) -> None:
        if name and name not in self.sections:
            if len(self.sections) == MAX_SECTIONS:
                raise Invalid(f"The playbook has more than the limit of {MAX_SECTIONS:,} sections.")
            self.sections.append(name)

    def add(self, item: Item) -> None:
        if not item.content.strip():
            self.warnings.append(f"{item.key or 'An entry'} has no text and was left out.")
            return
        if item.key and (key := usable_key(item.key)) != item.key:
            self.warnings.append(f"The key {item.key!r} cannot stand in a URL; it becomes {key or 'new'}.")
            item.key = key
        self.add_section(item.section)
        self.items.append(item)

    def extend(self, other: "Outline") -> None:
        for name in other.sections:
            self.add_section(name)
        self.items += other.items
        self.warnings += other.warnings
        self.mentions += other.mentions

    def by_section(self) -> dict[str, list[Item]]:
        """Every entry, with a key. Those in no section lead, as no heading can introduce them."""
        groups: dict[str, list[Item]] = {one_line(name): [] for name in ["", *self.sections]}
        spare = self._spare_keys()
        for item in self.items:
            keyed = item if item.key else replace(item, key=next(spare))
            groups.setdefault(one_line(item.section), []).append(keyed)
        return groups

    def _spare_keys(self) -> Iterator[str]:
        taken = {item.key for item in self.items}
        return (key for number in count(1) if (key := f"misc-{number:05}") not in taken)


def outline_of(archive: Archive) -> Outline:
    """The live entries and field rules as an outline, which carries the whole archive along."""
    live = replay(archive)
    outline = Outline(FORMAT, list(archive.sections), archive=archive)
    if archive.releases:
        first, last = archive.releases[0], archive.releases[-1]
        outline.stamp = Stamp.make(archive.slug[:64], last.number, first.created_at, last.created_at)
    for entry in archive.entries:
        if (revision := live.get(entry.key)) and revision.rule:
            outline.field_rules.append(revision.rule.model_dump())
        elif revision:
            wording = revision.model_dump(include={"content", "section", "kind", "summary", "pinned"})
            wording.update({str(name): count for name, count in entry.counters.items()})
            outline.add(Item(key=entry.key, **wording))
    return outline


def usable_key(key: str) -> str:
    return re.sub(r"[^\w.:-]+", "_", key.strip()).lstrip(".:-")[:MAX_KEY_CHARS]


def one_line(text: str) -> str:
    return " ".join(text.split())


def trim(text: str) -> str:
    """Without the blank lines around it. The first line keeps its indentation, which code needs."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    indent = len(text) - len(text.lstrip())
    return text[text.rfind("\n", 0, indent) + 1 :]


def infer_kind(section: str, content: str) -> str:
    section = section.replace("_", " ")
    if _TROUBLE_SECTION.search(section):
        return "troubleshooting"
    if _CODE_SECTION.search(section) or re.search(r"^[ \t]*(```|~~~)", content, re.MULTILINE):
        return "code"
    return "rule"


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """The YAML fields that open a Markdown file, and the text after them."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    block = (match[1] or "").replace("\xa0", " ")
    try:
        # BaseLoader keeps every scalar as text, so `name: no` is not False.
        fields = yaml.load(block, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # Agents accept `description: Use when: …` and `globs: *.ts`, which YAML does not.
        found = re.findall(r"^([\w-]+):(.*(?:\n[ \t-].*)*)", block, re.MULTILINE)
        fields = {name: _loose_value(value) for name, value in found}
    if not fields or not isinstance(fields, dict):
        return {}, text
    return {key.lower(): value for key, value in fields.items()}, text[match.end() :]


def _loose_value(text: str) -> str | list[str]:
    first, *listed = re.split(r"\n[ \t]*- +", text)
    if listed and not first.strip():
        return [each.strip().strip("\"'") for each in listed]
    return one_line(text)
