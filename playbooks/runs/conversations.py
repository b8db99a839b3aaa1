"""Adding a turn to the run of its conversation.

Only the run's transcript holds text. A turn keeps the places of its messages in it, so all the turns can be
read back and joined afresh whenever one arrives, and the order of arrival leaves no trace.
"""

import uuid
from dataclasses import dataclass, replace
from datetime import datetime

from django.db import connection

from playbooks.actors import Actor
from playbooks.errors import Conflict, TooLarge
from playbooks.limits import MAX_RUN_BYTES, MAX_RUN_ID_CHARS, clean
from playbooks.models import Context, Playbook, Reflection, Run, Support, Transcript, Turn
from playbooks.problems import sightings, signals
from playbooks.runs import evidence, rows
from playbooks.text.titles import find_request
from playbooks.traces import Trace
from playbooks.traces.messages import Message, first_user_text
from playbooks.traces.trace import conversation_id, digest
from playbooks.traces.turns import Joined, Report, join, match, without_history

MAX_TURNS = 1000  # In one run. Each new turn costs time in proportion to those before it.
COMPARED_RUNS = 5
_DETAILS = (
    *("conversation", "task", "title", "message_count", "started_at", "tags", "cited"),
    *("stage", "canary", "canary_share"),
    *("context", "release", "draw", "model", "user", "agent_version", *Run.USAGE),
)


@dataclass(frozen=True)
class Added:
    run: Run
    is_new: bool = False  # The turn had not come before.
    grew: bool = False  # The run's messages changed.
    is_last: bool = False  # No turn of the run follows it.
    sets_outcome: bool = False  # It brings an outcome, and no later word on that has been given.


@dataclass(frozen=True)
class _Plan:
    """What a run becomes with one more turn."""

    run: Run
    transcript: Transcript  # As it is stored.
    turns: list[Turn]  # In the order of `joined.lines`.
    joined: Joined


def find_named(playbook: Playbook, public_id: str) -> Run | None:
    """By its own id or its conversation's. A split conversation's id finds the newest part."""
    run, name = playbook.runs.filter(public_id=public_id).first(), conversation_id(public_id)
    if run is None and name:
        return playbook.runs.filter(conversation=name).order_by("part").last()
    return run


def find_run(playbook: Playbook, public_id: str) -> Run | None:
    """As `find_named`, or by the id of one of its turns."""
    public_id = clean(public_id)
    if run := find_named(playbook, public_id):
        return run
    if names := _with_alias(playbook, conversation_id(public_id)):
        if len(names) > 1:
            raise Conflict(f"Several runs belong to {public_id!r}. Use the id of one of them.")
        return _parts(playbook, names[0])[-1]
    turns = Turn.objects.filter(run__playbook=playbook, public_id=public_id)
    runs = list(playbook.runs.filter(pk__in=turns.values("run"))[:2])
    if len(runs) > 1:
        raise Conflict(f"Several conversations have a turn {public_id!r}. Use the conversation's id.")
    return runs[0] if runs else None


def find_turn(playbook: Playbook, turn_id: str, messages: list[Message]) -> Run | None:
    """The run that has these messages already, as a turn with this id."""
    runs = playbook.runs.filter(turns__public_id=turn_id).order_by("-pk")[:COMPARED_RUNS]
    return next((run for run in runs if _may_hold(run, messages)), None)


def parts_of(run: Run) -> list[Run]:
    """The runs that its conversation was split into, oldest first. Usually that is the run alone."""
    found = _parts(run.playbook, run.conversation) if run.conversation else [run]
    return [run if part == run else part for part in found]


def name_of(playbook: Playbook, trace: Trace) -> str:
    """The conversation that a turn belongs to. Its own id outranks its aliases, such as its session's id."""
    own, *aliases = _ids_of(trace)
    if playbook.runs.filter(conversation=own).exists():
        return own
    if len(names := _with_alias(playbook, own)) == 1:
        return names[0]
    return next((alias for alias in aliases if _is_unclaimed(playbook, alias)), own)


