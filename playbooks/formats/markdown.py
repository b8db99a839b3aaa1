"""Instruction files such as AGENTS.md and CLAUDE.md. Entries are cut from the source lines, unaltered."""

import json
import re
from collections.abc import Iterator
from typing import Any

from playbooks.formats import headings
from playbooks.formats.ace import is_generated, is_numbered
from playbooks.formats.blocks import CODE, Block, continues, parse, read_blocks
from playbooks.formats.comments import without_comments
from playbooks.formats.outline import (
    INCLUDE,
    KINDS,
    Item,
    Outline,
    Stamp,
    infer_kind,
    split_front_matter,
    trim,
)
from playbooks.limits import KEY

_MARKER = re.compile(r" {0,3}[-*+](?: {1,4}(?! )| |\t|$)")
_KEYED = re.compile(rf"\[({KEY})\](?= |$)(.*?)(?: <!-- filmroom (\{{[^<>]*\}}) -->)?")
# Text that would not read as itself behind `[key] `, and so starts on the next line.
_OWN_LINE = re.compile(r"\s|```|~~~|#|[-*+>|] |\d+[.)] |(?i:helpful ?=)|.*(?:<!--|helpful\s?=)")
_STAMP = re.compile(r"^<!-- filmroom export ([\w -]+?) -->$", re.MULTILINE)
_MAY_HOLD_COMMENT = re.compile(r"<!--|^\[(?://|comment)\]:", re.MULTILINE)
_INCLUDE = re.compile(r"\s*@(\S+\.[A-Za-z]+|[~.]*/\S+|README)\s*")
_MENTION = re.compile(r"(?<!\S)@(\S+\.(?:mdc?|markdown|txt))\b")
_DEFINITION = re.compile(r"^\[([^\[\]\n]+)\]: .+", re.MULTILINE)


def read_markdown(text: str) -> Outline:
    fields, text = split_front_matter(text)
    outline = Outline("markdown")
    if others := [name for name in fields if name not in headings.SCOPE_FIELDS]:
        outline.warnings.append(f"These fields of the front matter were left out: {', '.join(others)}.")
    if stamps := _STAMP.findall(text):
        # A file that was pasted together from several exports is no one playbook's.
        outline.stamp = Stamp.read(stamps[0]) if len(set(stamps)) == 1 else None
        text = _STAMP.sub("", text)
    if _MAY_HOLD_COMMENT.search(text):
        text = without_comments(text, _literal_lines(text), outline)
    blocks = read_blocks(text)
    is_export = all(_looks_exported(block) for block in blocks if block.kind != "heading")
    definitions = {match[1].casefold(): match[0] for match in _definitions(blocks)}
    scope = headings.scope_of(fields)
    for path, group in _groups(blocks, is_export):
        section = headings.join(scope, path)
        outline.add_section(section)
        if group:
            for item in _items(group, section, is_export):
                outline.add(item if item.key else _complete(item, definitions, outline))
    if not is_export and not stamps:
        _warn_of_bare_headings(outline)
    return outline


def write_markdown(outline: Outline) -> str:
    blocks = []
    for section, items in outline.by_section().items():
        if section:
            # Markdown drops a heading's last run of #, so a name that ends in one needs another.
            blocks.append(f"## {_hide_comments(section)}{' #' * section.endswith('#')}\n")
        if items:
            blocks.append("".join(map(_write_item, items)))
    if outline.stamp:
        blocks.append(f"<!-- filmroom export {outline.stamp} -->\n")
    return "\n".join(blocks)


def _literal_lines(text: str) -> set[int]:
    """The lines of code, and of exported entries whose own text holds a comment."""
    lines = text.split("\n")
    literal: set[int] = set()
    for token in parse(text, html=True):
        if token.map is None:
            continue
        keyed = token.type == "list_item_open" and _KEYED.fullmatch(lines[token.map[0]][2:])
        if token.type in CODE or (keyed and _read_notes(keyed[3]).get("verbatim")):
            literal.update(range(*token.map))
    return literal


def _groups(blocks: list[Block], is_export: bool) -> Iterator[tuple[str, list[Block]]]:
    """The blocks of each entry, under their path of headings. A heading itself gives no blocks."""
    path = headings.Path()
    group: list[Block] = []
    for block in blocks:
        is_break = block.kind in ("heading", "hr") or _keyed(block, is_export)
        if group and not is_break and _joins(group, block, is_export):
            group.append(block)
            continue
        if _introduces_headings(group, block, path):
            path.enter(block.level - 0.5, " ".join(group[0].source.split()))
        elif group:
            yield str(path), group
        group = [] if block.kind in ("heading", "hr") else [block]
        if block.kind == "heading":
            path.enter(block.level, _show_comments(block.title))
            yield str(path), []
    if group:
        yield str(path), group


