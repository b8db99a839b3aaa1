"""A session's lines as turns: a prompt and the work that it set off, with its context, time and tokens."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from filmroom_client import places
from filmroom_client.claude_code.transcripts import Line

TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")


@dataclass
class Turn:
    lines: list[Line] = field(default_factory=list)
    context_id: str | None = None

    @property
    def replies(self) -> list[dict[str, Any]]:
        """The last line of each. The lines of one reply repeat its id and its usage."""
        said = [line for line in self.lines if line["type"] == "assistant"]
        return list({line["message"].get("id") or line["uuid"]: line["message"] for line in said}.values())

    @property
    def started_at(self) -> datetime | None:
        with suppress(KeyError, TypeError, ValueError):
            return datetime.fromisoformat(self.lines[0]["timestamp"])
        return None

    @property
    def usage(self) -> dict[str, int]:
        spent = [reply["usage"] for reply in self.replies if isinstance(reply.get("usage"), dict)]
        counts = {name: [one[name] for one in spent if isinstance(one.get(name), int)] for name in TOKENS}
        return {name: sum(found) for name, found in counts.items() if found}


def split(lines: list[Line]) -> list[Turn]:
    """Every turn has a reply. What follows the last reply belongs to that turn."""
    turns, has_reply = [Turn()], False
    for line in lines:
        if has_reply and _prompt_texts(line):
            turns.append(Turn())
            has_reply = False
        turns[-1].lines.append(line)
        has_reply |= line["type"] == "assistant"
    if not has_reply:
        unanswered = turns.pop()
        if turns:
            turns[-1].lines += unanswered.lines
    return turns


def mark(prompt: str) -> str:
    """What the notes keep of a prompt, to find it in the transcript later."""
    return places.digest(prompt.strip())


def link(turns: list[Turn], prompts: list[tuple[str, str | None]]) -> None:
    """Give each turn the context that was fetched for its prompt. `prompts` are marks and context ids."""
    unused, unmatched = list(prompts), []
    for turn in turns:
        marks = {mark(text) for line in turn.lines for text in _prompt_texts(line)}
        if found := next((prompt for prompt in unused if prompt[0] in marks), None):
            unused.remove(found)
            turn.context_id = found[1]
        else:
            unmatched.append(turn)
    # Claude Code rewrites some prompts, such as those with a pasted file. They are taken in order.
    for turn, (_, context_id) in zip(unmatched, unused, strict=False):
        turn.context_id = context_id


def _prompt_texts(line: Line) -> list[str]:
    """Empty for a reply, and for a tool's result, which is also filed under the user."""
    content = line["message"]["content"]
    if line["type"] != "user":
        return []
    if not isinstance(content, list):
        return [str(content)]
    blocks = [block for block in content if isinstance(block, dict)]
    if any(block.get("type") == "tool_result" for block in blocks):
        return []
    return [str(block.get("text", "")) for block in blocks]
