"""The Curator turns a reflection's lessons into deltas. It proposes; the code here checks and records."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from django.db import transaction
from pydantic import BaseModel, Field

from agents import llm
from agents.learning.neighbours import Neighbours, in_own_words, situation
from agents.learning.transcripts import cut_to_tokens
from agents.llm.schemas import ANY_CASE, Schema, one_of, record, some
from playbooks.actors import CURATOR
from playbooks.errors import Conflict, Invalid
from playbooks.models import Delta, Entry, Op, Origin, Reflection, Run, Verdict
from playbooks.privacy import scrub
from playbooks.review import drafts, proposals, staleness, support
from playbooks.review.drafts import Draft
from playbooks.text import digest, terms

# A small model may skip a lesson, or revise an entry with it, only for a wording at least this near to it.
NEAR = 0.75
# Models tend to copy an entry's key and counters into the wording that they write.
ECHOED_KEY = re.compile(r"^\s*\[[\w-]+-\d+\]\s*(?:helpful=\d+ harmful=\d+\s*::\s*)?")


class Operation(BaseModel):
    lessons: list[int] = []
    rationale: str = ""
    op: Annotated[Literal["skip", "support", "revise", "merge", "add", "remove"], ANY_CASE]
    targets: list[str] = []
    section: str = ""
    kind: Annotated[Literal["", "rule", "code", "troubleshooting"], ANY_CASE] = ""
    summary: str = ""
    content: str = ""


class Operations(BaseModel):
    operations: list[Operation] = Field(max_length=30)


def curate(reflection: Reflection) -> list[Delta]:
    """Replace the run's support with what its reflection now warrants, and mark the run reflected.

    Returns the deltas that the run supports, new or not. With nothing to decide, no model is asked.
    """
    run = reflection.run
    profile = llm.model_for(run.playbook, "curator").profile
    curation_class = Placement if profile.is_small else Curation
    if not curation_class.has_work(reflection):
        return _record(reflection, [])
    limits = profile.curator_limits
    while True:
        curation = curation_class(reflection, Neighbours(run, reflection.lessons, limits), profile)
        try:
            plan = curation.ask()
            break
        except llm.ContextOverflow:
            limits = limits.halved()
            if not limits.entries:
                raise
    try:
        return _record(reflection, map(curation.carry_out, plan.operations))
    except (Conflict, Invalid) as error:
        raise llm.TemporaryFailure(f"The playbook changed while the Curator was working. {error}") from error


@transaction.atomic
def _record(reflection: Reflection, outcomes: Iterable[Delta | None]) -> list[Delta]:
    """`outcomes` is a lazy iterator, so the operations are carried out inside this transaction."""
    run = reflection.run
    run.playbook.lock()
    current = Run.objects.filter(pk=run.pk, version=reflection.version, reflection__pk=reflection.pk)
    if not current.update(status=Run.Status.REFLECTED, error=""):
        return []
    earlier = support.withdraw(run)
    deltas = list(dict.fromkeys(filter(None, outcomes)))
    support.clear_unsupported(earlier)
    reflection.save(update_fields=["lessons"])
    return deltas


class Curation:
    """One reflection's turn with the Curator: what it is asked, and how its reply is checked and applied."""

    def __init__(self, reflection: Reflection, near: Neighbours, profile: llm.Profile) -> None:
        self.reflection, self.near, self.profile = reflection, near, profile
        self.run, self.playbook = reflection.run, reflection.run.playbook
        self.lessons: dict[int, dict[str, Any]] = dict(enumerate(reflection.lessons, 1))

    @staticmethod
    def has_work(reflection: Reflection) -> bool:
        return bool(reflection.lessons) or reflection.run.evidence.filter(verdict=Verdict.HARMFUL).exists()

    def ask(self) -> Operations:
        return self._call(schema=None)

    def _call(self, schema: Schema | None) -> Operations:
        room = self.near.limits.tokens_each
        lessons = [f"{number}. {self._show_lesson(lesson)}" for number, lesson in self.lessons.items()]
        system, user = self.profile.render(
            "curator",
            guidance=cut_to_tokens(self.playbook.guidance, 2 * room),
            success=self.run.success,
            verified=self.run.is_verified,
            diagnosis=cut_to_tokens(self.reflection.diagnosis, room),
            lessons="\n".join(cut_to_tokens(lesson, 2 * room) for lesson in lessons),
            **self.near.as_text(self._show_entry),
        )
        return llm.ask(
            "curator",
            system,
            user,
            Operations,
            playbook=self.playbook,
            run=self.run,
            check=self._check,
            schema=schema,
        )

    def _show_lesson(self, lesson: dict[str, Any]) -> str:
        return f"When: {lesson['when']}\nDo: {lesson['do']}\nWhy: {lesson['why']}"

    def _show_entry(self, entry: Entry) -> str:
        return self.near.in_full(entry)

    def _check(self, plan: Operations) -> None:
        changed: set[str] = set()
        for position, operation in enumerate(plan.operations, 1):
            operation.targets = list(dict.fromkeys(target.strip("[] ") for target in operation.targets))
            try:
                self._check_operation(operation, changed)
            except Invalid as error:
                raise ValueError(f"operation {position} ({operation.op}): {error}") from error

    def _check_operation(self, operation: Operation, changed: set[str]) -> None:
        near, targets = self.near, operation.targets
        if strays := [number for number in operation.lessons if number not in self.lessons]:
            raise Invalid(f"There is no lesson {strays[0]}; there are {len(self.lessons)}, numbered from 1.")
        if operation.op == "skip":
            return
        if operation.op == "support":
            if len(targets) != 1 or targets[0] not in near.proposals:
                raise Invalid(
                    f"It takes one of the proposals shown: {', '.join(near.proposals) or 'there are none'}."
                )
            return
        for key in targets:
            if key not in near.entries:
                raise Invalid(
                    f"{key!r} is not one of the live entries shown: {', '.join(near.entries) or 'none'}."
                )
            if key in changed:
                raise Invalid(f"{key} is changed by an earlier operation too. Make them one.")
            if operation.op != Op.REMOVE and not near.is_shown_whole(key):
                raise Invalid(f"You saw only a part of {key}, so rewriting it would lose text. Add an entry.")
            changed.add(key)
        delta = drafts.build(self.playbook, self._draft(operation), near.entries)
        rival = staleness.rival_merge(self.playbook, delta)
        if rival and rival.fingerprint != delta.fingerprint:
            raise Invalid(f"{', '.join(rival.targets)} are in a pending merge already.")

    def _lessons_of(self, operation: Operation) -> list[dict[str, Any]]:
        return [self.lessons[number] for number in operation.lessons or self.lessons]

    def _draft(self, operation: Operation) -> Draft:
        said = scrub(self.playbook, operation.model_dump())
        return Draft(
            op=operation.op,
            targets=operation.targets,
            section=said["section"] or None,
            kind=operation.kind or None,
            summary=said["summary"] or None,
            content=ECHOED_KEY.sub("", said["content"]),
            rationale=said["rationale"] or self.reflection.diagnosis,
            base=[self.near.entries[key].current.pk for key in operation.targets],
        )

    def carry_out(self, operation: Operation) -> Delta | None:
        """Each lesson records what became of it, so that a run which proposed nothing can show why."""
        lessons = self._lessons_of(operation)
        runs = {self.run: [line for lesson in lessons for line in lesson["lines"]]}
        fate = {"op": operation.op, "note": scrub(self.playbook, operation.rationale)}
        delta = None
        if operation.op in ("skip", "support"):
            named = [self.near.proposals[key] for key in operation.targets if key in self.near.proposals]
            if named:
                # Read it again, since it may have been merged or decided while the model was thinking.
                delta = support.add(Delta.objects.get(pk=named[0].pk), runs)
                fate["op"] = "support"
        else:
            draft = self._draft(operation)
            same = self.playbook.entries.live().filter(revision__digest=digest(draft.content or ""))
            if draft.op == Op.ADD and (entry := same.first()):
                fate = {"op": "skip", "note": f"{entry.key} says this already."}
            else:
                delta = proposals.propose(self.playbook, draft, CURATOR, Origin.CURATOR, runs)
        # A removal that names no lesson follows from a verdict, so it says nothing about the lessons.
        if operation.lessons or operation.op != Op.REMOVE:
            for lesson in lessons:
                lesson["fate"] = {**fate, "delta": delta.pk if delta else None}
        return delta


