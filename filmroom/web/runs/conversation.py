"""A run's messages as they are read: calls with their results, faults marked, a page at a time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from playbooks.models import Run
from playbooks.traces.messages import Message
from playbooks.traces.unread import marked_lines

PAGE_MESSAGES = 200
PAGE_CHARACTERS = 300_000
HEADINGS = {
    "fault": "Where it went wrong, as a model judged",
    "problem": "A known problem shows here",
    "lesson": "A lesson comes from here",
}


@dataclass
class Step:
    """A message, with the results that answer its calls straight away."""

    line: int
    message: dict[str, Any]  # A copy. It and its calls' results gain `marks`, and a call gains its `result`.
    count: int = 1
    size: int = 0
    turn: dict[str, Any] = field(default_factory=dict)  # The turn that starts here, if one does.


def context(run: Run, messages: Sequence[Message], found: dict[str, Any] | None, line: int) -> dict[str, Any]:
    """For runs/conversation.html: the page that holds this line.

    `found` is what `in_run` gives. Without it nothing is marked, so no model's opinion shows.
    """
    marks = {at: said for at, said in _marks(run, found).items() if at < len(messages)} if found else {}
    steps = _fold(messages, marks)
    _note_turns(run, steps)
    pages = _split(steps)
    shown = next((page for page in reversed(pages) if page[0].line <= line), [])
    start = shown[0].line if shown else 0
    stop = start + sum(step.count for step in shown)
    return {
        "steps": shown,
        "count": len(messages),
        "calls": sum(len(message.get("tool_calls", ())) for message in messages),
        "is_paged": len(pages) > 1,
        "start": start,
        "stop": stop,
        "later": len(messages) - stop,
        "decisive": next((at for at in sorted(marks) if marks[at][0]["is_fault"]), None),
        "unread": marked_lines(messages),
    }


def _marks(run: Run, found: dict[str, Any]) -> dict[int, list[dict[str, Any]]]:
    """The Reflector's faults. If it placed none, where the run shows its problems, or else its lessons."""
    lessons = run.reflection.lessons if hasattr(run, "reflection") else []
    faults = [each for each in found["findings"] if each.mistake and each.message is not None]
    placed = (
        [("fault", each.message, each.mistake) for each in faults]
        or [("problem", lines[0], problem.title) for problem, lines in found["problems"] if lines]
        or [("lesson", each["lines"][0], each["do"]) for each in lessons if each.get("lines")]
    )
    marks = defaultdict(list)
    for kind, line, text in placed:
        marks[line].append({"heading": HEADINGS[kind], "is_fault": kind != "lesson", "text": text})
    return marks


def _fold(messages: Sequence[Message], marks: dict[int, list[dict[str, Any]]]) -> list[Step]:
    """A result that came after another message keeps its place, since the order may be what went wrong."""
    steps: list[Step] = []
    waiting: list[dict[str, Any]] = []
    for line, message in enumerate(messages):
        shown = {**message, "line": line, "marks": marks.get(line, [])}
        can_fold = message["role"] == "tool" and not marked_lines([message])
        answered = (at for at, call in enumerate(waiting) if call["id"] == message.get("tool_call_id"))
        if can_fold and (at := next(answered, None)) is not None:
            waiting.pop(at)["result"] = shown
            steps[-1].count += 1
        else:
            waiting = [dict(call) for call in message.get("tool_calls", ())]
            steps.append(Step(line, {**shown, "tool_calls": list(waiting)}))
        steps[-1].size += len(str(message))
    return steps


def _note_turns(run: Run, steps: list[Step]) -> None:
    """A turn may repeat all that came before it, so it starts where the last one stopped."""
    turns = [turn for turn in run.turns.only("run", "ranges", "usage", "started_at") if turn.ranges]
    if len(turns) < 2 or not steps:
        return
    ends = {turn.pk: max(stop for _, stop in turn.ranges) for turn in turns}
    lines, start = [step.line for step in steps], 0
    for number, turn in enumerate(sorted(turns, key=lambda turn: (ends[turn.pk], turn.pk)), 1):
        step = steps[bisect_right(lines, start) - 1]
        if ends[turn.pk] > start and not step.turn:
            step.turn = {"number": number, "started_at": turn.started_at, **turn.usage}
        start = ends[turn.pk]


def _split(steps: list[Step]) -> list[list[Step]]:
    pages: list[list[Step]] = []
    count = size = 0
    for step in steps:
        count, size = count + step.count, size + step.size
        if not pages or count > PAGE_MESSAGES or size > PAGE_CHARACTERS:
            pages.append([])
            count, size = step.count, step.size
        pages[-1].append(step)
    return pages
