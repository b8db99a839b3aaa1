"""Showing look-alikes as one decision, where no model can say whether they are the same."""

from django.db import transaction

from playbooks import audit, proposals
from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.models import Delta


@transaction.atomic
def set_apart(delta: Delta, actor: Actor) -> None:
    """Take a delta out of its group. It is never grouped or folded with those deltas again."""
    actor.require("review")
    playbook = delta.playbook
    playbook.lock()
    delta.refresh_from_db()
    proposals.require_undecided(delta)
    if delta.group is None:
        raise Conflict(f"Delta {delta.pk} is not in a group.", id=delta.pk)
    others = playbook.deltas.undecided().filter(group=delta.group).exclude(pk=delta.pk)
    ids = list(others.order_by("-rank", "pk").values_list("pk", flat=True))
    if len(ids) < 2 or delta.group not in ids:
        others.update(group=ids[0] if len(ids) > 1 else None)
    delta.group = None
    delta.detail = {**delta.detail, "apart_from": [*delta.detail.get("apart_from", []), *ids]}
    delta.save(update_fields=["group", "detail"])
    audit.record(playbook, actor, "set_apart", f"Set {delta} apart from its look-alikes")
