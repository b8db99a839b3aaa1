"""Whether an undecided delta still fits the live playbook."""

from collections.abc import Collection

from playbooks.models import Delta, Op, Playbook, Status


def refresh(playbook: Playbook, keys: Collection[str]) -> None:
    """Mark deltas stale when their entries moved on, and pending again when an undo moved them back."""
    if not keys:
        return
    playbook.lock_runs()  # An arriving outcome changes the support of any delta.
    deltas = list(
        playbook.deltas.undecided()
        .filter(targets__overlap=list(keys))
        .only("op", "targets", "base", "status")
    )
    named = {key for delta in deltas for key in delta.targets}
    live = dict(playbook.entries.filter(key__in=named).values_list("key", "revision_id"))
    fitting = {delta.pk for delta in deltas if delta.base == [live[key] for key in delta.targets]}
    playbook.deltas.filter(pk__in=[d.pk for d in deltas if d.pk not in fitting]).update(status=Status.STALE)
    for delta in deltas:
        if delta.pk in fitting and delta.status == Status.STALE and not rival_merge(playbook, delta):
            playbook.deltas.filter(pk=delta.pk).update(status=Status.PENDING)


def rival_merge(playbook: Playbook, delta: Delta) -> Delta | None:
    """Another pending merge of one of this merge's entries. No entry may be in two."""
    if delta.op != Op.MERGE:
        return None
    merges = playbook.deltas.pending().light().filter(op=Op.MERGE, targets__overlap=delta.targets)
    return merges.exclude(pk=delta.pk).first()
