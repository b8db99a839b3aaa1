"""Codex rollouts: the items of the Responses API, one a line, among events that mostly repeat them."""

import re
from typing import Any

from playbooks.errors import Invalid
from playbooks.text import plural
from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_list, as_text, pick
from playbooks.traces.messages import Message, convert_messages, normalise_messages
from playbooks.traces.stitching.exchanges import read_tools
from playbooks.traces.trace import Trace, read_time, read_usage, seconds_between
from playbooks.traces.unread import gap_message, unread_message

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# What Codex itself writes in the user's name: its surroundings, the project's rules and commands' output.
_NOTES = (
    "# AGENTS.md instructions",
    "<environment_context>",
    "<skill>",
    "<subagent_notification>",
    "<turn_aborted>",
    "<user_instructions>",
    "<user_shell_command>",
)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)$", re.MULTILINE)


def recognises(record: dict[str, Any]) -> bool:
    is_line = record.get("type") in _TYPES or ("type" in record and "timestamp" in record)
    return is_line and isinstance(record.get("payload"), dict)


def split(record: dict[str, Any]) -> list[tuple[str, Any]]:
    return [("", record)]


def read_codex(lines: list[dict[str, Any]]) -> Trace:
    def payloads(kind: str) -> list[Any]:
        return [line["payload"] for line in lines if line["type"] == kind]

    # A fork's file has its own heading first, and then that of the session it came from.
    head = next(iter(payloads("session_meta")), None)
    messages = convert_messages(_items(lines), lenient=True)
    if not any(message["role"] != "system" for message in messages):
        raise Invalid("It holds no messages.")
    for message in messages:
        if message["role"] == "tool" and _command_failed(message):
            message["is_error"] = True
    totals = (pick(event.get("info"), "total_token_usage") for event in reversed(payloads("event_msg")))
    usage = read_usage(next(filter(None, totals), None))
    times = [time for line in lines if (time := read_time(line.get("timestamp")))]
    usage.seconds = seconds_between(times)
    instructions = pick(head, "base_instructions", "instructions")
    models = (pick(context, "model") for context in reversed(payloads("turn_context")))
    return Trace(
        normalise_messages(messages, pick(instructions, "text") or instructions),
        id=as_text(pick(head, "id")),
        conversation=as_text(pick(head, "id")),
        tools=read_tools(pick(head, "dynamic_tools")),
        tags=["codex"],
        model=as_text(next(filter(None, models), None)),
        started_at=min(times, default=None),
        usage=usage,
        agent_version=as_text(pick(head, "cli_version")),
    )


def _items(lines: list[dict[str, Any]]) -> list[Any]:
    items: list[Any] = []
    for line in lines:
        kind, payload = line["type"], line["payload"]
        if kind == "response_item" and payload.get("role") == "user":
            items += _apart_from_notes(payload)
        elif kind == "response_item":
            # A snapshot of the working tree, for undoing, is no part of the conversation.
            items += [] if payload.get("type") == "ghost_snapshot" else [payload]
        elif kind == "compacted" and payload.get("message"):
            items.append({"role": "system", "content": payload["message"]})
        elif kind == "event_msg" and payload.get("type") == "error":
            text = f"[The model call failed: {as_text(payload.get('message'))}]"
            items.append({"role": "assistant", "content": text, "is_error": True})
        elif kind == "event_msg" and payload.get("type") == "thread_rolled_back":
            _roll_back(items, payload.get("num_turns"))
        elif kind not in _TYPES:
            items.append(unread_message(payload, as_text(kind)))
    return items


def _apart_from_notes(message: dict[str, Any]) -> list[Any]:
    blocks = as_list(message.get("content"))
    notes = [block for block in blocks if as_text(pick(block, "text") or block).lstrip().startswith(_NOTES)]
    words = [block for block in blocks if block not in notes]
    parts = (("system", notes), ("user", words))
    return [{**message, "role": role, "content": content} for role, content in parts if content]


def _roll_back(items: list[Any], turns: Any) -> None:
    starts = [index for index, item in enumerate(items) if item.get("role") == "user"]
    if isinstance(turns, int) and turns > 0 and starts:
        undone = starts[-turns:]
        items[undone[0] :] = [
            gap_message(f"The user rewound to here, and abandoned {plural(len(undone), 'turn')}.")
        ]


def _command_failed(result: Message) -> bool:
    """Codex reports an exit code in JSON, or in a heading above the command's output."""
    if stated := _EXIT_CODE.search(result["content"][:300].partition("\nOutput:")[0]):
        return int(stated[1]) != 0
    return bool(pick(pick(unwrap_json(result["content"]), "metadata"), "exit_code"))
