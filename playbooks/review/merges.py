"""Making one delta of several."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from django.db import transaction

from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Delta, Op, Origin, Playbook, Status
from playbooks.review import decisions, drafts, proposals, similarity, support
from playbooks.review.drafts import Draft


@transaction.atomic
def merge(
    playbook: Playbook,
    ids: Sequence[int],
    wording: Draft,
    actor: Actor,
    into: str | None = None,
    versions: decisions.Versions = None,
) -> Delta:
    """Replace deltas with a new pending one that has all their support, as a revision of `into` if given.

    `wording.base`, if set, is the revision of `into` that the reviewer saw.
    """
    actor.require("review")
    playbook.lock()
    parts = proposals.get_deltas(playbook, ids)
    for part in parts:
        proposals.require_undecided(part, (versions or {}).get(part.pk))
        if not part.has_text:
            raise Invalid(f"Delta {part.pk} is a {part.op}, which has no wording to merge.")
        if part.status == Status.STALE:
            raise Conflict(f"Delta {part.pk} is stale. Carry it over before merging it.", id=part.pk)
    if len(parts) < 2 and not into:
        raise Invalid("Merging needs two deltas, or one and a live entry to merge it into.")
    targets = list(
        dict.fromkeys([*([into] if into else []), *(key for part in parts for key in part.targets)])
    )
    first = parts[0]
    if not targets:
        wording = replace(
            wording,
            section=wording.section or first.section,
            kind=wording.kind or first.kind,
            summary=first.summary if wording.summary is None else wording.summary,
            pinned=any(part.pinned for part in parts) if wording.pinned is None else wording.pinned,
        )
    if wording.content is None:
        raise Invalid("Merging needs content: the wording that replaces the deltas.")
    rationale = " ".join(dict.fromkeys(part.rationale for part in parts if part.rationale))
    draft = replace(wording, op=proposals.op_for(targets), targets=targets, rationale=rationale, base=None)
    # The live wording may say it all already; the merge then only hands the entry these runs.
    product = drafts.build(playbook, draft, may_repeat=True)
    if wording.base and product.base[:1] != list(wording.base):
        raise Conflict(f"{into} changed after you saw it.", id=first.pk)
    product.origin, product.author = Origin.PERSON, actor.name
    product.key = first.key if product.op == Op.ADD else ""
    product.opening = dict(sum((Counter(part.opening) for part in parts), Counter()))
    product.marks = list({mark["text"]: mark for part in parts for mark in part.marks}.values())
    similarity.embed_wording(product)
    summary = f"Merged {decisions.name(parts)}" + (f" into {into}" if into else "")
    decisions.decide(playbook, parts, Status.MERGED, actor, "merge", summary)
    proposals.admit(product)
    _attach(parts, product)
    return product


def fold(parts: Sequence[Delta], into: Delta, actor: Actor, why: str) -> None:
    """Count repeats for the delta that says it already. The caller holds the playbook's lock.

    Unlike a merge this makes no new delta, and undo splits off one part at a time.
    """
    summary = f"Folded {decisions.name(parts)} into {into}"
    decisions.decide(into.playbook, parts, Status.MERGED, actor, "fold", summary, reason=why)
    _attach(parts, into)
    support.reconsider(into)


@transaction.atomic
def fold_as_seen(playbook: Playbook, versions: dict[int, int], into_id: int, actor: Actor) -> None:
    """A person judges that these look-alikes say what one delta says."""
    actor.require("review")
    playbook.lock()
    into, *parts = proposals.get_deltas(playbook, [into_id, *versions])
    for delta in (into, *parts):
        proposals.require_undecided(delta, versions.get(delta.pk))
    fold(parts, into, actor, f"{actor.name} judged it the same lesson.")


def _attach(parts: Sequence[Delta], holder: Delta) -> None:
    Delta.objects.filter(pk__in=[part.pk for part in parts]).update(merged_into=holder, group=None)
    for part in parts:
        part.merged_into = holder
    support.reassign(parts)
    holder.refresh_from_db()
