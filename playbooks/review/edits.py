"""What a reviewer does in one step that takes several rules. Each happens whole or not at all."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction
from django.db.models import F

from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Change, Delta, Op, Playbook, Release
from playbooks.review import decisions, merges, proposals, rebase
from playbooks.review.drafts import Draft


@transaction.atomic
def approve_group(
    playbook: Playbook,
    versions: dict[int, int],
    alike: dict[int, int],
    actor: Actor,
    *,
    confirm: bool = False,
) -> Release:
    """Approve deltas. Each look-alike in `alike` is first folded into the approved one of its group."""
    if alike:
        leads = proposals.get_deltas(playbook, list(versions))
        by_group = {lead.group: lead for lead in leads if lead.group}
        folds: dict[int, dict[int, int]] = defaultdict(dict)
        for part in proposals.get_deltas(playbook, list(alike)):
            proposals.require_undecided(part)
            lead = leads[0] if len(leads) == 1 else by_group.get(part.group or 0)
            if lead is None:
                raise Conflict(f"{part.in_words} is not a look-alike of any of these. Select them again.")
            folds[lead.pk][part.pk] = alike[part.pk]
        for lead_id, parts in folds.items():
            merges.fold_as_seen(playbook, parts, lead_id, actor)
    return decisions.approve(playbook, list(versions), actor, versions, confirm=confirm)


def save(
    playbook: Playbook, delta_id: int, wording: Draft, actor: Actor, version: int, *, carry: bool
) -> Delta:
    """Give a delta the reviewer's wording. With `carry`, that was written against the live entries."""
    if carry:
        return rebase.carry_over(playbook, delta_id, wording, actor, version)
    return proposals.edit(playbook, delta_id, wording, actor, version)


@transaction.atomic
def save_and_approve(
    playbook: Playbook,
    delta_id: int,
    wording: Draft,
    actor: Actor,
    version: int,
    alike: dict[int, int],
    *,
    carry: bool = False,
    confirm: bool = False,
) -> Release | None:
    """Where a second person must approve, a changed wording is saved and waits for them."""
    delta = save(playbook, delta_id, wording, actor, version, carry=carry)
    if playbook.forbid_self_approval and delta.version != version:
        return None
    return approve_group(playbook, {delta.pk: delta.version}, alike, actor, confirm=confirm)


@transaction.atomic
def change_entries(
    playbook: Playbook,
    keys: Sequence[str],
    action: str,
    section: str,
    actor: Actor,
    *,
    confirm: bool,
    saw: int | None = None,
) -> list[Delta]:
    """Remove, pin or unpin live entries, or move them to `section`, as one release.

    `saw` is the release that the author was looking at.
    """
    playbook.lock_review()
    entries = rebase.live_entries(playbook, keys)
    if saw is not None:
        _require_unchanged(playbook, keys, action, saw)
    if action == "remove":
        drafts = [Draft(Op.REMOVE, [entry.key for entry in entries])]
    elif action in ("pin", "unpin"):
        pinned = action == "pin"
        drafts = [Draft(Op.REVISE, [e.key], pinned=pinned) for e in entries if e.current.pinned != pinned]
    elif section:
        drafts = [Draft(Op.REVISE, [e.key], section=section) for e in entries if e.current.section != section]
    else:
        raise Invalid("Name the section to move them to.")
    if not drafts:
        raise Invalid("They are like that already.")
    return decisions.change_all_now(playbook, drafts, actor, confirm=confirm)


def _require_unchanged(playbook: Playbook, keys: Sequence[str], action: str, saw: int) -> None:
    """A removal loses all of a colleague's edit. A move or a pin can only undo another move or pin."""
    later = Change.objects.filter(entry__playbook=playbook, entry__key__in=keys, release__number__gt=saw)
    if action != "remove":
        field = "section" if action == "move" else "pinned"
        later = later.exclude(**{f"before__{field}": F(f"after__{field}")})
    if change := later.select_related("release", "entry").order_by("pk").last():
        raise Conflict(
            f"{change.release.author} changed {change.entry.key} after you saw it, in {change.release}. "
            "Nothing was done: reload the page to see their change."
        )
