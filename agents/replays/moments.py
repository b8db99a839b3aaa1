"""Choosing where to replay: the mistakes that deltas should mend, and sound steps that they might spoil."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from django.db.models import Q

from agents.experiments import trials
from agents.learning import cases
from agents.replays.models import Moment
from playbooks.errors import Conflict
from playbooks.models import Delta, Finding, Op, Playbook, Problem, Run, Sighting, Support, Transcript
from playbooks.text import digest, embeddings
from playbooks.traces.messages import Message, join_turn

FAILURES, SUCCESSES = 5, 6
CANDIDATES = 50  # Of a delta's runs, this many of the newest are considered.
STEPS_COMPARED = 40  # Of a long success, the last steps.
BONUS = 0.25  # Added to a step's cosine for each sign that the change bears on it.


@dataclass(frozen=True)
class Chosen:
    moment: Moment
    was_read: bool


def how_many(deltas: int) -> tuple[int, int]:
    """The most failures and successes that a replay of this many deltas takes."""
    times = min(deltas, 3)
    return FAILURES * times, SUCCESSES * times


def choose(playbook: Playbook, deltas: Sequence[Delta]) -> list[Chosen]:
    """The deltas take turns, and each offers first the runs that its author had not read."""
    most_failures, most_successes = how_many(len(deltas))
    deltas = deltas[:most_successes]
    supports = Support.objects.filter(holder__in=deltas, was_read=True)
    read = set(supports.values_list("run_id", flat=True))
    read.update(pk for delta in deltas for pk in delta.detail.get("successes_read", ()))
    failures = [list(islice(_failures(delta, read), most_failures)) for delta in deltas]
    successes = [
        _successes(playbook, delta, found, read, most_successes)
        for delta, found in zip(deltas, failures, strict=True)
    ]
    moments = [*_in_turn(failures, most_failures), *_in_turn(successes, most_successes)]
    return [Chosen(_stored(moment), moment.transcript_id in read) for moment in moments]


def step_starts(messages: Sequence[Message]) -> list[int]:
    """Where each of the agent's turns begins. A greeting before any request is no step."""
    first = next((index for index, message in enumerate(messages) if message["role"] == "user"), -1)
    return [
        index
        for index in range(max(first, 0) + 1, len(messages))
        if messages[index]["role"] == "assistant" and messages[index - 1]["role"] != "assistant"
    ]


def step_at(messages: Sequence[Message], index: int) -> Message:
    """The agent's whole turn, which a trace may have split into several messages."""
    step: Message = {"role": "assistant", "content": ""}
    for message in messages[index:]:
        if message["role"] != "assistant":
            break
        join_turn(step, message)
    step.pop("reasoning", None)
    return step


def describe(step: Message) -> str:
    calls = (
        f"calls {c['function']['name']} {c['function']['arguments']}" for c in step.get("tool_calls", [])
    )
    return "\n".join(filter(None, [step["content"], *calls]))


def at(transcript: Transcript, index: int, mistake: str = "", problem: Problem | None = None) -> Moment:
    """The moment of the step that starts at `index`, not yet saved."""
    said = digest(describe(step_at(transcript.messages, index)))
    return Moment(transcript=transcript, index=index, digest=said, mistake=mistake, problem=problem)


def locate(moment: Moment) -> int:
    """Where the moment's step stands in its run now."""
    messages = moment.transcript.messages
    for index in sorted(step_starts(messages), key=lambda index: abs(index - moment.index)):
        if digest(describe(step_at(messages, index))) == moment.digest:
            return index
    raise Conflict("The run no longer has the step that was recorded here.")


def _failures(delta: Delta, read: set[int]) -> Iterator[Moment]:
    supports = delta.held_support.all()
    problems = Problem.objects.filter(pk__in=supports.values("problem_id")).exclude(kind=Problem.Kind.TIP)
    sighted = Sighting.objects.filter(problem__in=problems).values("run_id")
    unsuccessful = supports.exclude(run__success=True).exclude(problem__kind=Problem.Kind.TIP)
    runs = delta.playbook.runs.filter(Q(pk__in=sighted) | Q(pk__in=unsuccessful.values("run_id")))
    newest = runs.filter(transcript__isnull=False).only("source", "playbook").order_by("-pk")[:CANDIDATES]
    examined = set(Finding.objects.filter(problem__in=problems).values_list("reflection__run_id", flat=True))
    # The Reflector places a mistake more surely than the screen does.
    for run in sorted(newest, key=lambda run: (run.pk in read, run.pk not in examined, not run.is_verified)):
        transcript = Transcript.objects.defer("search").select_related("run").filter(run=run).first()
        if transcript and (moment := _mistake_in(transcript, delta, list(problems))):
            yield moment


