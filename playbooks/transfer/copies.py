"""Proposing one playbook's entries in another."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Batch, Delta, Op, Origin, Playbook, Revision
from playbooks.review import drafts
from playbooks.review.drafts import Draft
from playbooks.text import plural
from playbooks.transfer.provenance import FIELDS

MOST = 1000


@dataclass(frozen=True)
class Copied:
    batch: Batch
    proposed: int
    skipped: int  # Live or waiting there already.


def copy_entries(
    source: Playbook, revision_ids: Sequence[int], sender: Actor, target: Playbook, receiver: Actor
) -> Copied:
    """Propose the wordings that a person saw, without their keys, counters or runs.

    `sender` and `receiver` are that person, with their role in each playbook.
    """
    sender.require("review")
    receiver.require("review")
    if source.pk == target.pk:
        raise Invalid("Choose another playbook than this one.")
    deltas = [_build(source, revision, target) for revision in _as_seen(source, revision_ids)]
    with transaction.atomic():
        target.lock()
        fresh = _not_yet_in(target, deltas)
        if not fresh:
            raise Conflict(f"{target.name} has these already, live or in its inbox.")
        batch = target.batches.create(name=f"Copied from {source.name}", author=receiver.name)
        for delta in fresh:
            delta.origin, delta.author, delta.batch = Origin.PERSON, receiver.name, batch
        Delta.objects.bulk_create(fresh)
        count = plural(len(fresh), "entry", "entries")
        audit.record(target, receiver, "copy", f"Proposed {count} from {source.slug}")
        audit.record(source, sender, "copy", f"Copied {count} to {target.slug}")
        jobs.enqueue("embed", target)
        jobs.refine_soon(target)
    return Copied(batch, len(fresh), len(deltas) - len(fresh))


def _as_seen(source: Playbook, ids: Sequence[int]) -> list[Revision]:
    if not 0 < len(ids) <= MOST:
        raise Invalid(f"Copy 1 to {MOST:,} entries at a time.")
    live = Revision.objects.filter(pk__in=ids, live_entry__playbook=source, rule__isnull=True)
    found = list(live.select_related("entry").defer(*Revision.VECTORS).order_by("entry_id"))
    if len(found) < len(set(ids)):
        raise Conflict("One of these was changed or removed after you saw it. Reload the page.")
    return found


def _build(source: Playbook, revision: Revision, target: Playbook) -> Delta:
    rationale = f"Copied from {source.name}, where it is {revision.entry.key}."
    wording = {name: getattr(revision, name) for name in FIELDS}
    return drafts.build(target, Draft(Op.ADD, **wording, rationale=rationale), {})


def _not_yet_in(target: Playbook, deltas: list[Delta]) -> list[Delta]:
    """One text is two rules under two headings, or with two summaries of when it applies."""
    digests, same = [delta.digest for delta in deltas], ("section", "summary", "content")
    live = Revision.objects.filter(live_entry__playbook=target, digest__in=digests)
    waiting = target.deltas.pending().filter(op=Op.ADD, digest__in=digests)
    known = {*live.values_list(*same), *waiting.values_list(*same)}
    return [delta for delta in deltas if (delta.section, delta.summary, delta.content) not in known]
