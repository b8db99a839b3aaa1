"""What a run gives away with no model's help. A tool's error that recurs is a problem already."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from playbooks.models import Playbook, Problem, Run, Transcript
from playbooks.problems import sightings
from playbooks.text import digest, excerpt
from playbooks.traces.messages import Message, looks_like_error
from playbooks.traces.shape import Function

LABELS = {
    "tool_error": "a tool gave an error",
    "repeated_call": "the agent repeated a call",
    "cut_off": "it ended without a reply",
    "low_rating": "it was rated low",
}
MOST_ERRORS = 5  # Kinds of error in one run.
READ_AT_ONCE = 5000  # Earlier runs, in one upkeep.
LONE_ERROR_KEPT = timedelta(days=30)
MASK = "…"
_PARTICULAR = re.compile(r"\S+@\S+|\w+://\S+|[\w./\\:-]*\d[\w./\\:-]*(?<![.:])")
_MASKS = re.compile(f"{MASK}(?:[ ,]*{MASK})+")
_STRING_VALUE = re.compile(r'"((?:[^"\\]|\\.)*)"(\s*:)?')


@dataclass(frozen=True)
class Signals:
    names: list[str]
    errors: dict[str, list[int]]  # As `find_errors` gives them.


def read(messages: Sequence[Message]) -> Signals:
    """This takes time in proportion to the run, so do it before taking the playbook's lock."""
    errors = dict(list(find_errors(messages).items())[:MOST_ERRORS])
    present = {
        "tool_error": errors,
        "repeated_call": repeats_a_call(messages),
        "cut_off": is_cut_off(messages),
    }
    return Signals([name for name, found in present.items() if found], errors)


def record(run: Run, signals: Signals) -> None:
    """Note a run's signals, and the tool errors that it shares with others. Call it in a transaction."""
    if signals.errors or "tool_error" in (run.signals or []):
        run.playbook.lock()
        shown = {_problem_for(run.playbook, title): lines for title, lines in signals.errors.items()}
        sightings.record(run, "signal", shown)
    run.signals = signals.names
    Run.objects.filter(pk=run.pk).update(signals=run.signals)


def signals_of(run: Run) -> list[str]:
    """A low rating is not stored with the others, since a rating can come late and its threshold can move."""
    least = run.playbook.success_score
    is_low = run.score is not None and (run.score <= 0 if least is None else run.score < least)
    return [*(run.signals or []), *(["low_rating"] if run.score_source and is_low else [])]


def catch_up(playbook: Playbook) -> int:
    """Upkeep's step: read runs that were stored without signals, and forget errors that never recurred."""
    unread = playbook.runs.filter(signals=None, transcript__isnull=False).order_by("-pk")
    run_ids = list(unread.values_list("pk", flat=True)[:READ_AT_ONCE])
    for transcript in Transcript.objects.filter(pk__in=run_ids).defer("search").iterator(20):
        found = read(transcript.messages)
        with transaction.atomic():
            playbook.lock()
            if run := unread.filter(pk=transcript.pk).first():  # It may have grown or been erased since.
                record(run, found)
    old = playbook.problems.filter(created_at__lt=timezone.now() - LONE_ERROR_KEPT, findings=None)
    with transaction.atomic():
        playbook.lock()
        sightings.untouched(old.filter(kind=Problem.Kind.TOOL_ERROR, run_count__lt=2)).delete()
    return len(run_ids)


def find_errors(messages: Sequence[Message]) -> dict[str, list[int]]:
    """Each tool error, worded without what is particular to this run, and the messages that hold it."""
    calls: dict[str, Function] = {}
    errors: dict[str, list[int]] = {}
    for index, message in enumerate(messages):
        calls |= {call["id"]: call["function"] for call in message.get("tool_calls", [])}
        if message["role"] == "tool" and looks_like_error(message):
            call = calls.get(message.get("tool_call_id", ""), {"name": "A tool", "arguments": ""})
            said = mask(message["content"], call["arguments"]) or "an error with no text"
            errors.setdefault(excerpt(f"{message.get('name') or call['name']}: {said}", 200), []).append(
                index
            )
    return errors


def mask(error: str, arguments: str) -> str:
    """Hides numbers, addresses, and ids: words with a digit in them, and values that the call passed."""
    error = error.strip()
    if error.lower().startswith("traceback"):
        error = error.splitlines()[-1]
    error = excerpt(error, 400)
    for value in sorted(set(_string_values(arguments[:10_000])), key=len, reverse=True):
        if len(value) > 2 and value in error:
            error = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", MASK, error)
    return _MASKS.sub(MASK, _PARTICULAR.sub(MASK, error))


def repeats_a_call(messages: Sequence[Message]) -> bool:
    """The same call twice, with no word from the user in between."""
    made: set[tuple[str, str]] = set()
    for message in messages:
        if message["role"] == "user":
            made.clear()
        for call in message.get("tool_calls", []):
            key = (call["function"]["name"], call["function"]["arguments"])
            if key in made:
                return True
            made.add(key)
    return False


def is_cut_off(messages: Sequence[Message]) -> bool:
    """It ends on a tool's result, an unanswered call or an empty reply. A user's last word is no sign."""
    if not messages or messages[-1]["role"] in ("user", "system"):
        return False
    last = messages[-1]
    return last["role"] == "tool" or bool(last.get("tool_calls")) or not last["content"].strip()


def _string_values(arguments: str) -> Iterator[str]:
    """By pattern, since a model's arguments are not always whole JSON."""
    for text, colon in _STRING_VALUE.findall(arguments):
        if not colon:
            try:
                yield json.loads(f'"{text}"')
            except ValueError:
                yield text


def _problem_for(playbook: Playbook, title: str) -> Problem:
    fields = {"kind": Problem.Kind.TOOL_ERROR, "title": title}
    signature = digest("error", title.casefold())
    problem = playbook.problems.get_or_create(signature=signature, defaults=fields)[0]
    if problem.title == sightings.ERASED:
        problem.title = title
        problem.save(update_fields=["title"])
    return problem
