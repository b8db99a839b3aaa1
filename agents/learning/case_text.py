"""A case as the text that a large Curator reads."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from agents.learning.cases import Case, Example
from agents.learning.given_entries import entries_given, without_entries
from agents.learning.grouper import describe
from agents.learning.transcripts import around, condense, cut_to_tokens
from playbooks.models import Problem, Transcript
from playbooks.problems import listing
from playbooks.text import plural


def describe_case(case: Case, room: int) -> dict[str, Any]:
    """The values for the prompt. `room` is about the tokens that each run may take for its messages."""
    stored = Transcript.objects.defer("search").in_bulk([run.pk for run in case.runs])
    numbers = count(1)
    return {
        "instructions": _instructions(case, stored.get(case.runs[-1].pk), 4 * room),
        "problem": _problem(case.problem) if case.problem and not case.problem.signature else "",
        "runs": [_run(example, stored.get(example.run.pk), numbers, room) for example in case.examples],
        "successes": [_success(transcript, room) for transcript in case.successes],
    }


def _instructions(case: Case, transcript: Transcript | None, tokens: int) -> str:
    if transcript is None:
        return ""
    messages = without_entries(transcript.messages, entries_given(case.runs[-1], transcript.messages))
    return cut_to_tokens("\n\n".join(m["content"] for m in messages if m["role"] == "system"), tokens)


def _problem(problem: Problem) -> str:
    said = f"{describe(problem, 400)}\nIt has been seen in {plural(problem.run_count, 'run')}."
    has_returned = listing.status_of(problem) == Problem.Status.RETURNED
    return f"{said} It came back after a fix." if has_returned else said


def _run(example: Example, transcript: Transcript | None, numbers: Iterator[int], room: int) -> str:
    run, finding = example.run, example.finding
    if run.success is None:
        lines = ["Nobody reported whether it succeeded."]
    else:
        trust = "verified" if run.is_verified else "not verified"
        lines = [f"It {'succeeded' if run.success else 'failed'}; this outcome is {trust}."]
    if run.source == "human" and run.feedback:
        lines.append(f"A reviewer's feedback: {cut_to_tokens(run.feedback, room // 2)}")
    lines.append(f"Diagnosis: {cut_to_tokens(example.reflection.diagnosis, room)}")
    if finding and finding.mistake:
        lines.append(
            f"Mistake ({finding.confidence} confidence): {cut_to_tokens(finding.mistake, room // 4)}"
        )
        if finding.ignored_entry:
            lines.append(f"The agent had {finding.ignored_entry.key} and did not follow it.")
    if transcript and finding and finding.lines:
        lines.append(around(transcript.messages, finding.lines[:3], room))
    for lesson in example.lessons:
        text = f"When: {lesson['when']}\nDo: {lesson['do']}\nWhy: {lesson['why']}"
        lines.append(f"Lesson {next(numbers)}. {cut_to_tokens(text, 2 * room)}")
    return "\n".join(lines)


def _success(transcript: Transcript, room: int) -> str:
    messages = [message for message in transcript.messages if message["role"] != "system"]
    doubt = "" if transcript.run.is_verified else "That it succeeded is only a model's opinion.\n"
    return doubt + condense(messages, room)
