"""Showing Markdown that nobody vouches for, and naming an entry by its own words."""

import re
from collections import Counter
from collections.abc import Sequence
from html import unescape
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from playbooks.models import Delta, Entry, Revision
from playbooks.text import excerpt, sentences

LONGEST = 50_000  # Characters. Parsing more would hold up the page.
_LETTERS = re.compile(r"[^\W\d_]+")
_TAG = re.compile(r"<[^>]*>")

# Without the rules for links and images, their addresses stay in sight as text and nothing is fetched.
_parser = MarkdownIt("js-default", {"breaks": True}).disable(
    ["link", "image", "reference", "entity", "code", "lheading"]
)


def markdown(text: str | None, kind: str = "") -> SafeString:
    """HTML for an entry or a message. If formatting would hide a word of it, it is shown as typed."""
    text = str(text or "")
    if kind == "code" and "```" not in text:
        return format_html('<div class="markdown"><pre>{}</pre></div>', text)
    if len(text) <= LONGEST:
        html = _parser.render(text)
        shown = unescape(_TAG.sub(" ", html))
        if Counter(_LETTERS.findall(text)) <= Counter(_LETTERS.findall(shown)):
            return format_html('<div class="markdown" dir="auto">{}</div>', mark_safe(html))
    return format_html('<div class="prose" dir="auto">{}</div>', text)


def is_formatted(text: str) -> bool:
    """Whether `markdown` shows other characters than were typed."""
    return unescape(_TAG.sub("", markdown(text))).split() != text.split()


def plain_text(text: str, length: int = 140) -> str:
    """The start of a Markdown text on one line, without its marks."""
    return excerpt(" ".join(_paragraphs(text[: length * 4])) or text, length)


def headline(subject: Delta | Entry | Revision, length: int = 80) -> str:
    """What it is about: its summary, or else its first heading or sentence."""
    wording = subject
    if isinstance(wording, Entry):  # One that has left the playbook is named by its last wording.
        last = wording.revision or wording.revisions.order_by("pk").last()
        if last is None:
            return wording.key
        wording = last
    if wording.summary or wording.kind == "code":
        return excerpt(wording.summary or wording.content, length, whole_words=True)
    first = next(iter(_paragraphs(wording.content[: length * 4])), wording.content)
    sentence = next(iter(sentences.split(first)), "")
    return excerpt(sentence, length, whole_words=True).removesuffix(".") or str(subject)


def subtitle(entry: Entry) -> str:
    """What its headline leaves out: its words if the headline is a summary, and otherwise its section."""
    wording = entry.current
    return excerpt(wording.content, 100) if wording.summary else wording.section


def _paragraphs(text: str) -> list[str]:
    found = (
        "".join(" " if part.type.endswith("break") else part.content for part in block.children or [block])
        for block in _parser.parse(text)
    )
    return [paragraph for paragraph in found if paragraph.strip()]


def _heading(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """A text's own headings stay out of the page's outline."""
    return '<p class="heading">' if tokens[index].nesting > 0 else "</p>"


def _fence(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    token = tokens[index]
    label = f"<small>{escape(token.info)}</small>" if token.info.strip() else ""
    return f"<pre>{label}{escape(token.content)}</pre>"


def _item(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """A step keeps the number that its author gave it."""
    number = tokens[index].info
    return f'<li value="{int(number)}">' if number else "<li>"


def _cell(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Alignment would be an inline style, which the content security policy refuses."""
    return f"<{tokens[index].tag}>"


for _name, _rule in {
    "heading_open": _heading,
    "heading_close": _heading,
    "fence": _fence,
    "list_item_open": _item,
    "th_open": _cell,
    "td_open": _cell,
}.items():
    _parser.add_render_rule(_name, _rule)
