"""The screen: a cheap model's first look at a run. Did it go well, and does it show a known problem?"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from pydantic import BaseModel, Field

from agents import llm
from agents.learning.grouper import describe
from agents.learning.screening import jev
from agents.learning.transcripts import condense, cut_to_tokens
from agents.llm.schemas import Said, Schema, one_of, record, some, text
from playbooks.errors import NotFound
from playbooks.models import Playbook, Problem, Run, Screening, Transcript
from playbooks.privacy import scrub
from playbooks.problems import listing, sightings
from playbooks.review import support
from playbooks.text import excerpt

NEWEST_PROBLEMS = 1 / 4  # Of those that it looks for. Without them, a new problem could never grow.


class Match(BaseModel):
    problem: int
    message: int = -1


class Impression(BaseModel):
    title: Said
    summary: str = ""
    problems: list[Match] = []
    other_fault: bool = False
    failure_percent: int = Field(ge=0, le=100)

    def check(self, asked: int) -> None:
        if strays := [match.problem for match in self.problems if not 1 <= match.problem <= asked]:
            raise ValueError(f"there is no problem {strays[0]}; there are {asked}.")


@dataclass(frozen=True)
class Question:
    """All that is sent about one run. The run's outcome is never part of it."""

    system: str
    user: str
    schema: Schema | None


def screen(run: Run, *, is_picked: bool = False) -> Screening | None:
    """None if the run changed or went meanwhile. If Jev is chosen and fails, the screen's model answers."""
    model = llm.model_for(run.playbook, "screen")
    problems = watched(run.playbook, model.profile)
    asked = [problem.pk for problem in problems]
    if run.playbook.screen_with_jev and (impression := _ask_jev(run, model.profile, problems)):
        return store(run, asked, impression, jev.model_name(), is_picked=is_picked)
    question = question_for(run, model.profile, problems)
    impression = llm.ask(
        "screen",
        question.system,
        question.user,
        Impression,
        playbook=run.playbook,
        run=run,
        check=lambda said: said.check(len(asked)),
        schema=question.schema,
    )
    return store(run, asked, impression, str(model), is_picked=is_picked)


def _ask_jev(run: Run, profile: llm.Profile, problems: Sequence[Problem]) -> Impression | None:
    standard = cut_to_tokens(run.playbook.success_means, 300)
    chances = jev.ask(run, _condensed(run, profile), standard, [describe(each, 100) for each in problems])
    if chances is None:
        return None
    failure_percent = round(100 * (1 - chances[0]))
    shown = [Match(problem=number) for number, chance in enumerate(chances[1:], 1) if chance >= 0.5]
    is_unexplained = failure_percent >= 50 and not shown
    # Jev writes no title, and only a model's reply has to have one.
    return Impression.model_construct(
        title="", problems=shown, other_fault=is_unexplained, failure_percent=failure_percent
    )


def watched(playbook: Playbook, profile: llm.Profile) -> list[Problem]:
    """The problems to look for: the largest and the newest. In the order of their ids, so that it caches."""
    faults = listing.worth_listing(playbook).filter(kind=Problem.Kind.FAULT).prefetch_related("comments")
    newest = faults.order_by("-pk")[: int(profile.screen_problems * NEWEST_PROBLEMS)]
    chosen = list(dict.fromkeys([*newest, *faults[: profile.screen_problems]]))[: profile.screen_problems]
    return sorted(chosen, key=lambda problem: problem.pk)


def _condensed(run: Run, profile: llm.Profile) -> str:
    transcript = Transcript.objects.filter(run=run).defer("search").first()
    if transcript is None:
        raise NotFound("This run's transcript has been deleted, so there is nothing to screen.")
    return condense(transcript.messages, profile.screen_tokens) or cut_to_tokens(run.task, 500)


def question_for(run: Run, profile: llm.Profile, problems: Sequence[Problem]) -> Question:
    """The prompt numbers the problems from 1."""
    system, user = profile.render(
        "screen",
        success_means=cut_to_tokens(run.playbook.success_means, 300),
        problems="\n".join(f"{number}. {describe(each, 100)}" for number, each in enumerate(problems, 1)),
        transcript=_condensed(run, profile),
    )
    schema = profile.schema(_narrow_schema(len(problems), run.message_count))
    return Question(system, user, schema)


@transaction.atomic
def store(
    run: Run, asked: Sequence[int], impression: Impression, model: str, *, is_picked: bool = False
) -> Screening | None:
    """Keep what the screen said. It gives an outcome only to a run that has none from anyone else.

    A run that was picked for failing still joins its problems, but does not count in their rates.
    """
    playbook = run.playbook
    playbook.lock()
    if not Run.objects.filter(pk=run.pk, version=run.version, transcript__isnull=False).exists():
        return None
    run.refresh_from_db()
    earlier = Screening.objects.filter(run=run).first()
    has_own_outcome = earlier is not None and earlier.gave_outcome and run.source == "model"
    fields = {
        "message_count": run.message_count,
        "model": model[:200],
        "failure_chance": impression.failure_percent / 100,
        "reason": excerpt(scrub(playbook, impression.summary), 1000),
        "is_new_kind": impression.other_fault,
        "asked": [] if is_picked else list(asked),
        "gave_outcome": has_own_outcome or not run.outcome_source,
    }
    screening = Screening.objects.update_or_create(run=run, defaults=fields)[0]
    run.title = excerpt(scrub(playbook, impression.title), 200) or run.title
    if screening.gave_outcome:
        run.success, run.source = not screening.says_failed, "model"
    run.save(update_fields=["title", "success", "source"])
    support.recount(list(run.supports.values_list("holder_id", flat=True)))
    problems = playbook.problems.in_bulk(asked)
    shown = {
        problems[pk]: [match.message] if 0 <= match.message < run.message_count else []
        for match in impression.problems
        if (pk := asked[match.problem - 1]) in problems
    }
    sightings.record(run, "screen", shown)
    return screening


def _narrow_schema(problems: int, messages: int) -> Schema:
    index = {"type": "integer", "minimum": 0, "maximum": max(messages - 1, 0)}
    match = record(problem=one_of(range(1, problems + 1)), message=index)
    return record(
        title=text(80),
        summary=text(240),
        **({"problems": some(match, 0, 2)} if problems else {}),
        other_fault={"type": "boolean"},
        failure_percent=one_of([5, 30, 70, 95]),
    )
