"""Carrying a wording over to the live entries, when someone else changed them first."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from django.db import transaction

from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Delta, Entry, Op, Playbook, Revision, Status
from playbooks.review import conflicts, decisions, drafts, proposals
from playbooks.review.conflicts import Combined, Fields, last_change, live_entries
from playbooks.review.drafts import Draft


def live_targets(delta: Delta) -> list[Entry]:
    """What a new wording of this delta would replace: the entry that it created, or else its targets."""
    return live_entries(delta.playbook, [delta.entry.key] if delta.entry else delta.targets)


def combine_with_live(delta: Delta) -> Combined:
    """The delta's wording, with what others have done to its entries since."""
    return Combined(delta.wording()).rebased(_bases(delta), live_targets(delta))


def combine_edit(delta: Delta, mine: Draft, version: int, was: Fields) -> Combined:
    """A reviewer's edit, with what others have done to the delta and its entries since.

    The edit began from the wording `was`, at that `version` of the delta. `mine.base` names the revisions
    that it was written against, where those were not the delta's own.
    """
    combined = Combined(conflicts.overlay(was, mine))
    bases = conflicts.get_revisions(delta.playbook, mine.base or [])
    if version != delta.version:
        combined, bases = combined.taking(was, delta.wording()), []
    return combined.rebased(bases or _bases(delta), live_targets(delta))


def _bases(delta: Delta) -> list[Revision]:
    """The revisions whose every word the delta has taken into account. Once approved, that is its own."""
    if delta.status == Status.APPROVED:
        return list(delta.revisions.order_by("-pk")[:1])
    return conflicts.get_revisions(delta.playbook, delta.base)


@transaction.atomic
def carry_over(
    playbook: Playbook, delta_id: int, changes: Draft, actor: Actor, version: int | None = None
) -> Delta:
    """Rewrite a stale delta against the live entries, which `changes.base` names as the reviewer saw them.

    Targets that have gone are left out, so a merge may become a revision and a revision an add.
    """
    delta = proposals.lock_for_edit(playbook, delta_id, actor, version)
    live = live_entries(playbook, delta.targets)
    targets, base = [entry.key for entry in live], [entry.current.pk for entry in live]
    _require_as_seen(delta, live, changes)
    if delta.op == Op.REMOVE and not targets:
        raise Invalid("Its entries are gone already, so there is nothing to carry over.")
    if delta.has_text:
        delta.op = proposals.op_for(targets)
    delta.targets, delta.base, delta.status = targets, base, Status.PENDING
    proposed = delta.content
    drafts.reword(delta, changes)
    proposals.save_edit(delta, proposed, actor)
    audit.record(playbook, actor, "edit", f"Carried {delta} over to the live playbook")
    return delta


def repropose(playbook: Playbook, delta_id: int, changes: Draft, actor: Actor, *, confirm: bool) -> Delta:
    """Make a reviewer's edit a change of their own, since someone else decided the delta first."""
    delta = proposals.get_delta(playbook, delta_id)
    if delta.is_undecided:
        raise Conflict(f"{delta.in_words} is back in the queue.", id=delta.pk)
    live = live_targets(delta)
    _require_as_seen(delta, live, changes)
    keys = [entry.key for entry in live]
    draft = replace(changes, op=proposals.op_for(keys), targets=keys, rationale=f"Carried over from {delta}.")
    try:
        return decisions.change_now(playbook, draft, actor, confirm=confirm)
    except conflicts.Overtaken as overtaken:
        raise Conflict(str(overtaken), id=delta.pk) from None


def refuse_base(delta: Delta, base: Sequence[int], live: Sequence[Entry]) -> NoReturn:
    """Refuse a write on this delta whose `base` is not the live revisions, saying who changed them."""
    if changed := conflicts.find_overtaken(conflicts.get_revisions(delta.playbook, base)) or live:
        raise Conflict(conflicts.describe(last_change(changed)), id=delta.pk)
    raise Invalid(f"base must name the live revisions of the entries that {delta} changes.")


def _require_as_seen(delta: Delta, live: Sequence[Entry], changes: Draft) -> None:
    if changes.base is not None and list(changes.base) != [entry.current.pk for entry in live]:
        refuse_base(delta, changes.base, live)
