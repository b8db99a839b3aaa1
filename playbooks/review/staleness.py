"""Whether an undecided delta still fits the live playbook."""

from collections.abc import Collection, Sequence

from playbooks.models import Delta, Op, Playbook, Status


def refresh(playbook: Playbook, keys: Collection[str]) -> None:
    """Mark deltas stale when their entries moved on, and pending again when an undo moved them back.

    The caller holds the review lock.
    """
    if not keys:
        return
    targeting = playbook.deltas.undecided().filter(targets__overlap=list(keys))
    deltas = list(targeting.only("playbook", "op", "targets", "base", "status", "support"))
    named = {key for delta in deltas for key in delta.targets}
    live = dict(playbook.entries.filter(key__in=named).values_list("key", "revision_id"))
    fitting = {delta.pk for delta in deltas if delta.base == [live[key] for key in delta.targets]}
    outdated = [delta for delta in deltas if delta.pk not in fitting and delta.status != Status.STALE]
    revived = [delta for delta in deltas if delta.pk in fitting and delta.status == Status.STALE]
    if any(delta.support for delta in (*outdated, *revived)):
        playbook.lock_runs()  # An arriving outcome recounts the deltas that have runs.
    _set_status(outdated, Status.STALE)
    _set_status([delta for delta in revived if delta.op != Op.MERGE], Status.PENDING)
    for delta in revived:  # Merges return one at a time, since each may be the rival of the next.
        if delta.op == Op.MERGE and not rival_merge(playbook, delta):
            _set_status([delta], Status.PENDING)


def rival_merge(playbook: Playbook, delta: Delta) -> Delta | None:
    """Another pending merge of one of this merge's entries. No entry may be in two."""
    if delta.op != Op.MERGE:
        return None
    merges = playbook.deltas.pending().light().filter(op=Op.MERGE, targets__overlap=delta.targets)
    return merges.exclude(pk=delta.pk).first()


def _set_status(deltas: Sequence[Delta], status: str) -> None:
    Delta.objects.filter(pk__in=[delta.pk for delta in deltas]).update(status=status)
