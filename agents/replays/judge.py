"""Judging replayed steps without knowing which side took them, and what the verdicts add up to."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel

from agents import llm
from agents.learning.transcripts import condense, cut_to_tokens
from agents.llm.schemas import ANY_CASE, one_of, record, some, text
from agents.replays import moments
from agents.replays.models import Comparison, Moment, Step
from agents.replays.scenes import Scene
from playbooks.privacy import scrub
from playbooks.text import digest

ROLE = "replay_judge"
Result, Verdict = Comparison.Result, Step.Verdict


class Ruling(BaseModel):
    step: int
    reason: str
    verdict: Annotated[Literal["sound", "same_mistake", "other_mistake"], ANY_CASE]


class Rulings(BaseModel):
    rulings: list[Ruling]


def judge_steps(
    moment: Moment, scene: Scene, playbook_text: str, steps: Sequence[Step], model: llm.Model
) -> None:
    """Give each step its verdict. `playbook_text` is the side without the change, whichever took the step.

    Equal steps are judged once, so they cannot get different verdicts. A digest orders them, not their side.
    """
    texts = sorted({moments.describe(step.message) for step in steps if not step.verdict}, key=digest)
    size = 1 if model.profile.is_small else len(steps)
    for start in range(0, len(texts), size):
        some_texts = texts[start : start + size]
        rulings = _ask(moment, scene, playbook_text, some_texts, model)
        for step in steps:
            if ruling := rulings.get(moments.describe(step.message)):
                is_named = moment.mistake or ruling.verdict == Verdict.SOUND
                step.verdict = ruling.verdict if is_named else Verdict.OTHER_MISTAKE
                step.reason = scrub(moment.transcript.run.playbook, ruling.reason)
        Step.objects.bulk_update(steps, ["verdict", "reason"])


def result_of(moment: Moment, steps: Sequence[Step], *, is_regression_check: bool) -> str:
    """A fix must hold in every try. Harm must show in most, since one odd step may be chance."""
    without = [step.verdict for step in steps if not step.has_change]
    changed = [step.verdict for step in steps if step.has_change]
    # In a regression check, a mistake that production seldom or never makes must not come back.
    is_guarded = is_regression_check or not moment.mistake
    if is_guarded and without.count(Verdict.SOUND) - changed.count(Verdict.SOUND) > len(changed) / 2:
        return Result.BROKEN
    if moment.mistake and Verdict.SAME_MISTAKE in without:
        return Result.FIXED if set(changed) == {Verdict.SOUND} else Result.NOT_FIXED
    return Result.UNCHANGED if is_guarded else Result.NOT_REPRODUCED


def _ask(
    moment: Moment, scene: Scene, playbook_text: str, texts: Sequence[str], model: llm.Model
) -> dict[str, Ruling]:
    profile, run = model.profile, moment.transcript.run
    room = profile.grader_tokens // 4
    system, user = profile.render(
        "replay_judge",
        transcript=condense(scene.with_playbook(playbook_text), profile.grader_tokens * 2),
        recorded=cut_to_tokens(moments.describe(scene.recorded), room),
        mistake=cut_to_tokens(moment.mistake, room),
        steps=[cut_to_tokens(each, room) for each in texts],
    )
    numbers = list(range(1, len(texts) + 1))

    def check(reply: Rulings) -> None:
        if sorted(ruling.step for ruling in reply.rulings) != numbers:
            raise ValueError(f"Give one ruling for each step from 1 to {len(texts)}.")

    narrow = record(step=one_of(numbers), reason=text(200), verdict=one_of(Verdict.values))
    conversation = llm.Conversation(ROLE, system, playbook=run.playbook, run=run, model=model)
    conversation.say(user)
    reply = conversation.structured(Rulings, check, profile.schema(record(rulings=some(narrow, 1, 1))))
    return {texts[ruling.step - 1]: ruling for ruling in reply.rulings}