class Placement(Curation):
    """A small Curator only says where each lesson goes. The entry's text is the Reflector's lesson."""

    @staticmethod
    def has_work(reflection: Reflection) -> bool:
        """Without a lesson there is no text to propose, so a harmful entry is left to upkeep."""
        return bool(reflection.lessons)

    def ask(self) -> Operations:
        choices, count = self._choices(), len(self.lessons)
        if len(choices) > 1 or len(self.near.sections) > 1:
            return self._call(record(operations=some({"anyOf": choices}, count, count)))
        # One new lesson and one section leave a single possible reply, which is not worth a call.
        plan = Operations(operations=[Operation(lessons=[1], op="add")])
        self._check(plan)
        return plan

    def _choices(self) -> list[Schema]:
        """The operations that the model may choose from. None of them can lose what a lesson says."""
        near, choices = self.near, []
        close = {label for label, cosine in near.nearness.items() if cosine >= NEAR}
        wordings = {key: entry.current.content for key, entry in near.entries.items()}
        wordings |= {label: delta.content for label, delta in near.proposals.items() if delta.has_text}
        doubted = [
            key
            for key, entry in near.entries.items()
            if key in close
            and key in near.harmful
            and entry.harmful > entry.helpful
            and near.is_shown_whole(key)
        ]
        for number, lesson in self.lessons.items():
            action = set(terms(lesson["do"]))
            same = [
                label for label, said in wordings.items() if label in close and action <= set(terms(said))
            ]
            which = some(one_of([number]), 1, 1)
            section = one_of(near.sections or [drafts.DEFAULT_SECTION])
            choices.append(record(lessons=which, op=one_of(["add"]), section=section))
            for op, targets in (("skip", same), ("revise", [key for key in doubted if key not in same])):
                if targets:
                    choices.append(
                        record(lessons=which, op=one_of([op]), targets=some(one_of(targets), 1, 1))
                    )
        return choices

    def _show_lesson(self, lesson: dict[str, Any]) -> str:
        return in_own_words(lesson)

    def _show_entry(self, entry: Entry) -> str:
        return self.near.in_brief(entry)

    def _draft(self, operation: Operation) -> Draft:
        draft, lessons = super()._draft(operation), self._lessons_of(operation)
        if not draft.content and len(lessons) == 1:
            draft.content = in_own_words(lessons[0])
            draft.summary = cut_to_tokens(situation(lessons[0]), 100)
            if not operation.rationale:
                draft.rationale = f"{self.reflection.diagnosis} Why: {lessons[0]['why']}"
        return draft
