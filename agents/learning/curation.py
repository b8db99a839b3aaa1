"""One call to the Curator: what it is asked, and how its reply is checked and applied."""

import re
from copy import copy
from dataclasses import replace
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from agents import llm
from agents.learning import case_text
from agents.learning.cases import Case, Example
from agents.learning.credit import lines_by_run, link, note_fate, prepare_replay
from agents.learning.neighbours import Neighbours, in_own_words, situation
from agents.learning.transcripts import cut_to_tokens
from agents.llm.schemas import ANY_CASE, Schema, one_of, record, some
from playbooks.actors import CURATOR
from playbooks.errors import Invalid
from playbooks.models import (
    Cause,
    Delta,
    Entry,
    Evidence,
    Op,
    Origin,
    Verdict,
)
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
    op: Annotated[Literal["skip", "support", "amend", "revise", "merge", "add", "remove"], ANY_CASE]
    targets: list[str] = []
    section: str = ""
    kind: Annotated[Literal["", "rule", "code", "troubleshooting"], ANY_CASE] = ""
    summary: str = ""
    content: str = ""


class Operations(BaseModel):
    operations: list[Operation] = Field(max_length=30)


class Curation:
    def __init__(self, case: Case, near: Neighbours, profile: llm.Profile) -> None:
        self.case, self.playbook, self.near, self.profile = case, case.playbook, near, profile
        self.lessons = dict(enumerate((lesson for each in case.examples for lesson in each.lessons), 1))
        self.diagnosis = case.examples[-1].reflection.diagnosis
        self.is_recurring = len(case.runs) > 1

    @staticmethod
    def has_work(case: Case) -> bool:
        if case.problem and case.problem.cause == Cause.AGENT:
            return True
        did_harm = Evidence.objects.filter(run__in=case.runs, verdict=Verdict.HARMFUL)
        return any(example.lessons for example in case.examples) or did_harm.exists()

    def ask(self) -> Operations:
        return self._call(schema=None)

    def _call(self, schema: Schema | None) -> Operations:
        room = self.near.limits.tokens_each
        system, user = self.profile.render(
            "curator",
            guidance=cut_to_tokens(self.playbook.guidance, 2 * room),
            is_whole=self.near.is_whole,
            **self._show_case(room),
            **self.near.as_text(self._show_entry),
        )
        return llm.ask(
            "curator",
            system,
            user,
            Operations,
            playbook=self.playbook,
            run=None if self.is_recurring else self.case.runs[0],
            check=self._check,
            schema=schema,
        )

    def _show_case(self, room: int) -> dict[str, Any]:
        return case_text.describe_case(self.case, room)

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
        if self.is_recurring and sum(operation.op != "skip" for operation in plan.operations) > 1:
            raise ValueError("a problem gets one fix. Give one operation that fits all of its runs.")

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
        if operation.op == "amend":
            delta = near.pending.get(targets[0]) if len(targets) == 1 else None
            if not (
                delta and delta.has_text and proposals.is_untouched(delta) and near.is_shown_whole(targets[0])
            ):
                raise Invalid("It takes one pending proposal that is shown whole and may be amended.")
            drafts.reword(copy(delta), self._draft(operation))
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
            rationale=said["rationale"] or self.diagnosis,
            base=[self.near.entries[key].current.pk for key in operation.targets if key in self.near.entries],
        )

    def carry_out(self, operation: Operation) -> Delta | None:
        examples = self._examples_behind(operation)
        runs = lines_by_run([*examples, *self.case.others])
        fate = {"op": operation.op, "note": scrub(self.playbook, operation.rationale)}
        delta = None
        if operation.op in ("skip", "support", "amend"):
            named = [self.near.proposals[key] for key in operation.targets if key in self.near.proposals]
            if named:
                # Read it again, since it may have been merged or decided while the model was thinking.
                delta = Delta.objects.get(pk=named[0].pk)
                if (
                    operation.op == "amend"
                    and delta.version == named[0].version
                    and proposals.is_untouched(delta)
                ):
                    proposals.amend(delta, self._draft(operation))
                else:
                    fate["op"] = "support"
                delta = support.add(delta, runs)
        else:
            draft = self._draft(operation)
            same = self.playbook.entries.live().filter(revision__digest=digest(draft.content or ""))
            if draft.op == Op.ADD and (entry := same.first()):
                fate = {"op": "skip", "note": f"{entry.key} says this already."}
            else:
                delta = proposals.propose(self.playbook, draft, CURATOR, Origin.CURATOR, runs)
        if delta:
            link(delta, self.case.problem, examples, was_read=fate["op"] != "support")
            link(delta, self.case.problem, self.case.others, was_read=False)
            if fate["op"] != "support":
                prepare_replay(delta, self.case)
        # A removal that names no lesson follows from a verdict, so it says nothing about the lessons.
        if operation.lessons or operation.op != Op.REMOVE:
            for example in (*examples, *self.case.others):
                note_fate(example, example.indexes, {**fate, "delta": delta.pk if delta else None})
        return delta

    def _examples_behind(self, operation: Operation) -> list[Example]:
        """A recurring problem's one fix stands on all its runs. Otherwise, on the lessons that it names."""
        if not operation.lessons or (self.is_recurring and operation.op != "skip"):
            return list(self.case.examples)
        numbers = count(1)
        narrowed = [
            replace(each, indexes=[index for index in each.indexes if next(numbers) in operation.lessons])
            for each in self.case.examples
        ]
        return [example for example in narrowed if example.indexes]


class Placement(Curation):
    """A small Curator only says where each lesson goes. The entry's text is the Reflector's lesson."""

    @staticmethod
    def has_work(case: Case) -> bool:
        """Without a lesson there is no text to propose, so a harmful entry is left to upkeep."""
        return any(example.lessons for example in case.examples)

    def ask(self) -> Operations:
        choices, lessons = self._choices(), len(self.lessons)
        if len(choices) > 1 or len(self.near.sections) > 1:
            return self._call(record(operations=some({"anyOf": choices}, lessons, lessons)))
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

    def _show_case(self, room: int) -> dict[str, Any]:
        lessons = (f"{number}. {in_own_words(lesson)}" for number, lesson in self.lessons.items())
        return {"lessons": "\n".join(cut_to_tokens(lesson, 2 * room) for lesson in lessons)}

    def _show_entry(self, entry: Entry) -> str:
        return self.near.in_brief(entry)

    def _draft(self, operation: Operation) -> Draft:
        draft, lessons = super()._draft(operation), self._lessons_of(operation)
        if not draft.content and len(lessons) == 1:
            draft.content = in_own_words(lessons[0])
            draft.summary = cut_to_tokens(situation(lessons[0]), 100)
            if not operation.rationale:
                draft.rationale = f"{self.diagnosis} Why: {lessons[0]['why']}"
        return draft
