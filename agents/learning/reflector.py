"""The Reflector reads one run, and returns a diagnosis, lessons and a verdict on each entry."""

from collections.abc import Sequence
from typing import Annotated, Literal

from django.db import transaction
from pydantic import BaseModel, Field

from agents import llm
from agents.learning.given_entries import entries_given, without_entries
from agents.learning.transcripts import condense, cut_to_tokens, is_whole
from agents.llm.schemas import ANY_CASE, Said, Schema, one_of, record, some, text
from playbooks.errors import NotFound
from playbooks.models import Reflection, Revision, Run, Transcript, Verdict
from playbooks.privacy import scrub
from playbooks.runs import evidence
from playbooks.traces.messages import Message, first_user_text

SMALLEST_BUDGET = 1_000  # Tokens, for the whole prompt.
MOST_LESSONS = 5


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
    budget = model.profile.reflector_tokens
    while True:
        brief = Brief(run, transcript, given, model.profile, budget)
        try:
            findings = brief.ask()
            break
        except llm.ContextOverflow:
            budget = min(budget, llm.estimate_tokens(brief.system + brief.user)) // 2
            if budget < SMALLEST_BUDGET:
                raise
    return _store(run, findings, list(brief.shown), model, brief.condensed)


class Brief:
    """What the Reflector is shown of a run, within a budget."""

    def __init__(
        self, run: Run, transcript: Transcript, given: Sequence[Revision], profile: llm.Profile, budget: int
    ) -> None:
        self.run, self.profile = run, profile
        self.keys = {revision.entry.key for revision in given}
        self.shown = _fit_entries(given[: profile.reflector_entries], run.cited or [], budget * 2 // 5)
        messages: list[Message] = without_entries(transcript.messages, given)
        tools = "\n".join(
            f"{tool['name']}: {cut_to_tokens(tool['description'], 80)}" for tool in transcript.tools
        )
        is_task_in_transcript = run.task == first_user_text(transcript.messages)
        values = {
            "most_lessons": MOST_LESSONS,
            "guidance": cut_to_tokens(run.playbook.guidance, budget // 12),
            "entries": "\n".join(self.shown.values()),
            "task": "" if is_task_in_transcript else cut_to_tokens(run.task, budget // 10),
            "tools": cut_to_tokens(tools, budget // 20),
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

    def ask(self) -> Findings:
        return llm.ask(
            "reflector",
            self.system,
            self.user,
            Findings,
            playbook=self.run.playbook,
            run=self.run,
            check=self.check,
            schema=self.profile.schema(self.narrow_schema()),
        )

    def check(self, findings: Findings) -> None:
        for verdict in findings.verdicts:
            verdict.key = verdict.key.strip("[] ")
            if verdict.key not in self.keys:
                raise ValueError(f"{verdict.key!r} is not the key of an entry listed with this run.")
        count = self.run.message_count
        for lesson in findings.lessons:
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


@transaction.atomic
def _store(
    run: Run, findings: Findings, shown: Sequence[str], model: llm.Model, condensed: bool
) -> Reflection | None:
    playbook = run.playbook
    playbook.lock()
    if not Run.objects.filter(pk=run.pk, version=run.version, transcript__isnull=False).exists():
        return None
    # Entries that did not fit the prompt get no verdict at all: nobody judged them.
    verdicts = dict.fromkeys(shown, (str(Verdict.NEUTRAL), ""))
    verdicts |= {item.key: (item.verdict, scrub(playbook, item.reason)) for item in findings.verdicts}
    evidence.record_verdicts(run, verdicts)
    lessons = [
        {"when": lesson.when, "do": lesson.do, "why": lesson.why, "lines": lesson.messages}
        for lesson in findings.lessons
    ]
    fields = {
        "version": run.version,
        "diagnosis": scrub(playbook, findings.diagnosis),
        "lessons": scrub(playbook, lessons),
        "model": str(model)[:200],
        "condensed": condensed,
    }
    return Reflection.objects.update_or_create(run=run, defaults=fields)[0]
