"""Model-written stand-ins for what the screen and the Reflector would have said of each run."""

from collections.abc import Sequence
from random import Random

from filmroom.sample import script
from filmroom.sample.traffic import Episode
from playbooks.models import Finding, Playbook, Problem, Reflection, Screening, Sighting
from playbooks.problems import sightings

SCREEN_MISSES = 0.05  # Of the mistakes. A real screen is not always right either.


def create_problems(playbook: Playbook) -> dict[str, Problem]:
    """By their names in the script. Their causes follow from their findings."""
    return {
        name: playbook.problems.create(title=told["title"], **_explanation(name))
        for name, told in script.read("playbook")["problems"].items()
        if "title" in told
    }


def screen(episode: Episode, problems: dict[str, Problem], chance: Random) -> Screening:
    """Call this before the run is stored: one that has no outcome gets the screen's."""
    run, talk = episode.run, episode.conversation
    is_missed = chance.random() < SCREEN_MISSES and talk.mistake is not None
    says_failed = talk.mistake is not None and not is_missed
    screening = Screening(
        run=run,
        message_count=run.message_count,
        model=script.MODEL,
        failure_chance=round(chance.uniform(0.65, 0.97) if says_failed else chance.uniform(0.02, 0.3), 2),
        reason="The agent answered the request politely." if is_missed else talk.account,
        gave_outcome=not run.source,
        asked=[problem.pk for problem in problems.values()],
    )
    if screening.gave_outcome:
        run.success, run.source = not says_failed, "model"
    return screening


def store(episodes: Sequence[Episode], screenings: Sequence[Screening], problems: dict[str, Problem]) -> None:
    """Findings are stored as settled, so that no model is asked for a fix."""
    Screening.objects.bulk_create(screenings)
    reflections, findings, seen, touched = [], [], [], set()
    for episode, screening in zip(episodes, screenings, strict=True):
        run, talk, mistake = episode.run, episode.conversation, episode.conversation.mistake
        lessons = [{**mistake.lesson, "lines": [talk.fork]}] if mistake and mistake.lesson else []
        reflection = Reflection(
            run=run, version=run.version, diagnosis=talk.account, lessons=lessons, model=script.MODEL
        )
        if episode.is_reflected:
            reflections.append(reflection)
        if not (mistake and mistake.problem):
            continue
        problem = problems.get(mistake.problem) or _explain_tool_error(episode, mistake.problem)
        touched.add(problem.pk)
        readers = {"screen": screening.says_failed, "reflector": episode.is_reflected}
        if problem.kind == Problem.Kind.FAULT and any(readers.values()):
            lines = {reader: [talk.fork] for reader, saw in readers.items() if saw}
            seen.append(Sighting(problem=problem, run=run, seen=lines))
        if episode.is_reflected:
            finding = Finding(reflection=reflection, problem=problem, state=Finding.State.DONE)
            finding.mistake, finding.message, finding.confidence = talk.account, talk.fork, "high"
            finding.cause = script.read("playbook")["problems"][mistake.problem]["cause"]
            finding.lessons = list(range(len(lessons)))
            findings.append(finding)
    Reflection.objects.bulk_create(reflections)
    Finding.objects.bulk_create(findings)
    Sighting.objects.bulk_create(seen)
    sightings.recount(touched)


def _explain_tool_error(episode: Episode, name: str) -> Problem:
    found = Problem.objects.filter(sightings__run=episode.run)
    found.update(**_explanation(name))
    return found.get()


def _explanation(name: str) -> dict[str, str]:
    told = script.read("playbook")["problems"][name]
    return {"description": told["description"], "remedy": told.get("remedy", "")}
