"""A problem's runs at their decisive lines, and the text to hand to whoever can mend it."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.db.models.fields.json import KeyTransform

from playbooks.models import Problem, Run, Sighting, Transcript
from playbooks.problems import rates
from playbooks.text import excerpt, plural
from playbooks.traces.messages import Message

MOST_LINES = 3
BRIEF_RUNS = 3


@dataclass(frozen=True)
class Moment:
    run: Run
    messages: list[tuple[int, Message]]  # With their indexes. Empty once the transcript has expired.


def examples(problem: Problem) -> QuerySet[Sighting]:
    """The runs that the Reflector read come first, since its lines are the surest."""
    ordered = problem.sightings.alias(is_read=Q(seen__has_key="reflector"))
    return ordered.select_related("run").order_by("-is_read", "-run__started_at", "-pk")


def moment_of(sighting: Sighting) -> Moment:
    """Only the decisive messages are fetched, since a transcript can take megabytes."""
    lines = sighting.lines[:MOST_LINES]
    picks = [KeyTransform(str(line), "messages") for line in lines]
    found = Transcript.objects.filter(run=sighting.run_id).values_list(*picks).first() if picks else None
    return Moment(
        sighting.run, [(line, said) for line, said in zip(lines, found or (), strict=False) if said]
    )


def write_brief(problem: Problem, link: str = "") -> str:
    """Plain text, for a ticket or a chat message."""
    facts = f"Cause: {problem.get_cause_display().lower()}. Seen in {plural(problem.run_count, 'run')}"
    measured = rates.measure(problem)
    if measured and (rate := measured.after or measured.before):
        facts += f"; {rate.share:.1%} of {rate.runs:,}, {measured.explanation}"
    shown = []
    for moment in map(moment_of, examples(problem)[:BRIEF_RUNS]):
        shown.append(f"Run {moment.run}")
        shown += [f"  [{index}] {_one_line(message)}" for index, message in moment.messages]
    remedy = f"Suggested: {problem.remedy}" if problem.remedy else ""
    parts = [problem.title, problem.description, f"{facts}.", remedy, "\n".join(shown), link]
    return "\n\n".join(filter(None, parts))


def _one_line(message: Message) -> str:
    calls = [
        f"{call['function']['name']} {call['function']['arguments']}"
        for call in message.get("tool_calls", [])
    ]
    return f"{message.get('name') or message['role']}: {excerpt(' '.join([message['content'], *calls]), 300)}"