def _mistake_in(transcript: Transcript, delta: Delta, problems: Sequence[Problem]) -> Moment | None:
    run = transcript.run
    finding = Finding.objects.filter(reflection__run=run, problem__in=problems).order_by("pk").first()
    sighting = run.sightings.filter(problem__in=problems).order_by("pk").first()
    support = run.supports.filter(holder=delta).first()
    lines = next((each.lines for each in (finding, sighting, support) if each and each.lines), [])
    index = _decisive_step(transcript.messages, lines)
    if index is None:
        return None
    problem = next((each.problem for each in (finding, sighting) if each), None)
    reflection = getattr(run, "reflection", None)
    # The delta's own words come last, since a judge who reads them may guess which side had them.
    accounts = [
        finding.mistake if finding else "",
        f"{problem.title}. {problem.description}".strip() if problem else "",
        reflection.diagnosis if reflection else "",
        run.feedback,
        f"The agent {'followed' if delta.op == Op.REMOVE else 'did not act on'} this: {_subject(delta)}",
    ]
    return at(transcript, index, next(filter(None, accounts)), problem)


def _decisive_step(messages: Sequence[Message], lines: Sequence[int]) -> int | None:
    """A tool's error or a complaint points at the step before it. With no lines, it is the last step."""
    starts = step_starts(messages)
    lines = [line for line in lines if line < len(messages)]
    own = [line for line in lines if messages[line]["role"] == "assistant"]
    line = (own or lines[-1:] or [len(messages)])[0]
    return max((start for start in starts if start <= line), default=starts[0] if starts else None)


def _successes(
    playbook: Playbook, delta: Delta, failures: Sequence[Moment], read: set[int], most: int
) -> Iterator[Moment]:
    subject = _subject(delta)
    like: list[Run] = [moment.transcript.run for moment in failures]
    nearest = cases.nearest_successes(playbook, like, 2 * most, text=subject)
    steps = [step_at(moment.transcript.messages, moment.index) for moment in failures]
    tools = {name for step in steps for name in _tools_of(step)}
    for transcript in sorted(nearest, key=lambda transcript: transcript.pk in read):
        if (index := _step_at_risk(transcript.messages, subject, tools)) is not None:
            yield at(transcript, index)


def _step_at_risk(messages: Sequence[Message], subject: str, tools: set[str]) -> int | None:
    """The step that is most like the change.

    An opening reply echoes the request and decides little, so steps after a tool's result go first.
    """
    starts = step_starts(messages)[-STEPS_COMPARED:]
    if not starts:
        return None
    steps = [step_at(messages, index) for index in starts]
    informed = next((index for index, message in enumerate(messages) if message["role"] == "tool"), 0)
    scores = embeddings.embed_all([describe(step)[:600] for step in steps]) @ embeddings.embed(subject)
    scores += [BONUS * (index > informed) for index in starts]
    scores += [BONUS * any(name in tools or name in subject for name in _tools_of(s)) for s in steps]
    return starts[int(scores.argmax())]


def _subject(delta: Delta) -> str:
    return "\n".join(trials.subjects_of(delta))


def _tools_of(step: Message) -> list[str]:
    return [call["function"]["name"] for call in step.get("tool_calls", [])]


def _in_turn(offers: Sequence[Sequence[Moment] | Iterator[Moment]], most: int) -> list[Moment]:
    """One from each offer in turn, and each run once."""
    taken: dict[int, Moment] = {}
    for moment in filter(None, chain.from_iterable(zip_longest(*offers))):
        taken.setdefault(moment.transcript_id, moment)
        if len(taken) == most:
            break
    return list(taken.values())


def _stored(moment: Moment) -> Moment:
    """A moment that was replayed before is used again, so that it is saved once or not at all."""
    same = moment.transcript.moments.filter(digest=moment.digest, index=moment.index, mistake=moment.mistake)
    if earlier := same.first():
        return earlier
    moment.save()
    return moment
