"""The Reflector reads one run, and returns a diagnosis, faults, lessons and a verdict on each entry."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Any, Literal

from django.db import transaction
from pydantic import BaseModel, Field

from agents import llm
from agents.learning.given_entries import entries_given, without_entries
from agents.learning.transcripts import condense, cut_to_tokens, is_whole
from agents.llm.schemas import ANY_CASE, Said, Schema, one_of, record, some, text
from playbooks.errors import NotFound
from playbooks.models import Cause, Finding, Reflection, Revision, Run, Transcript, Verdict
from playbooks.privacy import scrub
from playbooks.problems import findings, signals
from playbooks.runs import evidence
from playbooks.traces.messages import Message, first_user_text

SMALLEST_BUDGET = 1_000  # Tokens, for the whole prompt.
MOST_LESSONS = 5
MOST_FAULTS = 3


class Fault(BaseModel):
    mistake: Said
    message: int = -1
    cause: Annotated[Literal["agent", "tool", "policy", "user", "grader", "unknown"], ANY_CASE] = "unknown"
    confidence: Annotated[Literal["high", "medium", "low"], ANY_CASE] = "medium"
    ignored_entry: str = ""


class Lesson(BaseModel):
    when: Said
    do: Said
    why: str = ""
    messages: list[int] = []
    fault: int = 0  # Numbered from 1.


class EntryVerdict(BaseModel):
    key: str
    reason: str = ""
    verdict: Annotated[Literal["helpful", "harmful", "neutral"], ANY_CASE]


class Analysis(BaseModel):
    diagnosis: Said
    faults: list[Fault] = Field(default=[], max_length=10)
    lessons: list[Lesson] = Field(max_length=20)
    verdicts: list[EntryVerdict] = []


def reflect(run: Run) -> Reflection | None:
    """Ask, then store the reflection and its verdicts. None if the run changed or went meanwhile."""
    transcript = Transcript.objects.filter(run=run).first()
    if transcript is None:
        raise NotFound("This run's transcript has been deleted, so there is nothing to reflect on.")
    model = llm.model_for(run.playbook, "reflector")
    given = entries_given(run, transcript.messages)
    budget = model.profile.reflector_tokens
    while True:
        brief = Brief(run, transcript, given, model.profile, budget)
        try:
            analysis = brief.ask()
            break
        except llm.ContextOverflow:
            budget = min(budget, llm.estimate_tokens(brief.system + brief.user)) // 2
            if budget < SMALLEST_BUDGET:
                raise
    return _store(run, analysis, list(brief.shown), model, brief.condensed)


class Brief:
    """What the Reflector is shown of a run, within a budget."""

    def __init__(
        self, run: Run, transcript: Transcript, given: Sequence[Revision], profile: llm.Profile, budget: int
    ) -> None:
        self.run, self.profile = run, profile
        self.keys = {revision.entry.key for revision in given}
        self.shown = _fit_entries(given[: profile.reflector_entries], run.cited or [], budget * 2 // 5)
        messages: list[Message] = without_entries(transcript.messages, given)
        is_task_in_transcript = run.task == first_user_text(transcript.messages)
        values = {
            "most_lessons": MOST_LESSONS,
            "guidance": cut_to_tokens(run.playbook.guidance, budget // 12),
            "most_faults": MOST_FAULTS,
            "entries": _under_headings(given, self.shown, run.playbook.sections),
            "task": "" if is_task_in_transcript else cut_to_tokens(run.task, budget // 10),
            "tools": _describe_tools(transcript.tools, budget // 10),
            "signs": ", and ".join(signals.LABELS[name] for name in signals.signals_of(run)),
            "success": run.success,
            "source": run.source,
            "score": run.score,
            "feedback": cut_to_tokens(run.feedback, budget // 8),
            "expected": cut_to_tokens(run.expected, budget // 8),
        }
        frame = llm.estimate_tokens("".join(profile.render("reflector", transcript="", **values)))
        # The instructions are never cut, so under a tiny budget the transcript still gets its part.
        room = max(budget - frame, budget // 4)
        self.condensed = not is_whole(messages, room)
        self.system, self.user = profile.render("reflector", transcript=condense(messages, room), **values)

    def ask(self) -> Analysis:
        return llm.ask(
            "reflector",
            self.system,
            self.user,
            Analysis,
            playbook=self.run.playbook,
            run=self.run,
            check=self.check,
            schema=self.profile.schema(self.narrow_schema()),
        )

    def check(self, analysis: Analysis) -> None:
        for verdict in analysis.verdicts:
            verdict.key = verdict.key.strip("[] ")
            if verdict.key not in self.keys:
                raise ValueError(f"{verdict.key!r} is not the key of an entry listed with this run.")
        count = self.run.message_count
        for fault in analysis.faults:
            fault.ignored_entry = fault.ignored_entry.strip("[] ")
            if fault.ignored_entry and fault.ignored_entry not in self.keys:
                raise ValueError(f"{fault.ignored_entry!r} is not the key of an entry listed with this run.")
            if count and fault.message >= count:
                raise ValueError(f"there is no message {fault.message}; they run from 0 to {count - 1}.")
        for lesson in analysis.lessons:
            if not 0 <= lesson.fault <= len(analysis.faults):
                raise ValueError(
                    f"there is no fault {lesson.fault}; they are numbered from 1, and 0 is none."
                )
            # A stray number beside good ones is not worth another call.
            real = [index for index in lesson.messages if 0 <= index < count]
            if lesson.messages and count and not real:
                raise ValueError(f"there is no message {lesson.messages[0]}; they run from 0 to {count - 1}.")
            lesson.messages = real

    def narrow_schema(self) -> Schema:
        count = self.run.message_count
        index = {"type": "integer", "minimum": 0, "maximum": max(count - 1, 0)}
        lesson = record(when=text(200), do=text(400), why=text(250), messages=some(index, 1, 3))
        # A failure that comes with feedback or an expected answer always has something to teach.
        is_explained = bool(self.run.feedback or self.run.expected)
        least = 1 if self.run.success is False and is_explained else 0
        # Naming the topic first keeps a small model's `when` from being "when answering a question".
        fields = {"topic": text(80), "diagnosis": text(400), "lessons": some(lesson, least, 1)}
        if self.shown:
            verdict = record(key=one_of(self.shown), reason=text(160), verdict=one_of(Verdict.values))
            fields["verdicts"] = some(verdict, 0, len(self.shown))
        return record(**fields)


def _fit_entries(given: Sequence[Revision], cited: Sequence[str], tokens: int) -> dict[str, str]:
    lines: dict[str, str] = {}
    longest = max(tokens // 8, 100)
    for revision in given:
        key = revision.entry.key
        note = " (cited by the agent)" if key in cited else ""
        line = f"[{key}]{note} {cut_to_tokens(revision.content, longest)}"
        tokens -= llm.estimate_tokens(line)
        if tokens < 0:
            break
        lines[key] = line
    return lines


def _under_headings(given: Sequence[Revision], lines: dict[str, str], sections: Sequence[str]) -> str:
    """In the playbook's order, so that a policy which was imported as entries reads in one piece."""
    places = {name: place for place, name in enumerate(sections)}
    shown = [revision for revision in given if revision.entry.key in lines]
    shown.sort(key=lambda revision: (places.get(revision.section, -1), revision.section, revision.entry_id))
    text = []
    for section, revisions in groupby(shown, lambda revision: revision.section):
        text += [f"## {section}"] if section else []
        text += [lines[revision.entry.key] for revision in revisions]
    return "\n".join(text)


