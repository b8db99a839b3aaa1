"""Prompts are Django templates in this folder: NAME.md, and NAME.compact.md for small models.

A line reading `=== user ===` parts the system prompt, which is cached, from the user's turn.
Text that Filmroom did not write goes through `{{ text|fence:"name" }}`.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

from django.template import Context, Engine, Library, Template

register = Library()

# The fence's own tag, and the `<|…|>` tokens with which local servers mark the end of a turn.
BREAKOUT = re.compile(r"<(?=\s*/?\s*quoted\b|\|\w+\|>)", re.IGNORECASE)


@register.filter
def fence(text: object, name: str) -> str:
    """Quote untrusted text so that nothing in it can end the quotation."""
    return f'<quoted name="{name}">\n{BREAKOUT.sub("&lt;", str(text))}\n</quoted>'


@cache
def _templates(name: str, compact: bool) -> list[Template]:
    engine = Engine(builtins=[__name__], autoescape=False)
    source = (Path(__file__).parent / f"{name}{'.compact' if compact else ''}.md").read_text(encoding="utf-8")
    # Split before rendering, so that no value can move the boundary.
    return [engine.from_string(part) for part in source.split("\n=== user ===\n")]


def render(name: str, compact: bool, /, **values: Any) -> tuple[str, str]:
    """The system prompt and the user's turn."""
    context = Context(values, autoescape=False, use_l10n=False)
    system, user = (template.render(context).strip() for template in _templates(name, compact))
    return system, user
