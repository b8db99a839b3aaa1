"""Replays of the sample's deltas. The steps and verdicts are scripted, and counted as real ones are."""

from collections.abc import Sequence
from random import Random

from agents.replays import judge, lifecycle, moments
from agents.replays.models import Replay, Step
from filmroom.sample import conversations, script
from filmroom.sample.traffic import Episode
from playbooks.models import Delta, Op, Problem
from playbooks.review.proposals import versions_of

Verdict = Step.Verdict


def replay(
    delta: Delta, name: str, episodes: Sequence[Episode], problems: dict[str, Problem], chance: Random
) -> None:
    """Try a pending delta on failures that it should mend, and on successes that it might spoil."""
    told = script.read("playbook")["deltas"][name]
    newest = [each for each in reversed(episodes) if each.conversation.scenario.sound]
    failures = [each for each in newest if _is_failure_of(each, told.get("behind"))]
    successes = [each for each in newest if each.run.success and _is_sound_in(each, told["near"])]
    chosen = failures[: moments.FAILURES] + successes[: moments.SUCCESSES]
    if not chosen:
        return
    playbook = delta.playbook
    record = playbook.replays.create(
        base=playbook.release,
        versions=versions_of([delta]),
        samples=lifecycle.SAMPLES,
        cap=playbook.replay_cap,
        status=Replay.Status.RUNNING,
        author=script.AUTHOR.name,
        is_sample=True,
    )
    record.deltas.add(delta)
    live = dict(playbook.entries.live().values_list("key", "revision__content"))
    kept = [content for key, content in live.items() if key not in delta.targets]
    changed = kept if delta.op == Op.REMOVE else [*kept, delta.content]
    texts = {False: "\n".join(live.values()), True: "\n".join(changed)}
    for episode in chosen:
        _compare(record, episode, texts, problems, chance)
    lifecycle.end_if_complete(record)


def _is_failure_of(episode: Episode, scenario: str | None) -> bool:
    talk = episode.conversation
    return talk.scenario.name == scenario and bool(talk.mistake and talk.mistake.problem)


def _is_sound_in(episode: Episode, scenarios: list[str]) -> bool:
    return episode.conversation.scenario.name in scenarios and not episode.conversation.mistake


def _compare(
    record: Replay, episode: Episode, texts: dict[bool, str], problems: dict[str, Problem], chance: Random
) -> None:
    talk, scenario = episode.conversation, episode.conversation.scenario
    problem = problems.get(talk.mistake.problem) if talk.mistake else None
    moment = moments.at(episode.transcript, talk.fork, talk.account if talk.mistake else "", problem)
    moment.save()
    comparison = record.comparisons.create(moment=moment, model=script.MODEL, judge=script.MODEL)
    steps = []
    for has_change, text in texts.items():
        for number in range(1, record.samples + 1):
            lines, reason, verdict = scenario.sound, scenario.summary, Verdict.SOUND
            if scenario.mistake and scenario.goes_wrong(text, chance):
                lines, reason = scenario.mistake.steps, scenario.mistake.diagnosis
                verdict = Verdict.SAME_MISTAKE if talk.mistake else Verdict.OTHER_MISTAKE
            step = Step(comparison=comparison, has_change=has_change, number=number, verdict=verdict)
            step.message = conversations.first_step(lines, talk.facts, chance)
            step.reason = reason.format_map(talk.facts)
            steps.append(step)
    Step.objects.bulk_create(steps)
    comparison.result = judge.result_of(moment, steps, is_regression_check=False)
    comparison.save()
