"""ACE text: `## SECTION` headings over `[key] helpful=0 harmful=0 :: text` entries.

The format has no escapes of its own. A line of an entry that would read as a heading or as another
entry is written behind a backslash, which leaves every ordinary entry as the ACE tools write it.
"""

import re

from playbooks.formats.outline import Item, Outline, infer_kind, one_line, split_front_matter, trim
from playbooks.limits import KEY

COUNTERS = r"helpful ?= ?(?P<helpful>\d{1,9}),? +harmful ?= ?(?P<harmful>\d{1,9})(?:,? +neutral=\d+)?"

_ENTRY = re.compile(
    rf"(?P<bullet>[-*] )?\[(?P<key>[^\[\]]{{1,200}})\](?:\s*{COUNTERS}\s*::|(?=\s|$))(?P<text>.*)",
    re.IGNORECASE,
)
_TRAILING_COUNTERS = re.compile(rf" \({COUNTERS}\)$")
_HEADING = re.compile(r"#{2,6}\s+(\S.*)")
_FENCE = re.compile(r"\s*(```|~~~)")


def is_numbered(key: str) -> bool:
    """Whether this looks like `str-00042` rather than something that prose puts in brackets."""
    return bool(re.fullmatch(KEY, key) and re.search(r"[^\W\d].*-\d{3,}$", key))


def recognises(text: str, name: str) -> bool:
    lines = [line for line in split_front_matter(text)[1].split("\n") if line.strip() and line[0] != "#"]
    markdown = name.lower().removesuffix(".gz").endswith((".md", ".mdc", ".markdown"))
    if not lines:
        return text.startswith("## ") and not markdown
    # `- [key] text` without counters is a Markdown list, and is read as one.
    entries = [
        bool(match and (match["helpful"] or not match["bullet"] or _TRAILING_COUNTERS.search(line)))
        for line in lines
        for match in [_entry(line, loose=not markdown and line is lines[0])]
    ]
    return any(entries) and (entries[0] or sum(entries) * 2 >= len(entries) or name.lower().endswith(".txt"))


def read_ace(text: str) -> Outline:
    lines = split_front_matter(text)[1].split("\n")
    loose = not any((match := _entry(line)) and match["helpful"] for line in lines)
    outline = Outline("ace")
    section, head, body = "", None, list[str]()
    for line in [*lines, None]:
        match = None if line is None else _entry(line, loose)
        if line is not None and not match:
            body.append(line)
            continue
        for heading, own in _split_at_headings(body, head["text"] if head else ""):
            if heading:
                section, head = heading, None
                outline.add_section(section)
            _add(outline, section, head, own)
        head, body = match, []
    return outline


def write_ace(outline: Outline) -> str:
    blocks = []
    for section, items in outline.by_section().items():
        lines = [f"## {section}"] * bool(section) + [_write_entry(item) for item in items]
        if lines:
            blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def _entry(line: str, loose: bool = False) -> re.Match[str] | None:
    """In a file without counters (`loose`), any `[word] text` starts an entry."""
    match = _ENTRY.match(line)
    if not match or match["helpful"] or is_numbered(match["key"]):
        return match
    named = len(match["key"]) > 1 and re.fullmatch(KEY, match["key"]) and match["text"].strip()
    return match if loose and named and not match["bullet"] else None


def _split_at_headings(lines: list[str], opening: str) -> list[tuple[str, list[str]]]:
    """The lines between two entries, by heading. A comment in closed, fenced code is no heading."""
    fences = [number for number, line in enumerate([opening, *lines], -1) if _FENCE.match(line)]
    pairs = zip(fences[::2], fences[1::2], strict=False)
    fenced = {number for start, end in pairs for number in range(start, end)}
    parts: list[tuple[str, list[str]]] = [("", [])]
    for number, line in enumerate(lines):
        if number not in fenced and (heading := _HEADING.match(line)):
            parts.append((one_line(heading[1]), []))
        else:
            parts[-1][1].append(line[1:] if line.startswith("\\") and _needs_escape(line) else line)
    return parts


def _add(outline: Outline, section: str, head: re.Match[str] | None, lines: list[str]) -> None:
    if head is None:
        content = trim("\n".join(lines))
        is_title = content.startswith("# ") and "\n" not in content
        if content and not is_title:
            outline.warnings.append(f"Text without a key was kept as an entry: {one_line(content)[:60]}")
            outline.add(Item(content, section, kind=infer_kind(section, content)))
        return
    content = trim("\n".join([head["text"].lstrip(), *lines]))
    counters = head
    if not head["helpful"] and (trailing := _TRAILING_COUNTERS.search(content)):
        counters, content = trailing, content[: trailing.start()]
    helpful, harmful = int(counters["helpful"] or 0), int(counters["harmful"] or 0)
    kind = infer_kind(section, content)
    outline.add(Item(content, section, head["key"], kind, helpful=helpful, harmful=harmful))


def _needs_escape(line: str) -> bool:
    bare = line.lstrip("\\")
    return bool(_HEADING.match(bare) or _entry(bare))


def _write_entry(item: Item) -> str:
    lines = trim(item.content).split("\n")
    first = "" if lines[0][:1].isspace() else " " + lines.pop(0)
    rest = ["\\" + line if _needs_escape(line) else line for line in lines]
    return "\n".join([f"[{item.key}] helpful={item.helpful} harmful={item.harmful} ::{first}", *rest])
