"""Carrying a wording over to the live entries, when someone else changed them first."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db import transaction

from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Change, Delta, Entry, Op, Playbook, Revision, Status
from playbooks.review import decisions, drafts, proposals
from playbooks.review.drafts import Draft
from playbooks.text import diffs


def live_entries(playbook: Playbook, keys: Sequence[str]) -> list[Entry]:
    """Those of these entries and field rules that are still live, in the order given."""
    live = {e.key: e for e in playbook.entries.filter(key__in=keys, revision__isnull=False).worded()}
    return [live[key] for key in dict.fromkeys(keys) if key in live]


def live_targets(delta: Delta) -> list[Entry]:
    """What a new wording of this delta would replace: the entry that it created, or else its targets."""
    return live_entries(delta.playbook, [delta.entry.key] if delta.entry else delta.targets)


def last_change(entries: Sequence[Entry]) -> Change:
    changes = Change.objects.filter(entry__in=entries)
    return changes.select_related("release", "entry", "merged_into").latest("pk")


def combine(delta: Delta, base: Revision, live: Revision) -> tuple[dict[str, Any], bool]:
    """The delta's wording with the changes from `base` to `live`, and whether all of those fitted."""
    wording = delta.wording()
    for name, value in live.wording().items():
        if wording[name] == getattr(base, name):
            wording[name] = value
    if wording["content"] == live.content:
        return wording, True
    combined = diffs.carry(base.content, live.content, wording["content"])
    wording["content"] = combined or wording["content"]
    return wording, combined is not None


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
    if changes.base is not None and list(changes.base) != base:
        raise Conflict(f"{', '.join(delta.targets)} changed again after you saw it.", id=delta.pk)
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
    keys = [entry.key for entry in live_targets(delta)]
    draft = replace(changes, op=proposals.op_for(keys), targets=keys, rationale=f"Carried over from {delta}.")
    return decisions.change_now(playbook, draft, actor, confirm=confirm)
