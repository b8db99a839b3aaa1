"""Erasing one run's text from the record. `agents.erase` adds the copies that models' work made."""

from django.db.models import Value
from django.db.models.functions import Replace
from django.utils import timezone

from playbooks.insight import placements
from playbooks.models import Context, Delta, Origin, Reflection, Run, Screening, Status, Transcript
from playbooks.problems import sightings
from playbooks.review import drafts, proposals, support


def erase_text(run: Run) -> list[int]:
    """The run's row and its evidence stay, so counters and effects hold, and a repeat is not counted.

    Returns the ids of the deltas that went with it. The caller holds the playbook's lock.
    """
    playbook = run.playbook
    deltas = _erase_from_deltas(run)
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
    return deltas


def _erase_from_deltas(run: Run) -> list[int]:
    """The Curator writes a delta and its rationale from a few runs, and may quote them in either."""
    written = run.playbook.deltas.light().filter(origin=Origin.CURATOR)
    going: list[Delta] = []
    for delta in written.filter(own_support__run=run):
        if _rests_only_on(delta, run):
            going += written.filter(pk__in=support.with_parts(delta))
        elif _was_read_for(delta, run):
            _drop_rationale(delta)
    for delta in going:
        _drop_title(delta)
    # Deltas that a later reflection withdrew no longer name their run, so any of them may quote this one.
    withdrawn = written.filter(status=Status.DELETED, decision=None, support=0, revisions=None, comments=None)
    ids = [delta.pk for delta in (*going, *withdrawn)]
    written.filter(pk__in=ids).delete()
    return ids


def _was_read_for(delta: Delta, run: Run) -> bool:
    """Deltas from version 0.1.0 do not say which runs were read. There it was always the first."""
    return (
        delta.own_support.earliest("pk").run_id == run.pk
        or run.supports.filter(delta=delta, was_read=True).exists()
    )


def _rests_only_on(delta: Delta, run: Run) -> bool:
    """Whether no other run, no person's work and no release would lose anything with it."""
    if not (delta.is_undecided or delta.status == Status.DELETED):
        return False
    if delta.held_support.exclude(run=run, by_person=False).exists():
        return False
    family = Delta.objects.light().filter(pk__in=support.with_parts(delta))
    return all(proposals.is_curators_alone(each) and not each.changes.exists() for each in family)


def _drop_title(delta: Delta) -> None:
    """The audit trail quotes a delta that was folded or deleted."""
    name = delta.quoted
    quoting = delta.playbook.events.filter(created_at__gte=delta.created_at, summary__contains=name)
    quoting.filter(release=None).update(summary=Replace("summary", Value(name), Value("an erased delta")))


def _drop_rationale(delta: Delta) -> None:
    rationale = delta.rationale
    current: Delta | None = delta
    while current and rationale:  # A merge joins the rationales of its parts.
        current.rationale = current.rationale.replace(rationale, "").strip()
        current.search = drafts.searchable(current)
        current.save(update_fields=["rationale", "search"])
        current = current.merged_into
