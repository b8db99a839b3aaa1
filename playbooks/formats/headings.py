"""An entry's section is the path of all the headings above it, led by the files that it is limited to."""

import textwrap
from typing import Any

from playbooks.limits import MAX_SECTION_CHARS

SEPARATOR = " > "
# As Claude Code, Cursor and Windsurf, and Copilot name them.
SCOPE_FIELDS = ("paths", "globs", "applyto")

_EVERY_FILE = {"**", "**/*"}


class Path:
    """The headings that are open at one place in a file."""

    def __init__(self) -> None:
        self.open: list[tuple[float, str]] = []

    def enter(self, level: float, title: str) -> None:
        self.open = [heading for heading in self.open if heading[0] < level] + [(level, title)]

    def __str__(self) -> str:
        return join(*(title for _, title in self.open))


def join(*titles: str) -> str:
    return SEPARATOR.join(title for title in titles if title)


def scope_of(fields: dict[str, Any]) -> str:
    """A heading that says which files the front matter limits its rules to, if it does."""
    if str(fields.get("alwaysapply")).lower() == "true":  # Cursor then ignores the globs.
        return ""
    patterns = []
    for name in SCOPE_FIELDS:
        value = fields.get(name, [])
        for each in value if isinstance(value, list | dict) else [value]:
            if pattern := " ".join(str(each).split()):
                patterns.append(pattern)
    if not patterns or _EVERY_FILE.intersection(patterns):
        return ""
    return f"Only for files matching {', '.join(f'`{pattern}`' for pattern in patterns)}"


def split_overlong(section: str) -> tuple[str, str]:
    """The outer headings that fit in a section's name, and the rest, which each entry's text must carry."""
    if len(section) <= MAX_SECTION_CHARS:
        return section, ""
    end = section.rfind(SEPARATOR, 0, MAX_SECTION_CHARS + len(SEPARATOR))
    if end > 0:
        return section[:end], section[end + len(SEPARATOR) :]
    return textwrap.wrap(section, MAX_SECTION_CHARS - 1)[0] + "…", section
