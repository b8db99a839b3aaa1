"""Claude Code transcripts. A file is one run, even if it resumes an earlier conversation.

The client's hook reads the same files, and can import nothing from here. A test holds the two together.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from itertools import zip_longest
from typing import Any

from playbooks.errors import Invalid
from playbooks.text import plural
from playbooks.traces.content import as_list, as_text, pick
from playbooks.traces.messages import Message, convert_messages, join_turn, normalise_messages
from playbooks.traces.shape import text_message
from playbooks.traces.trace import Trace, Usage, add_usage, read_time, read_usage, seconds_between
from playbooks.traces.unread import mark_gap, unread_message

# What Claude Code itself writes in the user's name: reminders, and the output of commands and tasks.
_NOTES = re.compile(
    r"(?:\s*<(system-reminder|ide_\w+|local-command-\w+|bash-std\w+|task-notification)>.*?(?:</\1>|\Z))+",
    re.DOTALL,
)
_REQUEST_COPY = "api-request-blob"  # A type of line that repeats a message.
# Attachments that Claude Code adds to any session. One of them holds Filmroom's own context.
_ROUTINE = re.compile(
    r"\w*(?:reminder|listing|delta|usage|permissions|snapshot)|hook_(?:success|additional_context)"
    r"|(?:plan|auto)_mode\w*|budget_usd|date|date_change|environment|model|output_style"
)
_NOT_A_REQUEST = ("<bash-input>", "Caveat: The messages", "[Request interrupted")


@dataclass(eq=False)
class Line:
    uuid: str
    parent: str
    run: str
    is_sidechain: bool
    time: datetime | None
    version: str
    # Lines without messages are kept too, because they link the others.
    messages: list[Message] = field(default_factory=list)
    is_aside: bool = False
    is_queued: bool = False
    is_command: bool = False
    is_attachment: bool = False
    reply: str = ""
    model: str = ""
    usage: Usage = field(default_factory=Usage)

    @property
    def request(self) -> str:
        """What the person typed."""
        said = (m["content"].strip() for m in self.messages if m["role"] == "user" and not self.is_aside)
        return next(filter(None, said), "")


def recognises(record: dict[str, Any]) -> bool:
    if "type" not in record or "role" in record:
        return False
    marks = {"sessionId", "parentUuid", "leafUuid", "messageId"}
    return bool(marks & record.keys() or pick(record.get("message"), "role"))


def split(record: dict[str, Any]) -> list[tuple[str, Any]]:
    is_sidechain = bool(record.get("isSidechain"))
    names = [record.get("sessionId"), record.get("agentId") if is_sidechain else None]
    line = Line(
        uuid=as_text(record.get("uuid")),
        # After a compaction the chain starts again, and only the second field links it to what came before.
        parent=as_text(pick(record, "parentUuid", "logicalParentUuid")),
        run="-".join(map(as_text, filter(None, names))),
        is_sidechain=is_sidechain,
        time=read_time(record.get("timestamp")),
        version=as_text(record.get("version")),
        is_aside=bool(record.get("isMeta") or record.get("isCompactSummary")),
    )
    message, attachment = record.get("message"), record.get("attachment")
    if record["type"] in ("user", "assistant") and not (isinstance(message, dict) and "content" in message):
        raise Invalid("Its `message` has no `content`.")
    if record["type"] == "assistant":
        line.messages = convert_messages([{"role": "assistant", "content": record["message"]["content"]}])
        line.reply, line.model = as_text(pick(message, "id")), as_text(pick(message, "model"))
        line.usage = read_usage(pick(message, "usage"))
        line.usage.cost = read_usage({"cost": record.get("costUSD")}).cost
    elif record["type"] == "user":
        # A summary is the model's own, and a line with a source is what a tool, such as Skill, loaded.
        is_users = not pick(record, "sourceToolUseID") and not record.get("isCompactSummary")
        _hear(line, record["message"]["content"], is_users)
    elif pick(attachment, "type") == "queued_command":
        # What the person typed while the agent was working, unless a background task sent it.
        line.is_queued, line.is_aside = True, False
        _hear(line, pick(attachment, "prompt"), pick(attachment, "commandMode") != "task-notification")
    elif (kind := as_text(pick(attachment, "type"))) and not _ROUTINE.fullmatch(kind):
        line.is_attachment = True
        line.messages = [unread_message({"type": f"attachment:{kind}", "attachment": attachment})]
    elif pick(message, "content") and record["type"] != _REQUEST_COPY:
        line.messages = [unread_message({"type": record["type"], "message": message})]
    return [("", line)] if line.messages or line.uuid else []


def read_claude_code(lines: list[Line]) -> Trace:
    # A resumed session repeats its earlier lines.
    first = {line.uuid or id(line): line for line in reversed(lines)}
    lines = [line for line in lines if first[line.uuid or id(line)] is line]
    everything = [line for line in lines if line.messages]
    if not everything:
        raise Invalid("It holds no messages.")
    # A sub-agent's lines are a run only in a file of their own.
    is_sub_agent = all(line.is_sidechain for line in everything)
    said = _without_rewinds([line for line in lines if line.is_sidechain == is_sub_agent])
    times = [line.time for line in everything if line.time]
    # Each line of a reply repeats its usage so far. An abandoned branch was paid for too.
    usage = add_usage({line.reply or id(line): line.usage for line in everything}.values())
    usage.seconds = seconds_between(times)
    models = [line.model for line in said if line.model and line.model != "<synthetic>"]
    return Trace(
        normalise_messages(_join_replies(said)),
        task=_task([line for line in said if not line.is_attachment]),
        id=said[-1].run,
        conversation=said[-1].run,
        tags=["claude-code"],
        model=models[-1] if models else "",
        started_at=min(times, default=None),
        usage=usage,
        agent_version=said[-1].version,
    )


def _hear(line: Line, content: Any, is_users: bool) -> None:
    """Read a line in the user's name, telling the person's words from Claude Code's."""
    notes, blocks = [], []
    for block in as_list(content):
        text = block.get("text") if pick(block, "type") == "text" else block
        if not isinstance(text, str):
            blocks.append(block)
            continue
        if note := _NOTES.match(text):
            notes.append(text_message("system", note[0].strip()))
            text = text[note.end() :].strip()
        if text.lstrip().startswith("<command-") and (name := _inside("command-name", text)):
            line.is_command, text = True, f"{name} {_inside('command-args', text)}".strip()
        if text:
            blocks.append(text)
    rest = convert_messages([{"role": "user" if is_users else "system", "content": blocks}]) if blocks else []
    # A call's result has to follow the call.
    line.messages = rest + notes if rest and rest[0]["role"] == "tool" else notes + rest


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _without_rewinds(lines: list[Line]) -> list[Line]:
    """The lines with messages, less each branch that the person left by going back to an earlier point.

    Parallel calls fork the chain too, so only a fork between branches that hold requests is a rewind.
    """
    asking: set[str] = set()  # The lines at or below which the person made a request.
    # Going backwards, the first branch to reach a line is the one that was continued last.
    by_id = {line.uuid: line for line in lines}
    branches: dict[str, list[str]] = defaultdict(list)
    for line in reversed(lines):
        above: Line | None = line if line.uuid and line.request and not line.is_queued else None
        while above and above.uuid not in asking:
            asking.add(above.uuid)
            if above.parent:
                branches[above.parent].append(above.uuid)
            above = by_id.get(above.parent) if above.parent else None
    abandoned = {uuid for siblings in branches.values() for uuid in siblings[1:]}
    kept, left_out, is_linked = [], 0, False
    for line in lines:
        if line.uuid in abandoned or line.parent in abandoned:
            abandoned.update(filter(None, [line.uuid]))
            left_out += len(line.messages)
        elif line.messages:
            if left_out:
                reason = f"The user rewound to here, and abandoned {plural(left_out, 'message')}."
                mark_gap(line.messages[0], reason)
            elif is_linked and line.request and not line.parent:
                # A broken chain looks the same as a rewind to the very start, so nothing is left out.
                mark_gap(line.messages[0], "The user may have rewound to the start, and abandoned all above.")
            kept.append(line)
            left_out, is_linked = 0, bool(line.parent)
    return kept


def _join_replies(lines: list[Line]) -> list[Message]:
    """One reply spans several lines, with the results of its parallel calls in between."""
    messages: list[Message] = []
    replies: dict[str, Message] = {}
    for line in lines:
        for message in line.messages:
            is_reply = line.reply and message["role"] == "assistant"
            turn = replies.setdefault(line.reply, message) if is_reply else message
            if turn is message:
                messages.append(message)
            else:
                join_turn(turn, message)
    return messages


def _task(lines: list[Line]) -> str:
    for line, after in zip_longest(lines, lines[1:]):
        is_housekeeping = line.is_command and not (after and _answers_command(after))
        if line.request and not line.request.startswith(_NOT_A_REQUEST) and not is_housekeeping:
            return line.request
    return ""


def _answers_command(line: Line) -> bool:
    """A command that is meant for the model is followed by its prompt or by the reply. /model is not."""
    first = line.messages[0]
    is_prompt = line.is_aside and first["role"] == "user" and not first["content"].startswith(_NOT_A_REQUEST)
    return is_prompt or (first["role"] == "assistant" and line.model != "<synthetic>")
