"""Comments in a playbook file. Their authors hid them from readers, so no agent gets them as rules."""

import re
from collections.abc import Container

from playbooks.formats.outline import Outline
from playbooks.text import excerpt, plural

# A comment that starts a line runs until it is closed. One inside a line must close in its paragraph.
_BLOCK = r"^[ \t]*(?:<!--.*?-->|(?P<unclosed><!--.*))"
_INLINE = r"<!--(?:(?!<!--|\n[ \t]*\n).)*?-->"
_LINK = r"^\[(?://|comment)\]: +(?:#|<>) [^\n]*"  # Markdown's idiom: a link that nothing refers to.
# These are matched only to be passed over: an escape, a code span, and an export's notes on an entry.
_KEPT = r"\\[<`]|(?<!`)(?P<ticks>`+)(?!`)[^\n]*?(?<!`)(?P=ticks)(?!`)| <!-- filmroom \{[^<>\n]*\} -->$"
_ANYWHERE = re.compile(rf"{_KEPT}|(?P<comment>{_BLOCK}|{_INLINE}|{_LINK})", re.DOTALL | re.MULTILINE)
_AT_LINE_START = re.compile(rf"(?P<comment>^(?=<){_BLOCK})", re.DOTALL | re.MULTILINE)
_GAP = "\0"  # A file's text never holds this.


def without_comments(text: str, literal: Container[int], outline: Outline, *, inline: bool = True) -> str:
    """`literal` has the numbers of the lines, such as code, on which no comment can start."""
    # The search runs over a copy of the same length, in which those lines have no comment's opening.
    searched = "\n".join(
        re.sub(r"<!|\[", lambda mark: "." * len(mark[0]), line) if number in literal else line
        for number, line in enumerate(text.split("\n"))
    )
    kept, comments, done = [], [], 0
    for match in (_ANYWHERE if inline else _AT_LINE_START).finditer(searched):
        if match["unclosed"]:
            opening = excerpt(match["unclosed"])
            outline.warnings.append(f"A comment is never closed, so it was read as text: {opening}")
        elif match["comment"]:
            start = match.end() - len(match[0].lstrip())
            kept.append(text[done:start])
            comments.append(text[start : match.end()])
            done = match.end()
    if not comments:
        return text
    outline.warnings.append(
        f"Left out {plural(len(comments), 'comment')}, starting with {excerpt(comments[0])}"
    )
    lines = _GAP.join([*kept, text[done:]]).split("\n")
    return "\n".join(_close_gaps(line) for line in lines if _GAP not in line or line.strip(f"{_GAP} \t"))


def _close_gaps(line: str) -> str:
    if _GAP not in line:
        return line
    return re.sub(rf"(?:^|(?<=\s))(?:{_GAP} *)+", "", line).replace(_GAP, "").rstrip()
