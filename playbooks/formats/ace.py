"""ACE text: `## SECTION` headings over `[key] helpful=0 harmful=0 :: text` entries.

The format has no escapes of its own. A line of an entry that would read as a heading, a comment or
another entry is written behind a backslash, which leaves every ordinary entry as the ACE tools write it.
"""

import re
from itertools import pairwise

from playbooks.formats import headings
from playbooks.formats.comments import without_comments
from playbooks.formats.outline import Item, Outline, infer_kind, one_line, split_front_matter, trim
from playbooks.limits import KEY

# Any space will do, since a word processor or a web page leaves no-break ones.
COUNTERS = (
    r"helpful\s?=\s?(?P<helpful>\d{1,9}),?\s+harmful\s?=\s?(?P<harmful>\d{1,9})(?:,?\s+neutral\s?=\s?\d+)?"
)

_ENTRY = re.compile(
    rf"(?P<bullet>[-*]\s)?\[(?P<key>[^\[\]]{{1,200}})\](?:\s*{COUNTERS}\s*::|(?=\s|$))(?P<text>.*)",
    re.IGNORECASE,
)
_TRAILING_COUNTERS = re.compile(rf"\s\({COUNTERS}\)$")
_HEADING = re.compile(r"(#{2,6})\s+(\S.*)")
_TITLE = re.compile(r"(#)\s+(\S.*)")
_FENCE = re.compile(r"\s*(```|~~~)")


def is_numbered(key: str) -> bool:
    """Whether this looks like `str-00042` rather than something that prose puts in brackets."""
    return bool(re.fullmatch(KEY, key) and re.search(r"[^\W\d].*-\d{3,}$", key))


def is_generated(key: str) -> bool:
    """Whether this has the very shape of the keys that Filmroom and ACE make, which a ticket's has not."""
    return is_numbered(key) and key == key.lower() and bool(re.search(r"-\d{5,}$", key))


def recognises(text: str, name: str) -> bool:
    lines = [line for line in _lines(text, Outline()) if line.strip() and line[0] != "#"]
    markdown = name.lower().removesuffix(".gz").endswith((".md", ".mdc", ".markdown"))
    if not lines:
        return text.startswith("## ") and not markdown
    # `- [key] text` without counters is a Markdown list, and is read as one.
    entries = [
        bool(match and (_has_counters(match) or not (match["bullet"] or (markdown and _is_prose(match)))))
        for line in lines
        for match in [_entry(line, loose=not markdown and line is lines[0])]
    ]
    return any(entries) and (entries[0] or sum(entries) * 2 >= len(entries) or name.lower().endswith(".txt"))


def read_ace(text: str) -> Outline:
    outline = Outline("ace")
    lines = _lines(text, outline)
    loose = not any((match := _entry(line)) and match["helpful"] for line in lines)
    scope, path = headings.scope_of(split_front_matter(text)[0]), headings.Path()
    has_titles = _has_titles(lines)
    section, head, body = scope, None, list[str]()
    for line in [*lines, None]:
        match = None if line is None else _entry(line, loose)
        if line is not None and (not match or (not loose and _is_prose(match))):
            body.append(line)
            continue
        for heading, own in _split_at_headings(body, head["text"] if head else "", has_titles):
            if heading:
                path.enter(len(heading[1]), one_line(heading[2]))
                section, head = headings.join(scope, str(path)), None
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


def _has_counters(entry: re.Match[str]) -> bool:
    return bool(entry["helpful"] or _TRAILING_COUNTERS.search(entry["text"]))


def _is_prose(entry: re.Match[str]) -> bool:
    """Whether this could be a sentence that starts with a ticket, such as `[PROJ-1234]`."""
    return not _has_counters(entry) and entry["key"] != entry["key"].lower()


def _lines(text: str, outline: Outline) -> list[str]:
    text = split_front_matter(text)[1]
    return without_comments(text, _fenced(text.split("\n")), outline, inline=False).split("\n")


def _fenced(lines: list[str]) -> set[int]:
    """The numbers of the lines in closed, fenced code."""
    fences = [number for number, line in enumerate(lines) if _FENCE.match(line)]
    return {
        number for start, end in zip(fences[::2], fences[1::2], strict=False) for number in range(start, end)
    }


def _has_titles(lines: list[str]) -> bool:
    """Whether `# Title` is a heading in this file. An export has none, and there such a line is text.

    A single one above the first section only names the file, whose sections are then the same without it.
    """
    fenced = _fenced(lines)
    first, second, *_ = [*(line for line in lines if line.strip()), "", ""]
    titles = sum(
        bool(_TITLE.match(line)) and not above.strip() and number not in fenced
        for number, (above, line) in enumerate(pairwise(["", *lines]))
    )
    return bool(_TITLE.match(first) and (titles > 1 or _entry(second)))


def _split_at_headings(
    lines: list[str], opening: str, has_titles: bool
) -> list[tuple[re.Match[str] | None, list[str]]]:
    """The lines between two entries, by heading. A comment in code is no heading."""
    fenced = _fenced([opening, *lines])
    parts: list[tuple[re.Match[str] | None, list[str]]] = [(None, [])]
    for number, (above, line) in enumerate(pairwise([opening, *lines]), 1):
        heading = _HEADING.match(line) or (has_titles and not above.strip() and _TITLE.match(line))
        if heading and number not in fenced:
            parts.append((heading, []))
        else:
            parts[-1][1].append(line[1:] if line.startswith("\\") and _needs_escape(line) else line)
    return parts


def _add(outline: Outline, section: str, head: re.Match[str] | None, lines: list[str]) -> None:
    if head is None:
        content = trim("\n".join(lines))
        if _TITLE.fullmatch(content):
            outline.warnings.append(f"This title was left out, so no agent will read it: {content[2:]}")
        elif content:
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
    return bool(_HEADING.match(bare) or _entry(bare) or bare.startswith("<!--"))


def _write_entry(item: Item) -> str:
    lines = trim(item.content).split("\n")
    first = "" if lines[0][:1].isspace() else " " + lines.pop(0)
    rest = ["\\" + line if _needs_escape(line) else line for line in lines]
    return "\n".join([f"[{item.key}] helpful={item.helpful} harmful={item.harmful} ::{first}", *rest])