def lock(playbook: Playbook, conversation: str) -> None:
    """Wait for others that write to this conversation. Take it before the playbook's lock, never after."""
    with connection.cursor() as cursor:
        name = f"conversation:{playbook.pk}:{conversation}"
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


def add_turn(playbook: Playbook, trace: Trace, actor: Actor) -> Added:
    """The caller holds a transaction, and sees to the outcome and the reflection."""
    name = name_of(playbook, trace)
    is_named = trace.id and conversation_id(trace.id) != name
    turn_id = clean(trace.id) if is_named else f"turn-{_fingerprint(trace)}"
    sent, said = rows.build_run(playbook, replace(trace, id=turn_id), actor)
    lock(playbook, name)
    known = playbook.runs.filter(public_id=turn_id, conversation="").first()
    if known and _may_hold(known, said.messages):
        return Added(known)  # It came before as a run of its own.
    parts = _parts(playbook, name) or _adopt(playbook, name)
    turn = Turn.objects.filter(run__in=parts, public_id=turn_id).first() or Turn(public_id=turn_id)
    is_new, had_context, had_outcome = turn.pk is None, turn.context_id, turn.has_outcome
    if parts and parts[-1].erased_at:
        if sent.context_id:
            Context.objects.filter(pk=sent.context_id).update(task="", detail={})
        turn.run_id = turn.run_id or parts[-1].pk
        turn.save()
        parts[-1].save(update_fields=["conversation"])  # In case it was adopted just now.
        return Added(parts[-1])

    turn.started_at = min(filter(None, [turn.started_at, rows.stated_time(trace.started_at)]), default=None)
    turn.aliases = sorted({*turn.aliases, *_ids_of(trace)} - {name})
    turn.context_id = sent.context_id or turn.context_id
    turn.has_outcome = had_outcome or trace.outcome is not None
    turn.usage |= {field: getattr(sent, field) for field in Run.USAGE if getattr(sent, field) is not None}
    plan = _place(playbook, name, parts, turn, said.messages, trace.is_rebuilt)
    if plan is None:  # Its text has expired, and must not come back.
        return Added(turn.run)

    run, before = plan.run, plan.transcript.messages
    is_opening = run.pk is None
    if is_opening:
        run.public_id = _free_id(run, numbered=bool(parts))
        run.save()
    moved = _save_turns(plan, turn)
    order = _in_order(plan.turns)
    _merge_details(plan, sent, is_first=turn is order[0], is_last=turn is order[-1])
    tools = {tool["name"]: tool for tool in [*plan.transcript.tools, *said.tools]}
    transcript = rows.transcribe(run, plan.joined.messages, list(tools.values()))
    transcript.run = run
    transcript.save()
    signs = signals.read(transcript.messages)

    playbook.lock()  # Only now, since all the work above grows with the conversation.
    if is_opening and len(parts) == 1:
        _renumber(parts[0])
    run.save(update_fields=_DETAILS)
    run.refresh_from_db()
    _move_citations(run, moved, len(before))
    signals.record(run, signs)
    evidence.add(run, sent.context if sent.context_id != had_context else None, sent.cited)
    brings_outcome = turn.has_outcome and not had_outcome
    return Added(
        run,
        is_new=is_new,
        grew=is_opening or plan.joined.messages != before,
        is_last=turn is order[-1],
        sets_outcome=brings_outcome and _has_last_word(run, turn, order),
    )


def _parts(playbook: Playbook, conversation: str) -> list[Run]:
    return list(playbook.runs.filter(conversation=conversation).order_by("part"))


def _ids_of(trace: Trace) -> list[str]:
    return [conversation_id(id_) for id_ in (trace.conversation, *trace.aliases)]


def _with_alias(playbook: Playbook, alias: str) -> list[str]:
    """The conversations that have a turn with this alias. Two are enough to show that it is shared."""
    turns = Turn.objects.filter(run__playbook=playbook, aliases__contains=[alias])
    return list(turns.values_list("run__conversation", flat=True).distinct()[:2])


def _is_unclaimed(playbook: Playbook, session: str) -> bool:
    """Whether the session has a run, and none of its turns has yet named a run of its own."""
    aliases = Turn.objects.filter(run__in=_parts(playbook, session)).values_list("aliases", flat=True)
    return bool(aliases) and not any(aliases) and not _with_alias(playbook, session)


