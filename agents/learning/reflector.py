"""The Reflector reads one run, and returns a diagnosis, lessons and a verdict on each entry."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from django.conf import settings
from django.db import transaction
from pydantic import BaseModel, Field

from agents import labelled, llm, prompts
from agents.learning.given_entries import entries_given, without_entries
from agents.learning.transcripts import condense, cut_to_tokens, is_whole
from agents.llm.schemas import ANY_CASE, Said, Schema, one_of, record, some, text
from playbooks.errors import NotFound
from playbooks.models import Reflection, Revision, Run, Transcript, Verdict
from playbooks.privacy import scrub
from playbooks.runs import evidence
from playbooks.traces.messages import Message, first_user_text

BUDGET, COMPACT_BUDGET = 50_000, 2_500  # Tokens, for the whole prompt.
SMALLEST_BUDGET = 1_000
MOST_LESSONS = 5
COMPACT_ENTRIES = 4
# A label in feedback such as `Expected "D-17", not…`. Numbers are left out: their lesson is a method.
EXPECTED_LABEL = re.compile(
    r"\b(?:expected(?: answer)?|(?:correct|right) answer)(?: is| was)?:?\s+[\"'“`]?([^\W\d][\w-]{0,40})"
    r"(?=[\"'”`,.;\n]|$)",
    re.IGNORECASE,
)


class Lesson(BaseModel):
    when: Said
    do: Said
    why: str = ""
    messages: list[int] = []


class EntryVerdict(BaseModel):
    key: str
    reason: str = ""
    verdict: Annotated[Literal["helpful", "harmful", "neutral"], ANY_CASE]


class Findings(BaseModel):
    diagnosis: Said
    lessons: list[Lesson] = Field(max_length=20)
    verdicts: list[EntryVerdict] = []


def reflect(run: Run) -> Reflection | None:
    """Ask, then store the reflection and its verdicts. None if the run changed or went meanwhile."""
    transcript = Transcript.objects.filter(run=run).first()
    if transcript is None:
        raise NotFound("This run's transcript has been deleted, so there is nothing to reflect on.")
    model = llm.model_for(run.playbook, "reflector")
    given = entries_given(run, transcript.messages)
    if model.compact and (label := labelled.label_of(run, transcript.messages)):
        return _store(run, _on_label(run, label, given), [], model)
    budget = settings.FILMROOM_TRACE_BUDGET or (COMPACT_BUDGET if model.compact else BUDGET)
    while True:
        brief = Brief(run, transcript, given, model.compact, budget)
        try:
            findings = brief.ask()
            break
        except llm.ContextOverflow:
            budget = min(budget, llm.estimate_tokens(brief.system + brief.user)) // 2
            if budget < SMALLEST_BUDGET:
                raise
    return _store(run, findings, list(brief.shown), model, brief.condensed)


def _on_label(run: Run, label: str, given: Sequence[Revision]) -> Findings:
    subject = labelled.situation_of(run)
    lesson = Lesson(
        when=f"it is about {subject.kind}, such as {subject.detail}",
        do=f"answer {label}",
        why="the feedback says so.",
        messages=list(range(run.message_count))[-2:],
    )
    verdicts = []
    for entry in (entry for entry in given if entry.entry.key in (run.cited or [])):
        verdict, reason = labelled.verdict_on(entry, run, label, subject)
        verdicts.append({"key": entry.entry.key, "verdict": verdict, "reason": reason})
    diagnosis = (
        f"The request is about {subject.kind}. The agent {'gave' if run.success else 'missed'} {label}."
    )
    return Findings.model_validate({"diagnosis": diagnosis, "lessons": [lesson], "verdicts": verdicts})


class Brief:
    """What the Reflector is shown of a run, within a budget."""

    def __init__(
        self, run: Run, transcript: Transcript, given: Sequence[Revision], compact: bool, budget: int
    ) -> None:
        self.run, self.compact = run, compact
        label = EXPECTED_LABEL.search(run.feedback) if compact and run.success is False else None
        self.owed_label = label[1] if label else ""
        self.keys = {revision.entry.key for revision in given}
        self.shown = _fit_entries(
            given[:COMPACT_ENTRIES] if compact else given, run.cited or [], budget * 2 // 5
        )
        messages: list[Message] = without_entries(transcript.messages, given)
        tools = "\n".join(
            f"{tool['name']}: {cut_to_tokens(tool['description'], 80)}" for tool in transcript.tools
        )
        values = {
            "most_lessons": MOST_LESSONS,
            "guidance": cut_to_tokens(run.playbook.guidance, budget // 12),
            "entries": "\n".join(self.shown.values()),
            "task": ""
            if run.task == first_user_text(transcript.messages)
            else cut_to_tokens(run.task, budget // 10),
            "tools": cut_to_tokens(tools, budget // 20),
            "success": run.success,
            "source": run.source,
            "score": run.score,
            "feedback": cut_to_tokens(run.feedback, budget // 8),
        }
        frame = llm.estimate_tokens("".join(prompts.render("reflector", compact, transcript="", **values)))
        # The instructions are never cut, so under a tiny budget the transcript still gets its part.
        room = max(budget - frame, budget // 4)
        self.condensed = not is_whole(messages, room)
        self.system, self.user = prompts.render(
            "reflector", compact, transcript=condense(messages, room), **values
        )

    def ask(self) -> Findings:
        return llm.ask(
            "reflector",
            self.system,
            self.user,
            Findings,
            playbook=self.run.playbook,
            run=self.run,
            check=self.check,
            schema=self.narrow_schema() if self.compact else None,
        )

    def check(self, findings: Findings) -> None:
        for judgement in findings.verdicts:
            judgement.key = judgement.key.strip("[] ")
            if judgement.key not in self.keys:
                raise ValueError(f"{judgement.key!r} is not the key of an entry listed with this run.")
        count = self.run.message_count
        for lesson in findings.lessons:
            # A stray number beside good ones is not worth another call.
            real = [index for index in lesson.messages if 0 <= index < count]
            if lesson.messages and count and not real:
                raise ValueError(f"there is no message {lesson.messages[0]}; they run from 0 to {count - 1}.")
            lesson.messages = real
        # Small models drift into "give the correct answer". One reminder only, as the label is a guess.
        label, self.owed_label = self.owed_label, ""
        if label and not any(label.casefold() in lesson.do.casefold() for lesson in findings.lessons):
            raise ValueError(f'"do" must name the expected answer, {label}.')

    def narrow_schema(self) -> Schema:
        count = self.run.message_count
        index = {"type": "integer", "minimum": 0, "maximum": max(count - 1, 0)}
        lesson = record(when=text(200), do=text(400), why=text(250), messages=some(index, 1, 3))
        # A failure that comes with its explanation always has something to teach.
        least = int(self.run.success is False and bool(self.run.feedback))
        # Naming the topic first keeps a small model's `when` from being "when answering a question".
        fields = {"topic": text(80), "diagnosis": text(400), "lessons": some(lesson, least, 1)}
        if self.shown:
            judgement = record(key=one_of(self.shown), reason=text(160), verdict=one_of(Verdict.values))
            fields["verdicts"] = some(judgement, 0, len(self.shown))
        return record(**fields)


def _fit_entries(given: Sequence[Revision], cited: Sequence[str], tokens: int) -> dict[str, str]:
    lines: dict[str, str] = {}
    longest = max(tokens // 8, 100)
    for revision in given:
        key = revision.entry.key
        note = " (cited by the agent)" if key in cited else ""
        line = f"[{key}]{note} {cut_to_tokens(revision.content, longest)}"
        if (tokens := tokens - llm.estimate_tokens(line)) < 0:
            break
        lines[key] = line
    return lines


@transaction.atomic
def _store(
    run: Run, findings: Findings, shown: Sequence[str], model: llm.Model, condensed: bool = False
) -> Reflection | None:
    playbook = run.playbook
    playbook.lock()
    if not Run.objects.filter(pk=run.pk, version=run.version, transcript__isnull=False).exists():
        return None
    # Entries that did not fit the prompt get no verdict at all: nobody judged them.
    verdicts = dict.fromkeys(shown, (str(Verdict.NEUTRAL), ""))
    verdicts |= {item.key: (item.verdict, scrub(playbook, item.reason)) for item in findings.verdicts}
    evidence.record_verdicts(run, verdicts)
    lessons = [{"when": x.when, "do": x.do, "why": x.why, "lines": x.messages} for x in findings.lessons]
    fields = {
        "version": run.version,
        "diagnosis": scrub(playbook, findings.diagnosis),
        "lessons": scrub(playbook, lessons),
        "model": str(model)[:200],
        "condensed": condensed,
    }
    return Reflection.objects.update_or_create(run=run, defaults=fields)[0]
