"""Joining a conversation's turns into one list of messages.

A turn may repeat the whole history, repeat a part of it, or hold only what is new. Nothing says which, so
its messages are compared with those already joined. Two things keep a real repetition, such as a second
"yes", from being taken for history: each turn ends in a place of its own, and a turn that is known to be
later is not looked for among the earlier messages.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from difflib import SequenceMatcher
from itertools import pairwise, takewhile

from playbooks.text.files import unwrap_json
from playbooks.traces.messages import UNKNOWN_TOOL, Message
from playbooks.traces.stitching.damage import CUT, REST_CUT, begins

Key = tuple[str, ...]  # The role, then what was said. Copies of one message have the same key.


@dataclass(frozen=True)
class Report:
    """One turn, as it was reported."""

    messages: list[Message]
    started_at: datetime | None = None
    is_whole: bool = False  # It came as a whole run, so the turns that it was made of may come again.


@dataclass(frozen=True)
class Joined:
    messages: list[Message]
    lines: list[list[int]]  # For each turn, where each of its messages stands in `messages`.


@dataclass(eq=False)
class _Line:
    """One message of the joined conversation."""

    message: Message
    ends_a_turn: bool = False


@dataclass(eq=False)
class _Turn:
    prompts: list[Message]  # The system messages that it opens with.
    said: list[Message]
    keys: list[Key]  # Of `said`.
    is_whole: bool
    lines: list[_Line] = field(default_factory=list)  # Where `said` went.
    prompt_lines: list[_Line] = field(default_factory=list)


def join(reports: Sequence[Report]) -> Joined:
    """The turns are given in their likeliest order. It is certain if each has a time of its own."""
    known: dict[int, Key] = {}
    given = [_read(report, known) for report in reports]
    is_timed = len({report.started_at for report in reports} - {None}) == len(reports)
    lines: list[_Line] = []
    keys: list[Key] = []
    for turn in given if is_timed else _by_history(given):
        places = _cut_history(turn, keys, lines) or _places(turn.keys, keys, lines, is_timed)
        _insert(turn, places, keys, lines)
    lines = _with_prompts(given, lines)
    index = {line: number for number, line in enumerate(lines)}
    return Joined(
        _with_tool_names([line.message for line in lines]),
        [[index[line] for line in turn.prompt_lines + turn.lines] for turn in given],
    )


def without_history(messages: list[Message], earlier: list[Message]) -> list[Message]:
    """A turn's prompts, and what follows the last message that it repeats from `earlier`."""
    turn, held = _read(Report(messages), {}), _read(Report(earlier), {}).keys
    places = _overlap(turn.keys, held) or _repeated(turn.keys, held)
    return turn.prompts + turn.said[max(places, default=-1) + 1 :]


def match(old: list[Message], new: list[Message]) -> dict[int, int]:
    """For each old message that is among the new ones too, its index there."""
    return _common([*map(_key, old)], [*map(_key, new)]) if old else {}


def _read(report: Report, known: dict[int, Key]) -> _Turn:
    """`known` saves work, because turns that repeat the history share their message objects."""
    messages = report.messages
    prompts = list(takewhile(lambda message: message["role"] == "system" and message["content"], messages))
    said = messages[len(prompts) :]
    keys = [known.get(id(message)) or known.setdefault(id(message), _key(message)) for message in said]
    return _Turn(prompts, said, keys, report.is_whole)


def _key(message: Message) -> Key:
    """Ids and reasoning are left out, since frameworks renumber the one and drop the other from history."""
    calls = [call["function"] for call in message.get("tool_calls", [])]
    spelled = (json.dumps([call["name"], unwrap_json(call["arguments"])], sort_keys=True) for call in calls)
    unread = (part["data"] for part in message.get("unread", []) if not message["content"])
    return (message["role"], message["content"].strip(), *spelled, *unread)


def _last_request(keys: list[Key]) -> int:
    """Where the user last spoke. What stands before that may be history."""
    return next((at for at in reversed(range(len(keys))) if keys[at][0] == "user"), 0)


def _by_history(turns: list[_Turn]) -> list[_Turn]:
    """The given order, except that a turn follows the turns whose last exchange it repeats."""
    exchanges = {turn: _exchanges(turn.keys) for turn in turns}
    endings = Counter(found[-1] for found in exchanges.values())
    # An exchange that happened twice does not say which turn is meant.
    repeats = {one for found in exchanges.values() for one, count in Counter(found).items() if count > 1}
    ended_by = {found[-1]: turn for turn, found in exchanges.items() if endings[found[-1]] == 1}
    ordered: dict[_Turn, None] = {}
    opened: set[_Turn] = set()
    waiting = turns[::-1]
    while waiting:
        turn = waiting[-1]
        if turn in opened:
            ordered[waiting.pop()] = None
        else:
            opened.add(turn)
            earlier = [ended_by[one] for one in exchanges[turn] if one in ended_by and one not in repeats]
            waiting += [other for other in reversed(earlier) if other not in opened]
    return list(ordered)


def _exchanges(keys: list[Key]) -> list[tuple[Key, ...]]:
    starts = [at for at, key in enumerate(keys) if at and key[0] == "user"]
    return [tuple(keys[start:stop]) for start, stop in pairwise([0, *starts, len(keys)])]


def _places(turn: list[Key], keys: list[Key], lines: list[_Line], is_timed: bool) -> dict[int, int]:
    """For each of the turn's messages that is joined already, where it stands."""
    for start in _occurrences(turn, keys):
        if not lines[start + len(turn) - 1].ends_a_turn and (start == 0 or not is_timed):
            return {at: start + at for at in range(len(turn))}
    return _overlap(turn, keys) or _repeated(turn, keys)