def _may_hold(run: Run, messages: list[Message]) -> bool:
    """Turns are often numbered from 1, so an equal id is not enough to take a report for a repeat."""
    held = Transcript.objects.filter(run=run).values_list("messages", flat=True).first()
    answers = [message for message in messages if message["role"] == "assistant"]
    return held is None or not answers or bool(match(answers, held))


def _fingerprint(trace: Trace) -> str:
    """With no id of its own, a turn is known by what it says, so that sending it twice adds it once."""
    return digest(trace.conversation, trace.task, trace.context_id, str(trace.started_at), trace.messages)


def _time(turn: Turn) -> datetime:
    return turn.started_at or turn.created_at


def _in_order(turns: list[Turn]) -> list[Turn]:
    """By where they end. They come in order of time, and one with no messages stays after its neighbour."""
    ends, end = {}, 0
    for turn in turns:
        ends[turn] = end = max((stop for _, stop in turn.ranges), default=end)
    return sorted(turns, key=ends.__getitem__)


def _adopt(playbook: Playbook, name: str) -> list[Run]:
    """A run that has the conversation's id already becomes its first turn."""
    run = playbook.runs.filter(public_id=name, conversation="").first()
    if run is None:
        return []
    run.conversation = name  # Saved later: a run's row is written only under the playbook's lock.
    usage = {field: getattr(run, field) for field in Run.USAGE if getattr(run, field) is not None}
    first = Turn(run=run, public_id=name, context_id=run.context_id, usage=usage, created_at=run.started_at)
    first.lines, first.has_outcome = list(range(run.message_count)), bool(run.outcome_source)
    first.save()
    return [run]


def _place(
    playbook: Playbook, name: str, parts: list[Run], turn: Turn, messages: list[Message], is_rebuilt: bool
) -> _Plan | None:
    """Join the turn to the part that it belongs in, or to a new one if that is full or has expired."""
    if turn.pk:
        homes = [part for part in parts if part.pk == turn.run_id]
    else:
        begun = [part for part in parts if part.started_at <= _time(turn)] or parts[:1]
        following = Run(playbook=playbook, conversation=name, part=len(parts) + 1, status=Run.Status.SKIPPED)
        homes = [*dict.fromkeys(begun[-1:] + parts[-1:]), following]
    for run in homes:
        plan = _plan(run, parts[run.part - 2] if run.part > 1 else None, turn, messages, is_rebuilt)
        if plan is None and turn.pk:
            return None
        if plan and len(plan.turns) <= MAX_TURNS and rows.size_of(plan.joined.messages) <= MAX_RUN_BYTES:
            return plan
    raise TooLarge(f"This turn does not fit in a run, whose messages take at most {MAX_RUN_BYTES:,} bytes.")


def _plan(
    run: Run, previous: Run | None, turn: Turn, messages: list[Message], is_rebuilt: bool
) -> _Plan | None:
    """None if the run's transcript has expired. Retention passes over it while this holds its row."""
    kept = Transcript.objects.defer("search")
    transcript = kept.select_for_update().filter(run=run).first() if run.pk else Transcript(messages=[])
    if transcript is None:
        return None
    if previous and (earlier := kept.filter(run=previous).first()):
        messages = without_history(messages, earlier.messages)
    if turn.pk and not is_rebuilt:  # A copy that was delayed on its way must not undo a fuller one.
        held = [transcript.messages[line] for line in turn.lines]
        messages = max(held, messages, key=lambda found: (len(found), rows.size_of(found)))
    others = run.turns.exclude(public_id=turn.public_id) if run.pk else []
    turns = sorted([*others, turn], key=lambda one: (_time(one), one.pk is None, one.pk))
    reports = [
        Report(
            messages if one is turn else [transcript.messages[line] for line in one.lines],
            one.started_at,
            is_whole=one.public_id == run.conversation,
        )
        for one in turns
    ]
    return _Plan(run, transcript, turns, join(reports))


