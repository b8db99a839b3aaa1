"""The part of a Claude Code transcript that is worth sending: the conversation, in Anthropic's shape."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filmroom_client.errors import log
from filmroom_client.values import encode

Line = dict[str, Any]

MAX_BYTES = 10 * 1024 * 1024
# How Claude Code opens what it writes in the user's name, for /exit and the like.
HOUSEKEEPING = ("<command-", "<local-command")


def conversation(path: Path) -> list[Line]:
    """The main conversation's lines, each once. Sub-agents appear in it as tool calls."""
    lines = {
        line["uuid"]: line
        for line in _objects(path)
        if line.get("type") in ("user", "assistant")
        and isinstance(line.get("uuid"), str)
        and isinstance(line.get("message"), dict)
        and line["message"].get("content")
        and not any(line.get(flag) for flag in ("isSidechain", "isMeta", "isCompactSummary"))
        and line["message"].get("model") != "<synthetic>"  # Claude Code's own notices.
    }
    return list(lines.values())


def messages(lines: list[Line]) -> list[dict[str, Any]]:
    turns: dict[str, dict[str, Any]] = {}
    for line in lines:
        content = line["message"]["content"]
        if isinstance(content, str) and content.startswith(HOUSEKEEPING):
            continue
        # The lines of one reply repeat its id.
        turn = turns.setdefault(
            line["message"].get("id") or line["uuid"], {"role": line["type"], "content": []}
        )
        turn["content"] += content if isinstance(content, list) else [{"type": "text", "text": content}]
    for longest in (MAX_BYTES, 20_000, 2_000, 200):
        shortened = _shorten(list(turns.values()), longest)
        if len(encode(shortened)) <= MAX_BYTES:
            break
    return list(shortened)


def _objects(path: Path) -> Iterator[Line]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in enumerate(file, 1):
            try:
                line = json.loads(text) if text.strip() else None
            except ValueError:
                log.warning("Line %d of %s is not JSON, and is left out.", number, path)
                continue
            if isinstance(line, dict):
                yield line


def _shorten(value: Any, longest: int) -> Any:
    if isinstance(value, list):
        return [_shorten(item, longest) for item in value]
    if isinstance(value, dict):
        if value.get("type") in ("image", "document") and "source" in value:
            return {"type": "text", "text": f"[{value['type']}]"}
        return {name: _shorten(item, longest) for name, item in value.items()}
    if isinstance(value, str) and len(value) > longest:
        half = longest // 2
        return f"{value[:half]}\n[{len(value) - longest:,} characters left out]\n{value[-half:]}"
    return value
