"""Completing a run that was made before all of its trace had come."""

from dataclasses import replace

from django.db.models import Q

from playbooks.actors import Actor
from playbooks.intake.models import OpenTrace
from playbooks.models import VERIFIED, Run, Transcript, Turn
from playbooks.problems import signals
from playbooks.review import counters, support
from playbooks.runs import conversations, evidence, record, rows
from playbooks.runs.erase import erase_text
from playbooks.traces import Outcome, Trace

_DETAILS = ("task", "title", "model", "message_count", "user", "agent_version", *Run.USAGE)
_LINKS = ("context_id", "draw", "release", "cited")


def complete(row: OpenTrace, trace: Trace, actor: Actor) -> Run:
    """Bring the row's run up to date with its fuller trace. The caller holds a transaction."""
    run = row.run
    assert run
    if not run.conversation and not (trace.conversation and _make_turn(row, run, trace)):
        _amend(run, replace(trace, conversation=""), actor)
        return run
    version, links = run.version, [getattr(run, name) for name in _LINKS]
    run, _ = record.record_run(run.playbook, replace(trace, is_rebuilt=True), actor)
    offer_outcome(run, trace.outcome, actor)
    is_relinked = links != [getattr(run, name) for name in _LINKS]
    if is_relinked and run.version == version and run.status != Run.Status.SKIPPED:
        record.requeue(run, delay=0 if run.outcome_source else run.playbook.quiet_seconds)
    return run


def _make_turn(row: OpenTrace, run: Run, trace: Trace) -> bool:
    """The root comes last, and may be the first to name the conversation. False if the run stays alone."""
    playbook = run.playbook
    name = conversations.name_of(playbook, trace)
    conversations.lock(playbook, name)
    playbook.lock()
    run.refresh_from_db()
    other = playbook.runs.exclude(pk=run.pk).filter(Q(public_id=name) | Q(conversation=name)).first()
    if other is None:
        turn = Turn(run=run, public_id=trace.id, context_id=run.context_id, started_at=trace.started_at)
        turn.lines = list(range(run.message_count))
        turn.save()
        run.public_id = run.conversation = name
        run.save(update_fields=["public_id", "conversation"])
        return True
    if not other.conversation or run.source == "human" or run.evidence.exclude(overruled_by="").exists():
        return False
    # Its messages are about to join the other run, and must not count twice.
    row.run = None
    row.save(update_fields=["run"])
    holders = list(run.supports.values_list("holder_id", flat=True))
    _undo_evidence(run)
    erase_text(run)
    run.delete()
    support.recount(holders)
    return True


def _amend(run: Run, trace: Trace, actor: Actor) -> None:
    """A changed run is reflected on afresh, unless it was skipped."""
    playbook = run.playbook
    whole, transcript = rows.build_run(playbook, trace, actor)
    signs = signals.read(transcript.messages)
    playbook.lock()
    run.refresh_from_db()
    kept = Transcript.objects.filter(run=run)
    before = kept.values_list("messages", "tools").first()
    if before is None:  # Retention or erasure took it, and it must not come back.
        return
    changed = before != (transcript.messages, transcript.tools) or run.task != whole.task
    kept.update(messages=transcript.messages, tools=transcript.tools, search=transcript.search)
    for name in _DETAILS:
        setattr(run, name, getattr(whole, name))
    run.started_at = min(run.started_at, whole.started_at)
    run.save(update_fields=[*_DETAILS, "started_at"])
    signals.record(run, signs)
    changed |= _relink(run, whole)
    version = run.version
    offer_outcome(run, trace.outcome, actor)
    if changed and run.version == version and run.status != Run.Status.SKIPPED:
        record.requeue(run)


def offer_outcome(run: Run, outcome: Outcome | None, actor: Actor) -> None:
    """What a trace says never replaces a verified outcome, which may be a later correction."""
    if outcome and not (run.outcome_source in VERIFIED or run.erased_at):
        record.set_outcome(run, outcome, actor)


def _relink(run: Run, whole: Run) -> bool:
    held = list(run.evidence.all())
    if all(getattr(run, n) == getattr(whole, n) for n in _LINKS) or any(row.overruled_by for row in held):
        return False
    _undo_evidence(run)
    for name in _LINKS:
        setattr(run, name, getattr(whole, name))
    run.save(update_fields=_LINKS)
    evidence.open_for(run)
    return True


def _undo_evidence(run: Run) -> None:
    counters.adjust(run.playbook, counters.marks(list(run.evidence.all())), [])
    run.evidence.all().delete()