def _joins(group: list[Block], block: Block, is_export: bool) -> bool:
    return not _keyed(group[0], is_export) and continues(group, block)


def _introduces_headings(group: list[Block], block: Block, path: headings.Path) -> bool:
    """`Never do these:` straight above subheadings is a heading of theirs."""
    if len(group) != 1 or group[0].kind != "paragraph" or not group[0].ends_in_colon:
        return False
    return block.kind == "heading" and bool(path.open) and block.level > path.open[-1][0]


def _items(group: list[Block], section: str, is_export: bool) -> Iterator[Item]:
    first = group[0]
    if len(group) > 1 or first.kind != "list_item":
        source = first.source + "".join(block.gap + block.source for block in group[1:])
    elif keyed := _keyed(first, is_export):
        content = trim("\n".join([keyed[2].removeprefix(" "), *_unindent(first)[1:]]))
        notes = _read_notes(keyed[3])
        kind = notes["kind"] if notes.get("kind") in KINDS else infer_kind(section, content)
        yield Item(
            content, section, keyed[1], kind, str(notes.get("summary", "")), notes.get("pinned") is True
        )
        return
    else:
        source = trim("\n".join(_unindent(first)))
    included = [_INCLUDE.fullmatch(line) for line in source.split("\n")]
    if first.kind not in CODE and all(included):
        yield from (Item(match[1], section, kind=INCLUDE) for match in included if match)
    else:
        yield Item(source, section, kind=infer_kind(section, source))


def _complete(item: Item, definitions: dict[str, str], outline: Outline) -> Item:
    """An entry is served alone, so it takes along the links and footnotes that it refers to."""
    if item.kind != INCLUDE:
        outline.mentions += _MENTION.findall(item.content)
        for label in re.findall(r"\[([^\[\]\n]+)\](?![(:])", item.content):
            if (definition := definitions.get(label.casefold())) and definition not in item.content:
                item.content += f"\n\n{definition}"
    return item


def _definitions(blocks: list[Block]) -> Iterator[re.Match[str]]:
    for block in blocks:
        if block.kind not in CODE:
            yield from _DEFINITION.finditer(block.source)


def _warn_of_bare_headings(outline: Outline) -> None:
    used: set[str] = set()
    for section in {item.section for item in outline.items}:
        titles = section.split(headings.SEPARATOR)
        used.update(headings.join(*titles[:end]) for end in range(1, len(titles) + 1))
    for name in outline.sections:
        if name not in used:
            outline.warnings.append(f"No text stands under this heading, so no agent will read it: {name}")


def _unindent(item: Block) -> list[str]:
    """The lines of a list's item, without its bullet."""
    first, *rest = item.source.split("\n")
    marker = _MARKER.match(first.replace("\xa0", " "))
    width = marker.end() if marker else 0
    return [first[width:], *(re.sub(rf"^ {{1,{max(width, 2)}}}", "", line) for line in rest)]


def _looks_exported(block: Block) -> bool:
    return _keyed(block, is_export=True) is not None


def _keyed(block: Block, is_export: bool) -> re.Match[str] | None:
    """A bullet that starts with an entry's key. In `[PROJ-1234] is the format`, the brackets are prose."""
    keyed = _KEYED.fullmatch(_unindent(block)[0]) if block.kind == "list_item" else None
    if keyed is None or keyed[3] or is_generated(keyed[1]):
        return keyed
    return keyed if is_export and is_numbered(keyed[1]) and keyed[1] == keyed[1].lower() else None


def _read_notes(comment: str | None) -> dict[str, Any]:
    try:
        return json.loads(comment or "{}")
    except (ValueError, RecursionError):
        return {}


def _hide_comments(title: str) -> str:
    return re.sub(r"<(\\*)!--", r"<\\\1!--", title)


def _show_comments(title: str) -> str:
    return re.sub(r"<\\(\\*)!--", r"<\1!--", title)


def _write_item(item: Item) -> str:
    content = trim(item.content)
    lines = content.split("\n")
    first = "" if _OWN_LINE.match(lines[0]) else " " + lines.pop(0)
    notes: dict[str, Any] = {"summary": item.summary, "pinned": item.pinned}
    notes["kind"] = item.kind != infer_kind(item.section, content) and item.kind
    notes["verbatim"] = "<!--" in content
    notes = {name: value for name, value in notes.items() if value}
    if notes or not is_generated(item.key):
        encoded = json.dumps(notes, ensure_ascii=False).replace("<", "\\u003c").replace(">", "\\u003e")
        first += f" <!-- filmroom {encoded} -->"
    return "\n".join([f"- [{item.key}]{first}", *(f"  {line}" if line else "" for line in lines)]) + "\n"
