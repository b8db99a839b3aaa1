"""A transcript as numbered text within a budget, keeping most of its errors and its ending."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby

from agents.llm.shapes import BYTES_PER_TOKEN
from playbooks.traces.messages import Message, looks_like_error

ENDING = 4  # Messages.
SHORTEST = 120  # Bytes. Below this a message says nothing, and it is better to leave others out.
# A line of a tool result must not pass for the start of another message.
HEADING = re.compile(r"(?<=\n)(?=\[\d+\] )")


def cut_to_tokens(text: str, tokens: int) -> str:
    return _clip(text.encode(errors="replace"), tokens * BYTES_PER_TOKEN)


def is_whole(messages: Sequence[Message], tokens: int) -> bool:
    return sum(len(_render(*item).encode()) + 1 for item in enumerate(messages)) <= tokens * BYTES_PER_TOKEN


def condense(messages: Sequence[Message], tokens: int) -> str:
    """Each message keeps its index in the run, and each cut is marked.

    First the long messages lose their middles, the important ones least. If that is not enough, whole
    messages go, the least important first. The agent's instructions stay in one piece if they take no more
    than a third of the room, since a rule is judged by its exceptions.
    """
    if is_whole(messages, tokens):
        return "\n".join(_render(*item) for item in enumerate(messages))
    texts = [_render(*item).encode() for item in enumerate(messages)]
    weights = _weights(messages)
    room = tokens * BYTES_PER_TOKEN
    instructions = {i: len(text) for i, text in enumerate(texts) if messages[i]["role"] == "system"}
    whole = instructions if sum(instructions.values()) <= room // 3 else {}
    # Among equals the later message stays, as it is nearer to the outcome.
    ranked = sorted(
        range(len(texts)), key=lambda i: (i == len(texts) - 1, i in whole, weights[i], i), reverse=True
    )

    def write(share: int, count: int) -> str:
        kept, lines = set(ranked[:count]), []
        for is_kept, group in groupby(range(len(texts)), kept.__contains__):
            indexes = list(group)
            if is_kept:
                lines += [_clip(texts[i], whole.get(i, share * weights[i])) for i in indexes]
            else:
                lines.append(f"[… messages {indexes[0]} to {indexes[-1]} omitted …]")
        return "\n".join(lines)

    def too_long(share: int, count: int) -> bool:
        return len(write(share, count).encode()) > room

    everything = len(texts)
    if too_long(SHORTEST, everything):
        fitting = bisect_left(range(1, everything + 1), True, key=lambda count: too_long(SHORTEST, count))
        return write(SHORTEST, fitting) if fitting else write(SHORTEST // 4, 1)
    spare = bisect_left(range(SHORTEST + 1, room), True, key=lambda share: too_long(share, everything))
    return write(SHORTEST + spare, everything)


def around(messages: Sequence[Message], lines: Sequence[int], tokens: int) -> str:
    """Some messages, each with the two that led up to it and the one that followed."""
    near = sorted({i for line in lines for i in range(max(line - 2, 0), min(line + 2, len(messages)))})
    shown = [index for index in near if messages[index]["role"] != "system"]
    return "\n".join(cut_to_tokens(_render(i, messages[i]), tokens // len(shown)) for i in shown)


def _render(index: int, message: Message) -> str:
    role = message["role"]
    speaker = f"result of {message.get('name', 'a tool')}" if role == "tool" else role
    if message.get("is_error"):
        speaker += " (error)"
    parts = [f"(thinking: {message['reasoning']})" if message.get("reasoning") else "", message["content"]]
    for call in message.get("tool_calls", []):
        parts.append(f"calls {call['function']['name']} {call['function']['arguments']}")
    parts += [
        f"(a part of unknown meaning and speaker: {part['data']})" for part in message.get("unread", ())
    ]
    parts += [f"(gap in the record: {reason})" for reason in message.get("gaps", ())]
    return HEADING.sub("  ", f"[{index}] {speaker}: " + "\n".join(filter(None, parts)))


def _weights(messages: Sequence[Message]) -> list[int]:
    # What was asked and what was done matter more than what tools listed.
    weights = [2 if message["role"] == "user" or message.get("tool_calls") else 1 for message in messages]
    for index, message in enumerate(messages):
        if message["role"] == "system":
            weights[index] = 3
        elif looks_like_error(message):
            # From the call that failed to what the agent tried next.
            for near in range(max(index - 1, 0), min(index + 2, len(messages))):
                weights[near] = 4
    request = [index for index, message in enumerate(messages) if message["role"] == "user"][:1]
    for index in [*request, *range(len(messages))[-ENDING:]]:
        weights[index] = 5
    return weights


def _clip(text: bytes, size: int) -> str:
    mark_size = 32
    if len(text) <= max(size, 2 * mark_size):
        return text.decode()
    kept = max(size - mark_size, mark_size)
    # The end of a long output is where its error or its total usually is.
    head, tail = (
        text[: kept - kept // 3].decode(errors="ignore"),
        text[-(kept // 3) :].decode(errors="ignore"),
    )
    return f"{head} [… {len(text) - kept} bytes omitted …] {tail}"
