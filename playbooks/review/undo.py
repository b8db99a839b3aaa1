"""Taking decisions back. History stays: undoing an approval publishes a new release."""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import Case, Exists, F, OuterRef, Value, When

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, NeedsConfirmation
from playbooks.models import Change, Delta, Event, Playbook, Status
from playbooks.review import decisions, proposals, releases, staleness, support

MERGE_UNDONE = "Its merge was undone."


class CannotUndo(Conflict):
    """A later change stands in the way of undoing the decision `facts["event"]`."""


class OtherDecision(Conflict):
    """The decision that would be undone is not the one that the reviewer saw."""


def last_decision(playbook: Playbook, actor: Actor, excluding: Collection[int] = ()) -> Event | None:
    """This person's newest decision that has not been undone."""
    events = playbook.events.filter(actor=actor.name, deltas__isnull=False).exclude(pk__in=excluding)
    return events.annotate(release_number=F("release__number")).order_by("-pk").first()


def undo_last(
    playbook: Playbook,
    actor: Actor,
    *,
    confirm: bool = False,
    may_pass: Collection[int] = (),
    saw: Collection[int] = (),
) -> list[Delta]:
    """Undo this person's newest decision, or raise `CannotUndo`.

    `may_pass` holds the decisions that they have been refused before. Those that still cannot be undone are
    passed over, so an earlier decision is never undone without warning. `saw` is as for `undo`.
    """
    reopened = _reopen_last(playbook, actor, confirm, may_pass, saw)
    return proposals.get_deltas(playbook, reopened)


@transaction.atomic
def _reopen_last(
    playbook: Playbook, actor: Actor, confirm: bool, may_pass: Collection[int], saw: Collection[int]
) -> list[int]:
    actor.require("review")
    playbook.lock_review()
    if saw and (last := last_decision(playbook, actor)) and last.pk not in saw:
        raise OtherDecision(f"Your last decision is another by now: {last.summary.rstrip('.')}.")
    passed: list[int] = []
    while event := last_decision(playbook, actor, passed):
        ids = list(event.deltas.order_by("pk").values_list("pk", flat=True))
        try:
            return _reopen(playbook, ids, actor, confirm)
        except NeedsConfirmation:
            raise
        except Conflict as obstacle:
            passed.append(event.pk)
            if event.pk not in may_pass:
                earlier = last_decision(playbook, actor, passed)
                then = f" Undo again to pass over it, to: {earlier.summary}" if earlier else ""
                message = f"This cannot be undone: {event.summary.rstrip('.')}. {obstacle}{then}"
                raise CannotUndo(message, event=event.pk) from None
    raise Conflict(f"You have no {'other ' if passed else ''}decision to undo here.")


def undo(
    playbook: Playbook, ids: Sequence[int], actor: Actor, *, confirm: bool = False, saw: Collection[int] = ()
) -> list[Delta]:
    """Put decided deltas back in the inbox. Undoing a merge, by any of its deltas, restores all its parts.

    `saw` holds the ids of the decisions that the reviewer was shown, with 0 for a delta that had none.
    """
    reopened = _reopen(playbook, ids, actor, confirm, saw)
    return proposals.get_deltas(playbook, reopened)


