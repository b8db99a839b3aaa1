"""A reviewer's decisions: approve, reject and delete."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

from django.db import transaction
from django.db.models import prefetch_related_objects

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Forbidden
from playbooks.limits import clean
from playbooks.models import Change, Delta, Event, Op, Origin, Playbook, Release, Run, Status
from playbooks.models.bulk import update_rows
from playbooks.review import conflicts, proposals, releases, staleness, support
from playbooks.review.changes import describe, plan, store
from playbooks.review.drafts import Draft
from playbooks.text import excerpt, plural

Versions = Mapping[int, int] | None  # For each delta's id, the version that the reviewer saw.


@transaction.atomic
def approve(
    playbook: Playbook, ids: Sequence[int], actor: Actor, versions: Versions = None, *, confirm: bool = False
) -> Release:
    """Publish these deltas as one release, all or nothing."""
    actor.require("review")
    playbook.lock_review()
    return approve_locked(playbook, ids, actor, versions, confirm=confirm)


def approve_locked(
    playbook: Playbook, ids: Sequence[int], actor: Actor, versions: Versions = None, *, confirm: bool = False
) -> Release:
    """For a caller that holds the review lock. Its unsaved sections and next key go into the release."""
    deltas = _approvable(playbook, ids, actor, versions)
    changes = plan(playbook, deltas)
    store(changes)
    summary = describe(deltas, changes)
    # The deltas are decided first, or publishing would find them stale against their own changes.
    event = decide(playbook, deltas, Status.APPROVED, actor, "approve", summary)
    update_rows(
        Delta, {c.delta.pk: {"entry_id": c.entry.pk} for c in changes if c.delta and not c.delta.targets}
    )
    event.release = releases.publish(playbook, changes, actor, summary, confirm=confirm)
    event.save(update_fields=["release"])
    return event.release


def preview(
    playbook: Playbook, ids: Sequence[int], actor: Actor, versions: Versions = None
) -> tuple[list[Change], releases.Impact]:
    """The release that `approve` would make, or the refusal that it would raise."""
    changes = plan(copy(playbook), _approvable(playbook, ids, actor, versions))
    return changes, releases.assess(playbook, changes)


def change_now(
    playbook: Playbook,
    draft: Draft,
    actor: Actor,
    runs: Mapping[Run, Sequence[int]] | None = None,
    *,
    confirm: bool = False,
) -> Delta:
    return change_all_now(playbook, [draft], actor, runs, confirm=confirm)[0]


@transaction.atomic
def change_all_now(
    playbook: Playbook,
    drafts: Sequence[Draft],
    actor: Actor,
    runs: Mapping[Run, Sequence[int]] | None = None,
    *,
    confirm: bool = False,
) -> list[Delta]:
    """A person's own changes, approved in the same step. They wait if the playbook wants a second person.

    Raises `conflicts.Overtaken`, with both changes combined, if someone changed an entry after its `base`.
    """
    actor.require("review")
    deltas = []
    for draft in drafts:
        conflicts.require_current(playbook, draft)
        deltas.append(delta := proposals.propose(playbook, draft, actor, Origin.PERSON, runs))
        if delta.status == Status.STALE:  # The entry changed while this waited for the lock.
            conflicts.require_current(playbook, replace(draft, base=delta.base))
    ids = [delta.pk for delta in deltas]
    if not playbook.forbid_self_approval:
        approve(playbook, ids, actor, confirm=confirm)
    return proposals.get_deltas(playbook, ids)


@transaction.atomic
def reject(
    playbook: Playbook, ids: Sequence[int], actor: Actor, reason: str = "", versions: Versions = None
) -> Event:
    """Refuse deltas. The Curator is shown the rejection and its reason when a similar one comes up."""
    reason = clean(reason).strip()
    deltas = _undecided(playbook, ids, actor, versions)
    summary = f"Rejected {name(deltas)}" + (f" ({excerpt(reason)})" if reason else "")
    return decide(playbook, deltas, Status.REJECTED, actor, "reject", summary, reason=reason)


@transaction.atomic
def delete(playbook: Playbook, ids: Sequence[int], actor: Actor, versions: Versions = None) -> Event:
    """Clear deltas away without teaching anything."""
    deltas = _undecided(playbook, ids, actor, versions)
    return decide(playbook, deltas, Status.DELETED, actor, "delete", f"Deleted {name(deltas)}")


def decide(
    playbook: Playbook,
    deltas: Sequence[Delta],
    status: str,
    actor: Actor,
    action: str,
    summary: str,
    **fields: object,
) -> Event:
    """Write a decision and its audit row together. The caller holds the review lock."""
    event = audit.record(playbook, actor, action, summary)
    support.lock_if_supported(playbook, [delta.pk for delta in deltas])
    playbook.deltas.filter(pk__in=[delta.pk for delta in deltas]).update(
        status=status, decision=event, **fields
    )
    if status in (Status.REJECTED, Status.DELETED):
        # Another merge of the same entries may have been kept stale while this one was pending.
        staleness.refresh(playbook, {key for d in deltas if d.op == Op.MERGE for key in d.targets})
        jobs.refine_soon(playbook)  # Their look-alikes need to be grouped or marked again.
    return event


def name(deltas: Sequence[Delta]) -> str:
    return deltas[0].quoted if len(deltas) == 1 else plural(len(deltas), "delta")


def _undecided(playbook: Playbook, ids: Sequence[int], actor: Actor, versions: Versions) -> list[Delta]:
    actor.require("review")
    playbook.lock_review()
    return _as_seen(playbook, ids, versions)


def _as_seen(playbook: Playbook, ids: Sequence[int], versions: Versions) -> list[Delta]:
    deltas = proposals.get_deltas(playbook, sorted(ids))
    for delta in deltas:
        proposals.require_undecided(delta, (versions or {}).get(delta.pk))
    return deltas


def _approvable(playbook: Playbook, ids: Sequence[int], actor: Actor, versions: Versions) -> list[Delta]:
    deltas = _as_seen(playbook, ids, versions)
    _require_fresh(deltas)
    prefetch_related_objects(deltas, "batch")
    if playbook.forbid_self_approval:
        _require_another_author(playbook, deltas, actor)
    for delta in deltas:
        if delta.rule and delta.rule["action"] == "score" and not delta.targets:
            actor.require("manage")
    return deltas


def _require_another_author(playbook: Playbook, deltas: Sequence[Delta], actor: Actor) -> None:
    """A merge has the authors of its parts too. A folded delta does not count: its wording is not used."""
    # Each item is the id of a delta to approve, with that delta or one of its parts.
    level = [(delta.pk, delta) for delta in deltas]
    while level:
        for asked, delta in level:
            for author, did in _authors(delta):
                if author == actor.name or author in actor.aliases:
                    who = "You" if author == actor.name else f"You (as {author})"
                    merged = "" if delta.pk == asked else f", which is merged into delta {asked}"
                    raise Forbidden(
                        f"{who} {did} {delta}{merged}, and {playbook.name} needs someone else to approve it."
                    )
        whole = {delta.pk: asked for asked, delta in level}
        parts = playbook.deltas.light().filter(merged_into__in=whole, decision__action="merge")
        level = [(whole[part.merged_into_id or 0], part) for part in parts.select_related("batch")]


def _authors(delta: Delta) -> list[tuple[str, str]]:
    """Everyone whose delta this is, and what they did to make it theirs."""
    editors = [*delta.detail.get("earlier_editors", []), delta.editor]
    senders = [delta.batch.author] if delta.batch else []
    return [(delta.author, "wrote"), *((e, "reworded") for e in editors), *((s, "sent") for s in senders)]


def _require_fresh(deltas: Sequence[Delta]) -> None:
    for delta in deltas:
        if delta.status == Status.STALE:
            raise Conflict(
                f"{delta.in_words} is stale: {', '.join(delta.targets)} changed after it was written.",
                id=delta.pk,
            )
