"""Erasing one run's text from the record. `agents.erase` adds the copies that models' work made."""

from django.utils import timezone

from playbooks.insight import placements
from playbooks.models import Context, Delta, Origin, Reflection, Run, Screening, Status, Transcript
from playbooks.problems import sightings
from playbooks.review import drafts


def erase_text(run: Run) -> None:
    """The run's row and its evidence stay, so counters and effects hold, and a repeat is not counted.

    The caller holds the playbook's lock.
    """
    playbook = run.playbook
    _erase_from_deltas(run)
    placements.forget(run)
    sightings.forget(run)
    Screening.objects.filter(run=run).delete()
    run.labels.all().delete()
    Transcript.objects.filter(run=run).delete()
    Reflection.objects.filter(run=run).delete()
    Context.objects.filter(runs=run).update(task="", detail={})
    if run.conversation:
        Context.objects.filter(turns__run=run).update(task="", detail={})
        playbook.contexts.filter(conversation=run.conversation).update(task="", detail={})
        run.turns.update(ranges=[])
    run.evidence.exclude(reason="").update(reason="")
    run.supports.update(lines=[])
    playbook.jobs.filter(args__run=run.pk).update(error="")
    if run.cited:  # An agent can send any text as a key, so only real keys are kept.
        run.cited = list(playbook.entries.filter(key__in=run.cited).values_list("key", flat=True))
    run.task = run.title = run.user = run.feedback = run.expected = run.error = ""
    run.tags, run.message_count = [], 0
    run.status, run.erased_at = Run.Status.SKIPPED, timezone.now()
    run.version += 1  # A reflection that is under way is discarded when it comes back.
    run.save()


def _erase_from_deltas(run: Run) -> None:
    """The Curator writes a delta and its rationale from a few runs, and may quote them in either."""
    written = run.playbook.deltas.light().filter(origin=Origin.CURATOR)
    for delta in written.filter(own_support__run=run):
        if _is_untouched(delta) and not delta.held_support.exclude(run=run, by_person=False).exists():
            delta.delete()
        elif _was_read_for(delta, run):
            _drop_rationale(delta)
    # Deltas that a later reflection withdrew no longer name their run, so any of them may quote this one.
    written.filter(status=Status.DELETED, decision=None, support=0, revisions=None, comments=None).delete()


def _was_read_for(delta: Delta, run: Run) -> bool:
    """Deltas from version 0.1.0 do not say which runs were read. There it was always the first."""
    return (
        delta.own_support.earliest("pk").run_id == run.pk
        or run.supports.filter(delta=delta, was_read=True).exists()
    )


def _is_untouched(delta: Delta) -> bool:
    worked_on = delta.editor or delta.changes.exists() or delta.comments.exists() or delta.parts.exists()
    return (delta.is_undecided or delta.status == Status.DELETED) and not worked_on


def _drop_rationale(delta: Delta) -> None:
    rationale = delta.rationale
    current: Delta | None = delta
    while current and rationale:  # A merge joins the rationales of its parts.
        current.rationale = current.rationale.replace(rationale, "").strip()
        current.search = drafts.searchable(current)
        current.save(update_fields=["rationale", "search"])
        current = current.merged_into