@transaction.atomic
def _reopen(
    playbook: Playbook, ids: Sequence[int], actor: Actor, confirm: bool, saw: Collection[int] = ()
) -> list[int]:
    """Returns only ids, so that thousands of deltas are read back after the locks are released."""
    actor.require("review")
    playbook.lock_review()
    asked = proposals.get_deltas(playbook, ids)
    for delta in asked:
        if saw and (delta.decision_id or 0) not in saw:
            raise OtherDecision(f"That decision was undone already, and {delta} is {delta.status} now.")
    deltas = list({each.pk: each for delta in asked for each in _reopened_with(delta)}.values())
    summary = f"Undid the decision on {decisions.name(deltas)}"
    approved = [delta for delta in deltas if delta.status == Status.APPROVED]
    release = None
    if changes := _reversal(approved):
        release = releases.publish(playbook, changes, actor, summary, confirm=confirm)
    split = [delta for delta in deltas if delta.merged_into_id]
    if split or any(delta.support for delta in deltas):
        playbook.lock_runs()  # An arriving outcome recounts the deltas that have runs.
    for delta in split:
        _detach(delta)
    # They start as stale, and `refresh` makes those that fit pending. So no entry is in two pending merges.
    reopened = playbook.deltas.filter(pk__in=[delta.pk for delta in deltas])
    status = Case(When(targets=[], then=Value(Status.PENDING)), default=Value(Status.STALE))
    reopened.update(status=status, decision=None, reason="", merged_into=None)
    staleness.refresh(playbook, {key for delta in deltas for key in delta.targets})
    support.reassign(split)
    jobs.refine_soon(playbook)
    audit.record(playbook, actor, "undo", summary, release)
    return [delta.pk for delta in deltas]


def is_undone_merge(delta: Delta) -> bool:
    """Its parts went back to the inbox in its place, so it can never return."""
    return delta.status == Status.DELETED and delta.decision_id is None and delta.reason == MERGE_UNDONE


def _reopened_with(delta: Delta) -> list[Delta]:
    """The deltas that return to the inbox when this one is undone."""
    if is_undone_merge(delta):
        raise Conflict(f"{delta.in_words} is a merge that was undone. Merge its parts again.", id=delta.pk)
    if delta.is_undecided:
        if delta.parts.filter(decision__action="merge").exists():
            return list(delta.parts.order_by("pk"))
        raise Conflict(f"{delta.in_words} is {delta.status}: there is no decision to undo.", id=delta.pk)
    if delta.merged_into and delta.decision and delta.decision.action == "merge":
        if not delta.merged_into.is_undecided:
            product = delta.merged_into
            raise Conflict(
                f"It was merged into {product}, which is {product.status}. Undo that first.", id=product.pk
            )
        # Repeats that were folded into the product since return too, or they would go with it.
        return [delta, *delta.merged_into.parts.order_by("pk")]
    return [delta]


def _detach(delta: Delta) -> None:
    survivor = delta.merged_into
    assert survivor is not None
    if delta.decision and delta.decision.action == "merge":
        Delta.objects.filter(pk=survivor.pk).update(status=Status.DELETED, reason=MERGE_UNDONE)
        # Runs that came to support the product itself pass to a part, so that they still count.
        survivor.own_support.exclude(run__in=delta.own_support.values("run")).update(delta=delta)
        survivor.own_support.all().delete()
    else:  # A person has said that these differ, so they are never folded again.
        delta.detail = {**delta.detail, "apart_from": [*delta.detail.get("apart_from", []), survivor.pk]}
        delta.save(update_fields=["detail"])
    delta.merged_into = None


def _reversal(approved: Sequence[Delta]) -> list[Change]:
    """The changes that take these approvals back, leaving out those that a rollback has reversed."""
    # An absent entry looks the same whoever took it out, so a later removal has to be looked up.
    later_removals = Change.objects.filter(
        entry=OuterRef("entry"), pk__gt=OuterRef("pk"), after=None, release=F("delta__decision__release")
    )
    made = (
        Change.objects.filter(delta__in=approved, release=F("delta__decision__release"))
        .annotate(removed_since=Exists(later_removals))
        .select_related("entry", "before", "after")
    )
    reversal = []
    for change in made.order_by("pk"):
        entry = change.entry
        if entry.revision_id == change.after_id and (change.after_id or not change.removed_since):
            reversal.append(Change(entry=entry, before=change.after, after=change.before))
        elif entry.revision_id != change.before_id or entry.merged_into_id:
            raise Conflict(
                f"{entry.key} has changed since that approval. Undo that change first.",
                id=change.delta_id,
            )
    return reversal
