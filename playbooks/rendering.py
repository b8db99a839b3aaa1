"""Entries as the prompt text that an agent reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from playbooks.models import Kind, Wording
from playbooks.text import count_tokens

PREAMBLE = (
    "# Playbook\nApply the entries that fit the task. Cite each one you use by its key, in square brackets.\n"
)
PINNED_HEADING = "Always"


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
        return PINNED_HEADING if self.pinned else self.section


def render_entry(key: str, wording: Wording | Served) -> str:
    title = f"{wording.summary}\n" if wording.kind == Kind.DOCUMENT and wording.summary else ""
    return f"[{key}] {title}{wording.content}\n"


def render_heading(name: str) -> str:
    return f"\n## {name}\n"


def entry_tokens(key: str, wording: Wording) -> int:
    return 0 if wording.rule else count_tokens(render_entry(key, wording))


def render(entries: Iterable[Served]) -> str:
    """With no entries there is no text: nothing applies, so the agent pays for nothing."""
    parts = []
    for heading, group in groupby(entries, lambda entry: entry.heading):
        parts.append(render_heading(heading))
        parts.extend(render_entry(entry.key, entry) for entry in group)
    return PREAMBLE + "".join(parts) if parts else ""
