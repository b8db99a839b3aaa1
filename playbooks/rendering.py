"""Entries as the prompt text that an agent reads."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass

from playbooks.models import Kind, Wording
from playbooks.text import count_tokens

PREAMBLE = (
    "# Playbook\nApply the entries that fit the task. Cite each one you use by its key, in square brackets.\n"
)
PREAMBLE_WITHOUT_KEYS = "# Playbook\nApply the entries that fit the task.\n"
# Where a text has no keys, a document that can be fetched is listed as this, followed by its entry's id.
HANDLE = "item."
# The section of text that its author put under no heading.
NO_SECTION = "(no heading)"

_FENCED = re.compile(r"^ *(```|~~~).*?^ *\1", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Served:
    """An entry as one release has it."""

    entry_id: int
    revision_id: int
    key: str
    section: str
    kind: str
    summary: str
    content: str
    pinned: bool
    tokens: int

    @property
    def heading(self) -> str:
        return self.section or NO_SECTION

    @property
    def has_headings(self) -> bool:
        """Whether its own text opens a heading, which the next entry would seem to stand under."""
        return "# " in self.content and bool(_HEADING.search(_FENCED.sub("", self.content)))


def render_entry(key: str | None, wording: Wording | Served) -> str:
    """With no key, a dash shows where the entry starts."""
    title = f"{wording.summary}\n" if wording.kind == Kind.DOCUMENT and wording.summary else ""
    mark = "-" if key is None else f"[{key}]"
    return f"{mark} {title}{wording.content}\n"


def render_fetched(key: str | None, wording: Wording) -> str:
    """A document has its own title, but a rule on its own may mean the opposite without its heading."""
    if wording.kind == Kind.DOCUMENT or wording.section == NO_SECTION:
        return render_entry(key, wording)
    return f"{render_entry(key, wording)}(This stands under the heading: {wording.section})\n"


def render_heading(name: str) -> str:
    return f"\n## {name}\n"


def entry_tokens(key: str, wording: Wording) -> int:
    return 0 if wording.rule else count_tokens(render_entry(key, wording))


def render(entries: Iterable[Served], *, keys: bool = True) -> str:
    """With no entries there is no text: nothing applies, so the agent pays for nothing."""
    parts = []
    above: str | None = NO_SECTION
    for entry in _in_order(entries):
        if entry.heading != above:
            parts.append(render_heading(entry.heading))
        parts.append(render_entry(entry.key if keys else None, entry))
        above = None if entry.has_headings else entry.heading
    preamble = PREAMBLE if keys else PREAMBLE_WITHOUT_KEYS
    return preamble + "".join(parts) if parts else ""


def find_starts(text: str, entries: Iterable[Served]) -> list[int]:
    """Where each entry begins in a text with no keys. A dash does not tell, since entries hold lists."""
    starts, end = [], 0
    for entry in _in_order(entries):
        rendered = render_entry(None, entry)
        if (start := text.find(rendered, end)) >= 0:
            starts.append(start)
            end = start + len(rendered)
    return starts


def _in_order(entries: Iterable[Served]) -> list[Served]:
    """Entries under no heading lead, since any later place is under one."""
    return sorted(entries, key=lambda entry: entry.heading != NO_SECTION)


def added_tokens(entry: Served, opened: Container[tuple[bool, str]]) -> int:
    """The most that an entry adds to a text which has these groups: pinned or not, and the heading."""
    headings = ((entry.pinned, entry.heading) not in opened) + entry.has_headings
    return entry.tokens + headings * count_tokens(render_heading(entry.heading))
