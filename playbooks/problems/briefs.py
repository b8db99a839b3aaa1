"""A problem's runs at their decisive lines, and the text to hand to whoever can mend it."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Case, JSONField, Q, QuerySet, When
from django.db.models.fields.json import KeyTransform
from django.db.models.functions import JSONArray

from playbooks.models import Problem, Run, Sighting, Transcript
from playbooks.problems import rates
from playbooks.text import excerpt, plural
from playbooks.text.gists import gist
from playbooks.traces.messages import Message

MOST_LINES = 3
BRIEF_RUNS = 3
LINE = 300  # Characters.


@dataclass(frozen=True)
class Moment:
    run: Run
    messages: list[tuple[int, Message]]  # With their indexes. Empty once the transcript has expired.

    @property
    def lines(self) -> list[tuple[int, str]]:
        """Each message on one line."""
        return [(index, _one_line(message)) for index, message in self.messages]


def examples(problem: Problem) -> QuerySet[Sighting]:
    """The runs that the Reflector read come first, since its lines are the surest."""
    ordered = problem.sightings.alias(is_read=Q(seen__has_key="reflector"))
    return ordered.select_related("run").order_by("-is_read", "-run__started_at", "-pk")


def moments_of(sightings: Iterable[Sighting]) -> list[Moment]:
    """Only the decisive messages are fetched, in one query, since a transcript can take megabytes."""
    wanted = {sighting.run: sighting.lines[:MOST_LINES] for sighting in sightings}
    picks = [
        When(run=run, then=JSONArray(*(KeyTransform(str(line), "messages") for line in lines)))
        for run, lines in wanted.items()
    ]
    rows = Transcript.objects.filter(run__in=wanted).annotate(picked=Case(*picks, output_field=JSONField()))
    found = dict(rows.values_list("run", "picked"))
    return [
        Moment(run, [(line, said) for line, said in zip(lines, found.get(run.pk, ()), strict=False) if said])
        for run, lines in wanted.items()
    ]


def write_brief(problem: Problem, measured: rates.Rates | None = None, link: str = "") -> str:
    """Plain text, for a ticket or a chat message."""
    facts = f"Cause: {problem.get_cause_display().lower()}. Seen in {plural(problem.run_count, 'run')}"
    if measured and (rate := measured.after or measured.before):
        when = " since its fix" if measured.after else ""
        facts += f". Its rate{when} is {rate.share:.1%} of {plural(rate.runs, 'run')}, {measured.explanation}"
    shown = []
    for moment in moments_of(examples(problem)[:BRIEF_RUNS]):
        shown.append(f"Run {moment.run}")
        shown += [f"  [{index}] {line}" for index, line in moment.lines]
    remedy = f"Suggested: {problem.remedy}" if problem.remedy else ""
    parts = [problem.title, problem.description, f"{facts}.", remedy, "\n".join(shown), link]
    return "\n\n".join(filter(None, parts))


def _one_line(message: Message) -> str:
    calls = [
        f"{call['function']['name']} {gist(call['function']['arguments'], LINE)}"
        for call in message.get("tool_calls", [])
    ]
    speaker = "agent" if message["role"] == "assistant" else message.get("name") or message["role"]
    return f"{speaker}: {excerpt(' '.join([gist(message['content'], LINE), *calls]), LINE)}"
