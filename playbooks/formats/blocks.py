"""Cutting Markdown into blocks, and telling which of them mean something only together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

from playbooks.formats.outline import one_line, trim

CODE = ("fence", "code_block")

_LISTS = ("list_item", "ordered_list")
_LABEL = re.compile(r"(\*\*|__)[^\n]*[^\n.!。]\1:?")
_SENTENCE_END = re.compile(r"[.!。！][*_\"'”)]*$")
_POINTS_AHEAD = re.compile(r"\b(?:following|follows|these|below)\b", re.IGNORECASE)
# With a comma, "Unless" is likely to have a main clause of its own.
_POINTS_BACK = re.compile(r"\W*(?:Otherwise|Except|Exceptions?|However|Instead|But|Unless(?=[^,]*$))\b")
_OPENING_TAG = re.compile(r"<([A-Za-z][\w-]*)(?:\s[^<>]*)?>")


@dataclass
class Block:
    kind: str
    start: int
    level: int = 0  # Of a heading.
    title: str = ""
    opens: bool = False  # Whether it starts a list, as its first bullet or its step 1.
    source: str = ""
    gap: str = "\n"  # What parts it from the block before.

    @property
    def indent(self) -> int:
        return len(self.source) - len(self.source.lstrip(" "))

    @property
    def ends_in_colon(self) -> bool:
        return self.source.rstrip("*_").endswith((":", "："))

    @property
    def is_label(self) -> bool:
        """A line in bold that stands for a heading."""
        return self.kind == "paragraph" and bool(_LABEL.fullmatch(self.source))


def parse(text: str, *, html: bool = False) -> list[Token]:
    # Text pasted from a web page has no-break spaces after `#` and `-`.
    parser = MarkdownIt("commonmark", {"html": html}).enable("table").disable("inline")
    return parser.parse(text.replace("\xa0", " "))


def read_blocks(text: str) -> list[Block]:
    """Top-level blocks, with a bulleted list as its items. Numbered steps stay together."""
    lines = text.split("\n")
    blocks = list(_join_tagged(list(_starts(parse(text))), lines))
    # A block runs up to the next, so lines that the parser keeps no token for are not lost.
    for block, end in zip(blocks, [block.start for block in blocks[1:]] + [len(lines)], strict=True):
        block.source = trim("\n".join(lines[block.start : end]))
        block.gap = "\n" if lines[block.start - 1].strip() else "\n\n"
    return [block for block in blocks if block.source]


def continues(group: list[Block], block: Block) -> bool:
    """Whether a block belongs with the blocks before it, as a list does with `Never do these:`."""
    first, last = group[0], group[-1]
    if block.kind in (*CODE, "table") or _POINTS_BACK.match(block.source):
        return True
    if block.kind == "ordered_list" and not block.opens:
        return any(each.kind == "ordered_list" for each in group) or last.ends_in_colon
    if block.kind == "list_item" and first.kind == "list_item":
        return block.indent > first.indent  # It is nested by fewer spaces than Markdown asks for.
    if block.kind == "list_item" and (not block.opens or last.kind in (*CODE, "list_item")):
        return any(each.kind == "list_item" for each in group)  # Its list has been introduced.
    if last.ends_in_colon or (last.is_label and not block.is_label):
        return True
    if first.is_label and not block.is_label and group[1].kind not in _LISTS:
        return True
    if block.kind in _LISTS and last.kind in ("paragraph", "blockquote"):
        is_finished = block.gap == "\n\n" and _SENTENCE_END.search(last.source)
        return not is_finished or bool(_POINTS_AHEAD.search(last.source))
    return False


def _starts(tokens: list[Token]) -> Iterator[Block]:
    yield Block("rest", 0)
    in_bullets = False
    for position, token in enumerate(tokens):
        kind = token.type.removesuffix("_open")
        if token.level == 0:
            in_bullets = kind == "bullet_list"
        if token.map is None:
            continue
        start, end = token.map
        if kind == "heading" and token.level == 0:
            yield Block(kind, start, int(token.tag[1]), one_line(tokens[position + 1].content))
            yield Block("rest", end)
        elif kind == "hr" and token.level == 0:
            yield from (Block(kind, start), Block("rest", end))
        elif token.level == 0 and not in_bullets:
            yield Block(kind, start, opens="start" not in token.attrs)
        elif token.level == 1 and in_bullets:
            yield Block(kind, start, opens=tokens[position - 1].type == "bullet_list_open")


def _join_tagged(blocks: list[Block], lines: list[str]) -> Iterator[Block]:
    """All from `<never>` to `</never>` is one block, since the tag says what the text inside means."""
    closings: dict[str, list[int]] = {}
    for number, line in enumerate(lines):
        for name in re.findall(r"</([\w-]+)>", line):
            closings.setdefault(name, []).append(number)
    end = -1
    for block in blocks:
        if block.start <= end:
            continue
        if block.kind == "paragraph" and (tag := _OPENING_TAG.match(lines[block.start])):
            end = next((number for number in closings.get(tag[1], []) if number >= block.start), end)
        yield block
