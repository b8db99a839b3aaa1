"""Reversing what one release did to one entry: taking a lesson back, and restoring a removed entry."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, Subquery

from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, NeedsConfirmation, NotFound
from playbooks.models import Change, Delta, Event, Op, Origin, Playbook, Release, Status
from playbooks.review import conflicts, decisions, proposals, releases, undo
from playbooks.review.drafts import Draft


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


class Ending(NamedTuple):
    """The release that last changed an approved delta's entry, and what that made of the delta."""

    release: Release
    state: str  # "rolled back", "replaced" or "removed".


def find_endings(deltas: Iterable[Delta]) -> dict[int, Ending]:
    """By id, the approved deltas of these whose entries are no longer as they left them."""
    approved = [delta.pk for delta in deltas if delta.status == Status.APPROVED]
    newest = Change.objects.filter(entry=OuterRef("entry")).order_by("-pk").values("release")[:1]
    made = Change.objects.filter(delta__in=approved, release=F("delta__decision__release"))
    ended = [
        change
        for change in made.select_related("entry").annotate(ended_in=Subquery(newest))
        if change.entry.revision_id != change.after_id
    ]
    rollbacks = Event.objects.filter(release=OuterRef("pk"), action="rollback")
    later = Release.objects.annotate(is_rollback=Exists(rollbacks)).in_bulk([c.ended_in for c in ended])
    endings = {}
    for change in ended:
        release, entry = later[change.ended_in], change.entry
        state = "replaced" if entry.revision_id or entry.merged_into_id else "removed"
        endings[change.delta_id or 0] = Ending(release, "rolled back" if release.is_rollback else state)
    return endings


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
    summary = f"Restored {wording.quoted}"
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