def _free_id(run: Run, *, numbered: bool) -> str:
    stem = run.conversation[: MAX_RUN_ID_CHARS - 20]
    wanted = f"{stem}~{run.part}" if numbered else run.conversation
    is_taken = run.playbook.runs.filter(public_id=wanted).exists()
    return f"{stem}~{uuid.uuid4().hex[:12]}" if is_taken else wanted


def _renumber(first: Run) -> None:
    """Once a conversation has several parts, each has a numbered id, and its own id finds the newest."""
    first.public_id = _free_id(first, numbered=True)
    first.save(update_fields=["public_id", "conversation"])


def _save_turns(plan: _Plan, turn: Turn) -> dict[int, int]:
    """Returns the new index of each message that the run had and still has."""
    moved: dict[int, int] = {}
    shifted = []
    for one, lines in zip(plan.turns, plan.joined.lines, strict=True):
        if one is turn:  # It may have been replaced, so its messages are matched by what they say.
            was = [plan.transcript.messages[line] for line in one.lines]
            pairs = match(was, [plan.joined.messages[line] for line in lines])
            moved = {one.lines[old]: lines[new] for old, new in pairs.items()} | moved
        else:
            moved |= dict(zip(one.lines, lines, strict=True))
            if one.lines != lines:
                shifted.append(one)
        one.lines = lines
    turn.run = plan.run
    turn.save()
    Turn.objects.bulk_update(shifted, ["ranges"], batch_size=200)
    return moved


def _merge_details(plan: _Plan, sent: Run, *, is_first: bool, is_last: bool) -> None:
    """The task and context are the first turn's. The model, user and version are the last turn's."""
    run = plan.run
    if (is_first and sent.task) or not run.task:
        run.task = sent.task
    before, now = plan.transcript.messages, plan.joined.messages
    if run.task in (first_user_text(now), first_user_text(before), find_request(before)):
        run.task = find_request(now) or run.task  # It was only the user's opening, such as "Hi".
    if sent.context and (is_first or run.draw is None):
        run.context, run.release, run.draw = sent.context, sent.release, run.draw or sent.draw
        run.stage, run.canary_id, run.canary_share = sent.stage, sent.canary_id, sent.canary_share
    for field in ("model", "user", "agent_version"):
        if getattr(sent, field) and (is_last or not getattr(run, field)):
            setattr(run, field, getattr(sent, field))
    run.tags = list(dict.fromkeys([*run.tags, *sent.tags]))[: rows.MAX_TAGS]
    if sent.cited is not None:
        run.cited = list(dict.fromkeys([*(run.cited or []), *sent.cited]))
    run.started_at = min(run.started_at, sent.started_at)
    # Turns that hold the very same messages are one turn that came under two ids.
    spent = {str(turn.ranges) if turn.ranges else turn.pk: turn.usage for turn in plan.turns if turn.usage}
    for field in Run.USAGE:
        amounts = [usage[field] for usage in spent.values() if field in usage]
        setattr(run, field, sum(amounts) if amounts else None)


def _move_citations(run: Run, moved: dict[int, int], count: int) -> None:
    """Lessons and supports cite messages by index, and a late turn shifts those that follow it."""
    if all(moved.get(line) == line for line in range(count)):
        return

    def move(lines: list[int]) -> list[int]:
        return [moved[line] for line in lines if line in moved]

    supports = list(run.supports.exclude(lines=[]))
    for support in supports:
        support.lines = sorted(set(move(support.lines)))
    Support.objects.bulk_update(supports, ["lines"])
    sightings.move_lines(run, moved)
    reflection = Reflection.objects.filter(run=run)
    if lessons := reflection.values_list("lessons", flat=True).first():
        reflection.update(lessons=[{**lesson, "lines": move(lesson["lines"])} for lesson in lessons])


def _has_last_word(run: Run, turn: Turn, order: list[Turn]) -> bool:
    """A late turn's outcome gives way to a later turn's, and to one that was given for the whole run."""
    judged = [one for one in order if one.has_outcome]
    is_unjudged = not run.outcome_source
    return turn is judged[-1] and (turn is order[-1] or len(judged) > 1 or is_unjudged)
