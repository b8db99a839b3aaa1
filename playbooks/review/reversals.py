"""Reversing what one release did to one entry: taking a lesson back, and restoring a removed entry."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Max

from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, NeedsConfirmation, NotFound
from playbooks.models import Change, Delta, Op, Origin, Playbook, Release, Status
from playbooks.review import conflicts, decisions, proposals, releases, undo
from playbooks.review.drafts import Draft
from playbooks.text import excerpt


def find_reversible(changes: Sequence[Change]) -> dict[str, set[int]]:
    """The ids of the changes that can be taken back, and of those whose entry can be restored."""
    approved = Delta.objects.filter(pk__in=[change.delta_id for change in changes], status=Status.APPROVED)
    published_in = dict(approved.values_list("pk", "decision__release"))
    gone = [change.entry for change in changes if _removes(change)]
    newest = Change.objects.filter(entry__in=gone).values("entry").annotate(newest=Max("pk"))
    return {
        "take_back": {
            change.pk
            for change in changes
            if change.after_id
            and published_in.get(change.delta_id or 0) == change.release_id
            and change.entry.revision_id not in (None, change.before_id)
        },
        "restore": {change.pk for change in changes if _removes(change)} & {row["newest"] for row in newest},
    }


@transaction.atomic
def take_back(playbook: Playbook, number: int, key: str, actor: Actor, *, confirm: bool = False) -> Delta:
    """Undo the lesson that a release gave an entry, and reject it so that the Curator remembers.

    Returns the rejected delta. If the entry has changed since, nobody has read what would be left of it, so
    nothing is published: the reversal is returned as a new delta, waiting in the inbox.
    """
    change = _lock_change(playbook, number, key, actor)
    if change.delta is None or change.pk not in find_reversible([change])["take_back"]:
        raise Conflict(f"Release {number} gave {key} no lesson that is still live.")
    delta = change.delta
    try:
        undo.undo(playbook, [delta.pk], actor, confirm=confirm)
    except NeedsConfirmation:
        raise
    except Conflict:
        if delta.op == Op.MERGE:
            raise
        return proposals.propose(playbook, _draft_reversal(change), actor, Origin.PERSON)
    decisions.reject(playbook, [delta.pk], actor, f"Taken back after it went live in release {number}.")
    return proposals.get_delta(playbook, delta.pk)


@transaction.atomic
def restore(playbook: Playbook, number: int, key: str, actor: Actor) -> Release:
    """Publish again the entry that a release removed, with its last wording, its key and its counters."""
    change = _lock_change(playbook, number, key, actor)
    entry, wording = change.entry, change.before
    if wording is None or not _removes(change):
        raise Conflict(f"Release {number} did not remove {key}.")
    if change.pk not in find_reversible([change])["restore"]:
        raise Conflict(conflicts.describe(conflicts.last_change([entry])))
    # If the approval that added it was undone, that delta is approved again, or it could be added twice.
    if added := playbook.deltas.filter(entry=entry).exclude(status=Status.APPROVED).first():
        if added.merged_into_id or added.wording() != wording.wording():
            raise Conflict(f"{key} came from {added}, which has changed since. Decide it in the inbox.")
        if not added.is_undecided:
            undo.undo(playbook, [added.pk], actor)
        return decisions.approve(playbook, [added.pk], actor)
    if wording.rule and wording.rule["action"] == "score":
        actor.require("manage")
    summary = f"Restored {key}: {excerpt(wording.title)}"
    release = releases.publish(playbook, [Change(entry=entry, after=wording)], actor, summary)
    audit.record(playbook, actor, "undo", summary, release)
    return release


def _lock_change(playbook: Playbook, number: int, key: str, actor: Actor) -> Change:
    actor.require("review")
    playbook.lock()
    change = releases.get_release(playbook, number).changes.filter(entry__key=key).first()
    if change is None:
        raise NotFound(f"Release {number} did not change {key}.")
    return change


def _removes(change: Change) -> bool:
    """An entry that was merged away does not count, since restoring it would say its lesson twice."""
    return bool(change.before_id and not change.after_id and not change.merged_into_id)


def _draft_reversal(change: Change) -> Draft:
    """The entry without this change, and with all that came later."""
    key, rationale = change.entry.key, f"Takes back {change.delta}, from {change.release}."
    if change.before is None or change.after is None:
        return Draft(Op.REMOVE, [key], rationale=rationale)
    combined = conflicts.Combined(change.before.wording()).rebased([change.after], [change.entry])
    if combined.clashes:
        raise Conflict(f"A later release changed the same {combined.clashes[0]} of {key}. Edit the entry.")
    fields = {name: combined.wording[name] for name in conflicts.LABELS}
    return Draft(Op.REVISE, [key], rationale=rationale, **fields)
