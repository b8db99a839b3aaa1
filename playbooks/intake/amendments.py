"""Completing a run that was made before all of its trace had come."""

from playbooks.actors import Actor
from playbooks.models import VERIFIED, Run, Transcript
from playbooks.review import counters
from playbooks.runs import evidence, record, rows
from playbooks.traces import Outcome, Trace

_DETAILS = ("task", "title", "model", "message_count", "user", "agent_version", *Run.USAGE)
_LINKS = ("context_id", "draw", "release", "cited")


def amend(run: Run, trace: Trace, actor: Actor) -> None:
    """The caller holds a transaction. A changed run is reflected on afresh, unless it was skipped."""
    playbook = run.playbook
    whole, transcript = rows.build_run(playbook, trace, actor)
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
    # The root span comes last, and is where the caller's own id and the context are usually stated.
    if not playbook.runs.filter(public_id=whole.public_id).exists():
        run.public_id = whole.public_id
    run.started_at = min(run.started_at, whole.started_at)
    run.save(update_fields=[*_DETAILS, "public_id", "started_at"])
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
    counters.adjust(run.playbook, counters.marks(held), [])
    run.evidence.all().delete()
    for name in _LINKS:
        setattr(run, name, getattr(whole, name))
    run.save(update_fields=_LINKS)
    evidence.open_for(run)
    return True