def _cut_history(turn: _Turn, keys: list[Key], lines: list[_Line]) -> dict[int, int]:
    """A history that a tracer cut short repeats only the beginning, and may stop in mid-message."""
    gap = next((at for at, message in enumerate(turn.said) if REST_CUT in message.get("gaps", ())), 0)
    places = {}
    for at, (message, line) in enumerate(zip(turn.said[:gap], lines, strict=False)):
        if CUT in message.get("gaps", ()) and begins(line.message, message):
            turn.said[at] = line.message
        elif turn.keys[at] != keys[at]:
            break
        places[at] = at
    return places


def _occurrences(turn: list[Key], keys: list[Key]) -> Iterator[int]:
    start = 0
    while turn:
        try:
            start = keys.index(turn[0], start, max(len(keys) - len(turn) + 1, 0))
        except ValueError:
            return
        if keys[start : start + len(turn)] == turn:
            yield start
        start += 1


def _overlap(turn: list[Key], keys: list[Key]) -> dict[int, int]:
    """The usual case: the turn opens with the last messages so far, word for word, and then goes on."""
    for size in range(min(len(turn) - 1, len(keys)), 0, -1):
        if turn[0] == keys[-size] and turn[:size] == keys[-size:]:
            return {at: len(keys) - size + at for at in range(size)}
    return {}


def _repeated(turn: list[Key], keys: list[Key]) -> dict[int, int]:
    """A history that was edited, summarised or stored without its tool calls matches only in places."""
    history = turn[: _last_request(turn)]
    if not history:
        return {}
    places = _common(history, keys)
    # A user's words or a tool's result can recur by chance. History also repeats the agent's answer.
    if not any(turn[at][0] == "assistant" and turn[at + 1][0] == "user" for at in places):
        return {}
    taken = set(places.values())
    for at, place in sorted(places.items()):
        is_free = at and place and at - 1 not in places and place - 1 not in taken
        if is_free and _is_reworded(turn[at - 1], keys[place - 1], places.get(at - 2) == place - 2):
            places[at - 1] = place - 1
    at, place = max(places.items())
    while at + 1 < len(turn) and place + 1 < len(keys) and turn[at + 1] == keys[place + 1]:
        at, place = at + 1, place + 1
        places[at] = place
    return places


def _is_reworded(ours: Key, theirs: Key, follows_same_message: bool) -> bool:
    """Programs add documents to the newest request only, and clear old tool results to save tokens."""
    if ours[0] == theirs[0] == "tool":
        return follows_same_message
    return ours[0] == theirs[0] == "user" and (ours[1] in theirs[1] or theirs[1] in ours[1])


def _common(ours: list[Key], theirs: list[Key]) -> dict[int, int]:
    # Both are reversed so that, of two equal matches, the later one is taken.
    blocks = SequenceMatcher(None, ours[::-1], theirs[::-1], autojunk=False).get_matching_blocks()
    return {
        len(ours) - 1 - here - step: len(theirs) - 1 - there - step
        for here, there, size in blocks
        for step in range(size)
    }


def _insert(turn: _Turn, places: dict[int, int], keys: list[Key], lines: list[_Line]) -> None:
    """A new message goes before the next one that is joined already, or else at the end."""
    before = len(lines)
    for at in reversed(range(len(turn.said))):
        message = turn.said[at]
        if at in places:
            before = places[at]
            held = lines[before].message
            if held is not message:  # One copy may have details that the other lacks.
                is_fuller = len(turn.keys[at][1]) > len(keys[before][1])
                lines[before].message = held | message if is_fuller else message | held
                keys[before] = turn.keys[at] if is_fuller else keys[before]
        else:
            lines.insert(before, _Line(message))
            keys.insert(before, turn.keys[at])
        turn.lines.append(lines[before])
    turn.lines.reverse()
    if turn.lines and not turn.is_whole:
        turn.lines[-1].ends_a_turn = True


def _with_prompts(turns: list[_Turn], lines: list[_Line]) -> list[_Line]:
    """Each wording of the system prompt stands once, where it first took effect."""
    index = {line: number for number, line in enumerate(lines)}
    prompts: dict[str, _Line] = {}
    before: dict[int, list[_Line]] = {}
    end = -1
    for turn in sorted(turns, key=lambda turn: index[turn.lines[-1]] if turn.lines else -1):
        start = 0
        if turn.lines:  # Before the turn's first new message, but never between a call and its result.
            new = (line for line in turn.lines if index[line] > end and line.message["role"] != "tool")
            start, end = index[next(new, turn.lines[_last_request(turn.keys)])], index[turn.lines[-1]]
        for message in turn.prompts:
            if message["content"] not in prompts:
                prompts[message["content"]] = _Line(message)
                before.setdefault(start, []).append(prompts[message["content"]])
            turn.prompt_lines.append(prompts[message["content"]])
    whole = [found for number, line in enumerate(lines) for found in [*before.pop(number, []), line]]
    return whole + before.pop(0, [])


def _with_tool_names(messages: list[Message]) -> list[Message]:
    """A turn can open with the result of a call that the turn before it made."""
    names: dict[str, str] = {}
    for at, message in enumerate(messages):
        names |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls", [])}
        if message.get("name") == UNKNOWN_TOOL and message.get("tool_call_id") in names:
            messages[at] = {**message, "name": names[message["tool_call_id"]]}
    return messages
