"""Instruction files such as AGENTS.md and CLAUDE.md. Entries are cut from the source lines, unaltered."""

import json
import re
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt

from playbooks.formats.ace import is_numbered
from playbooks.formats.outline import (
    KINDS,
    Item,
    Outline,
    infer_kind,
    one_line,
    split_front_matter,
    trim,
)
from playbooks.limits import KEY

_MARKER = re.compile(r" {0,3}[-*+](?: {1,4}(?! )| |\t|$)")
_KEYED = re.compile(rf"\[({KEY})\](?= |$)(.*?)(?: <!-- filmroom (\{{[^<>]*\}}) -->)?")
# Text that would not read as itself behind `[key] `, and so starts on the next line.
_OWN_LINE = re.compile(r"\s|```|~~~|#|[-*+>|] |\d+[.)] |(?i:helpful ?=)|.*(?:<!-- filmroom |helpful ?=)")


@dataclass
class _Block:
    kind: str
    start: int
    level: int = 0
    title: str = ""
    # For an item of a list: whether it is the first.
    opens: bool = False


def read_markdown(text: str) -> Outline:
    fields, text = split_front_matter(text)
    outline = Outline("markdown")
    if fields:
        outline.warnings.append(f"The front matter was left out: {', '.join(fields)}.")
    lines = text.split("\n")
    # Text pasted from a web page has no-break spaces after `#` and `-`.
    blocks = _blocks(text.replace("\xa0", " "))
    parents: list[_Block] = []
    entries: list[Item] = []
    section, previous, introduced = "", "", False
    # A block runs up to the next, so lines that the parser keeps no token for are not lost.
    for block, end in zip(blocks, [block.start for block in blocks[1:]] + [len(lines)], strict=True):
        source = trim("\n".join(lines[block.start : end]))
        if block.kind == "heading":
            parents = [parent for parent in parents if parent.level < block.level] + [block]
            section = _section_name(parents, outline.sections)
            outline.add_section(section)
        elif block.kind != "hr" and source:
            item = _list_item(source, section) if block.kind == "list_item" else Item(source, section)
            if block.kind != "list_item" or block.opens:
                introduced = _belongs_to_previous(block, previous, entries)
            if introduced and not item.key:
                gap = "\n" if lines[block.start - 1].strip() else "\n\n"
                entries[-1].content += gap + source
            else:
                introduced = False
                entries.append(item)
        previous = block.kind
    for item in entries:
        if not item.key:
            item.kind = infer_kind(item.section, item.content)
        outline.add(item)
    return outline


def write_markdown(outline: Outline) -> str:
    blocks = []
    for section, items in outline.by_section().items():
        if section:
            # Markdown drops a heading's last run of #, so a name that ends in one needs another.
            blocks.append(f"## {section}{' #' * section.endswith('#')}\n")
        if items:
            blocks.append("".join(map(_write_item, items)))
    return "\n".join(blocks)


def _blocks(text: str) -> list[_Block]:
    """Top-level blocks, with a bulleted list as its items. Numbered steps stay together."""
    tokens = MarkdownIt("commonmark").enable("table").disable("inline").parse(text)
    blocks = [_Block("start", 0)]
    in_bullets = False
    for position, token in enumerate(tokens):
        kind = token.type.removesuffix("_open")
        if token.level == 0:
            in_bullets = kind == "bullet_list"
        if token.map is None:
            continue
        if kind == "heading" and token.level == 0:
            title = one_line(tokens[position + 1].content)
            blocks += [_Block(kind, token.map[0], int(token.tag[1]), title), _Block("start", token.map[1])]
        elif kind == "hr" and token.level == 0:
            blocks += [_Block(kind, token.map[0]), _Block("start", token.map[1])]
        elif token.level == 0 and not in_bullets:
            blocks.append(_Block(kind, token.map[0]))
        elif token.level == 1 and in_bullets:
            blocks.append(_Block(kind, token.map[0], opens=tokens[position - 1].type == "bullet_list_open"))
    return blocks


def _section_name(parents: list[_Block], taken: list[str]) -> str:
    """A heading's own words, or its parent's too where `Examples` would otherwise merge with another."""
    title = parents[-1].title
    return " / ".join(parent.title for parent in parents[-2:]) if title in taken else title


def _belongs_to_previous(block: _Block, previous: str, entries: list[Item]) -> bool:
    """`Never do these:` must stay with its list, and a sentence with the code that it explains."""
    if previous != "paragraph":
        return False
    return block.kind in ("fence", "code_block", "table") or entries[-1].content.rstrip("*_").endswith(
        (":", "：")
    )


def _list_item(source: str, section: str) -> Item:
    first, *rest = source.split("\n")
    marker = _MARKER.match(first.replace("\xa0", " "))
    width = marker.end() if marker else 0
    first, rest = first[width:], [re.sub(rf"^ {{1,{max(width, 2)}}}", "", line) for line in rest]
    keyed = _KEYED.fullmatch(first)
    if not keyed or not (keyed[3] or is_numbered(keyed[1])):
        return Item(trim("\n".join([first, *rest])), section)
    content = trim("\n".join([keyed[2].removeprefix(" "), *rest]))
    notes = _read_notes(keyed[3])
    kind = notes["kind"] if notes.get("kind") in KINDS else infer_kind(section, content)
    return Item(content, section, keyed[1], kind, str(notes.get("summary", "")), notes.get("pinned") is True)


def _read_notes(comment: str | None) -> dict[str, Any]:
    try:
        return json.loads(comment or "{}")
    except (ValueError, RecursionError):
        return {}


def _write_item(item: Item) -> str:
    content = trim(item.content)
    lines = content.split("\n")
    first = "" if _OWN_LINE.match(lines[0]) else " " + lines.pop(0)
    notes: dict[str, Any] = {"summary": item.summary, "pinned": item.pinned}
    notes["kind"] = item.kind != infer_kind(item.section, content) and item.kind
    notes = {name: value for name, value in notes.items() if value}
    if notes or not is_numbered(item.key):
        encoded = json.dumps(notes, ensure_ascii=False).replace("<", "\\u003c").replace(">", "\\u003e")
        first += f" <!-- filmroom {encoded} -->"
    return "\n".join([f"- [{item.key}]{first}", *(f"  {line}" if line else "" for line in lines)]) + "\n"
