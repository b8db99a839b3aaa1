"""Claude Code transcripts. A file is one run, even if it resumes an earlier conversation."""

from typing import Any

from playbooks.errors import Invalid
from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import Message, convert_messages, join_turn, normalise_messages
from playbooks.traces.trace import Trace

# What Claude Code itself writes in the user's name.
_NOT_A_REQUEST = (
    "<command-",
    "<local-command",
    "<system-reminder",
    "<ide_",
    "<bash-",
    "Caveat: The messages",
)


def recognises(record: dict[str, Any]) -> bool:
    if "type" not in record or "role" in record:
        return False
    marks = {"sessionId", "parentUuid", "leafUuid", "messageId"}
    return bool(marks & record.keys() or pick(record.get("message"), "role"))


def split(record: dict[str, Any]) -> list[tuple[str, Any]]:
    if record["type"] not in ("user", "assistant"):
        return []
    message = record.get("message")
    if not isinstance(message, dict) or "content" not in message:
        raise Invalid("Its `message` has no `content`.")
    line = {name: record.get(name) for name in ("sessionId", "agentId", "uuid", "isSidechain")}
    line |= {
        "aside": record.get("isMeta") or record.get("isCompactSummary"),
        "reply": message.get("id"),
        "model": message.get("model"),
        "messages": convert_messages([{"role": record["type"], "content": message["content"]}]),
    }
    return [("", line)]


def read_claude_code(lines: list[dict[str, Any]]) -> Trace:
    # A sub-agent's lines are a run only in a file of their own.
    lines = [line for line in lines if not line["isSidechain"]] or lines
    messages: list[Message] = []
    replies: dict[str, Message] = {}
    seen = set()
    for line in lines:
        if line["uuid"] and line["uuid"] in seen:
            continue
        seen.add(line["uuid"])
        for message in line["messages"]:
            # One reply spans several lines, with the results of its parallel calls in between.
            if line["reply"] and message["role"] == "assistant":
                turn = replies.setdefault(line["reply"], message)
                if turn is not message:
                    join_turn(turn, message)
                    continue
            messages.append(message)
    last = lines[-1]
    models = [line["model"] for line in lines if line["model"] and line["model"] != "<synthetic>"]
    agent = last["agentId"] if last["isSidechain"] else None
    return Trace(
        normalise_messages(messages),
        task=_task(lines),
        id="-".join(map(as_text, filter(None, [last["sessionId"], agent]))),
        model=as_text(models[-1]) if models else "",
    )


def _task(lines: list[dict[str, Any]]) -> str:
    said = (
        m["content"].strip()
        for line in lines
        if not line["aside"]
        for m in line["messages"]
        if m["role"] == "user"
    )
    return next((text for text in said if text and not text.startswith(_NOT_A_REQUEST)), "")