def _describe_tools(tools: Sequence[dict[str, Any]], tokens: int) -> str:
    """With their schemas if those fit."""
    plain = [f"{tool['name']}: {cut_to_tokens(tool['description'], 200)}" for tool in tools]
    schemas = (
        json.dumps(tool.get("parameters", {}), ensure_ascii=False, separators=(",", ":")) for tool in tools
    )
    full = "\n".join(f"{line}\nParameters: {schema}" for line, schema in zip(plain, schemas, strict=True))
    return full if llm.estimate_tokens(full) <= tokens else cut_to_tokens("\n".join(plain), tokens)


@transaction.atomic
def _store(
    run: Run, analysis: Analysis, shown: Sequence[str], model: llm.Model, condensed: bool
) -> Reflection | None:
    playbook = run.playbook
    playbook.lock()
    if not Run.objects.filter(pk=run.pk, version=run.version, transcript__isnull=False).exists():
        return None
    # Entries that did not fit the prompt get no verdict at all: nobody judged them.
    verdicts = dict.fromkeys(shown, (str(Verdict.NEUTRAL), ""))
    verdicts |= {item.key: (item.verdict, scrub(playbook, item.reason)) for item in analysis.verdicts}
    evidence.record_verdicts(run, verdicts)
    lessons = [
        {"when": lesson.when, "do": lesson.do, "why": lesson.why, "lines": lesson.messages}
        for lesson in analysis.lessons
    ]
    fields = {
        "version": run.version,
        "diagnosis": scrub(playbook, analysis.diagnosis),
        "lessons": scrub(playbook, lessons),
        "model": str(model)[:200],
        "condensed": condensed,
    }
    reflection = Reflection.objects.update_or_create(run=run, defaults=fields)[0]
    findings.replace(reflection, _findings_in(reflection, analysis))
    return reflection


def findings_of(reflection: Reflection) -> list[Finding]:
    """Those not yet in a problem. A reflection that version 0.1.0 left half done gets its finding here."""
    if not reflection.findings.exists():  # Only the run's own job gives it findings.
        with transaction.atomic():
            reflection.run.playbook.lock()
            findings.replace(reflection, _for_loose_lessons(reflection, range(len(reflection.lessons))))
    return list(reflection.findings.filter(problem=None, state=Finding.State.NEW))


def _findings_in(reflection: Reflection, analysis: Analysis) -> list[Finding]:
    run, lessons = reflection.run, list(enumerate(analysis.lessons))
    found = [
        Finding(
            reflection=reflection,
            mistake=scrub(run.playbook, fault.mistake),
            cause=fault.cause,
            confidence=fault.confidence,
            message=fault.message if 0 <= fault.message < run.message_count else None,
            lessons=[index for index, lesson in lessons if lesson.fault == number],
            ignored_entry=run.playbook.entries.filter(key=fault.ignored_entry).first(),
        )
        for number, fault in enumerate(analysis.faults, 1)
    ]
    loose = [index for index, lesson in lessons if not lesson.fault]
    return [*found, *(_for_loose_lessons(reflection, loose) if loose or not found else [])]


def _for_loose_lessons(reflection: Reflection, indexes: Sequence[int]) -> list[Finding]:
    """Lessons that follow from no named fault are one finding, and so is an entry that did harm."""
    if not (indexes or reflection.run.evidence.filter(verdict=Verdict.HARMFUL).exists()):
        return []
    return [Finding(reflection=reflection, lessons=list(indexes), cause=Cause.UNKNOWN)]
