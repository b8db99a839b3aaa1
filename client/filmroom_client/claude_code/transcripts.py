"""The part of a Claude Code transcript that is worth sending: the conversation, in Anthropic's shape.

The server reads imported transcripts by the same rules. A test holds the two together.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from filmroom_client.errors import log
from filmroom_client.values import encode

Line = dict[str, Any]

MAX_BYTES = 10 * 1024 * 1024
# What Claude Code itself writes in the user's name: reminders, and the output of commands and tasks.
NOTES = re.compile(
    r"(?:\s*<(system-reminder|ide_\w+|local-command-\w+|bash-std\w+|task-notification)>.*?(?:</\1>|\Z))+",
    re.DOTALL,
)
REQUEST_COPY = "api-request-blob"  # A type of line that repeats a message.
# Attachments that Claude Code adds to any session. One of them holds Filmroom's own context.
ROUTINE = re.compile(
    r"\w*(?:reminder|listing|delta|usage|permissions|snapshot)|hook_(?:success|additional_context)"
    r"|(?:plan|auto)_mode\w*|budget_usd|date|date_change|environment|model|output_style"
)
# How it opens what it writes for /exit and the like.
HOUSEKEEPING = ("<command-", "<local-command", "Caveat: ")


def conversation(path: Path) -> list[Line]:
    """The main conversation's lines, each once. Sub-agents appear in it as tool calls."""
    by_id = {
        line["uuid"]: _with_message(line)
        for line in _objects(path)
        if isinstance(line.get("uuid"), str) and not line.get("isSidechain")
    }
    lines = _without_rewinds(by_id)
    for line, after in pairwise(line for line in lines if not line.get("isAttachment")):
        # A command that is meant for the model is followed by its prompt or by the reply. /model is not.
        if command := _command(line):
            is_prompt = after.get("isMeta") and not _text(after).startswith(HOUSEKEEPING)
            if is_prompt or after["type"] == "assistant":
                line["message"]["content"], after["isMeta"] = command, False
    return [line for line in lines if not line.get("isMeta") and not line.get("isCompactSummary")]


def messages(lines: list[Line]) -> list[dict[str, Any]]:
    turns: dict[str, dict[str, Any]] = {}
    gaps: list[str] = []
    for line in lines:
        gaps += line.get("gaps", [])
        if line["type"] == "user" and _text(line).startswith(HOUSEKEEPING[:2]):
            continue
        notes, blocks = _apart_from_notes(line)
        said = [("system", notes), (line["type"], blocks)]
        # A call's result has to follow the call.
        for role, content in reversed(said) if _holds_result(blocks) else said:
            if content:
                # The lines of one reply repeat its id.
                key = f"{role} {line['message'].get('id') or line['uuid']}"
                turn = turns.setdefault(key, {"role": role, "content": []})
                turn["content"] += content
                if gaps:
                    turn["gaps"], gaps = gaps, []
    for longest in (MAX_BYTES, 20_000, 2_000, 200):
        shortened = _shorten(list(turns.values()), longest)
        if len(encode(shortened)) <= MAX_BYTES:
            break
    return list(shortened)


def _with_message(line: Line) -> Line:
    """A line of another type that still holds part of the conversation, as an ordinary line."""
    kind, message, attachment = line.get("type"), line.get("message"), line.get("attachment")
    if (
        kind not in ("user", "assistant", REQUEST_COPY)
        and isinstance(message, dict)
        and message.get("content")
    ):
        # The server keeps a part that it does not know, and reports it.
        unknown = {"content": [{"type": kind, "message": message}]}
        return {**line, "type": "system", "message": unknown}
    if not isinstance(attachment, dict) or ROUTINE.fullmatch(name := str(attachment.get("type"))):
        return line
    if name != "queued_command":
        unknown = {"content": [{"type": f"attachment:{name}", "attachment": attachment}]}
        return {**line, "type": "system", "message": unknown, "isMeta": False, "isAttachment": True}
    # What the person typed while the agent was working.
    kind = "system" if attachment.get("commandMode") == "task-notification" else "user"
    message = {"content": attachment.get("prompt")}
    return {**line, "type": kind, "message": message, "isMeta": False, "isQueued": True}


def _is_said(line: Line) -> bool:
    message = line.get("message")
    return bool(
        line.get("type") in ("user", "assistant", "system")
        and isinstance(message, dict)
        and message.get("content")
        and message.get("model") != "<synthetic>"  # Claude Code's own notices.
    )


def _is_request(line: Line) -> bool:
    if line.get("type") != "user" or not _is_said(line):
        return False
    blocks = _apart_from_notes(line)[1]
    is_aside = any(line.get(flag) for flag in ("isMeta", "isCompactSummary", "isQueued"))
    return bool(blocks) and not is_aside and not _holds_result(blocks)


def _parent(line: Line) -> str:
    """After a compaction the chain starts again, and only the second field links it to what came before."""
    return str(line.get("parentUuid") or line.get("logicalParentUuid") or "")


def _without_rewinds(by_id: dict[str, Line]) -> list[Line]:
    """The lines with messages, less each branch that the person left by going back to an earlier point.

    Parallel calls fork the chain too, so only a fork between branches that hold requests is a rewind.
    """
    asking: set[str] = set()
    # Going backwards, the first branch to reach a line is the one that was continued last.
    branches = defaultdict(list)
    for uuid in [uuid for uuid, line in reversed(by_id.items()) if _is_request(line)]:
        while uuid in by_id and uuid not in asking:
            asking.add(uuid)
            branches[_parent(by_id[uuid])].append(uuid)
            uuid = _parent(by_id[uuid])
    abandoned = {uuid for parent, siblings in branches.items() if parent for uuid in siblings[1:]}
    kept, left_out, is_linked = [], 0, False
    for uuid, line in by_id.items():
        if uuid in abandoned or _parent(line) in abandoned:
            abandoned.add(uuid)
            left_out += _is_said(line)
        elif _is_said(line):
            if left_out:
                count = f"{left_out:,} message{'' if left_out == 1 else 's'}"
                line["gaps"] = [f"The user rewound to here, and abandoned {count}."]
            elif is_linked and _is_request(line) and not _parent(line):
                # A broken chain looks the same as a rewind to the very start, so nothing is left out.
                line["gaps"] = ["The user may have rewound to the start, and abandoned all above."]
            kept.append(line)
            left_out, is_linked = 0, bool(_parent(line))
    return kept


def _blocks(line: Line) -> list[Any]:
    content = line["message"]["content"]
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _block_text(block: Any) -> str:
    return str(block.get("text", "")) if isinstance(block, dict) and block.get("type") == "text" else ""


def _text(line: Line) -> str:
    return _block_text(_blocks(line)[0]).lstrip()


def _holds_result(blocks: list[Any]) -> bool:
    return any(isinstance(block, dict) and block.get("type") == "tool_result" for block in blocks)


def _command(line: Line) -> str:
    """A slash command as the person typed it."""
    text = _text(line)
    if line["type"] != "user" or not text.startswith("<command-"):
        return ""
    tags = ("command-name", "command-args")
    return " ".join(text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip() for tag in tags).strip()


def _apart_from_notes(line: Line) -> tuple[list[Any], list[Any]]:
    """The blocks that Claude Code wrote in the user's name, and the rest."""
    notes, blocks = [], []
    for block in _blocks(line):
        text = _block_text(block)
        if line["type"] == "user" and (note := NOTES.match(text)):
            notes.append({"type": "text", "text": note[0].strip()})
            if rest := text[note.end() :].strip():
                blocks.append({"type": "text", "text": rest})
        else:
            blocks.append(block)
    return notes, blocks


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
