"""JSON in a message, as a person would read it."""

import json
from typing import Any

from playbooks.text import excerpt


def json_object(text: str) -> dict[str, Any] | None:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def gist(text: str, length: int = 200) -> str:
    """The start of a call's arguments, a result or a reply on one line, without a JSON object's marks."""
    if (fields := json_object(text)) is not None:
        text = ", ".join(
            f"{name}: {each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)}"
            for name, each in fields.items()
        )
    return excerpt(text, length)
