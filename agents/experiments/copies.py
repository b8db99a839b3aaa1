"""Private copies of a playbook, on which deltas apply without review."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import connection, transaction

from playbooks.actors import Actor
from playbooks.models import COUNTERS, Change, Delta, Entry, Playbook, Revision, Status
from playbooks.review import decisions, releases
from playbooks.review.changes import store

# It holds a reviewer's role, and is only ever handed private copies.
EXPERIMENT = Actor("the experiment", "reviewer")
INHERITED = ("name", "guidance", "token_budget", "max_entries", "selection", "redact_personal")


@transaction.atomic
def make_copy(source: Playbook, number: int, models: dict[str, str]) -> Playbook:
    """One release of a playbook, or of another copy, under the same keys."""
    copy = Playbook.objects.create(
        parent=source.parent or source,
        slug=f"copy-{uuid.uuid4().hex}",
        models=models,
        reflect=False,
        sections=releases.get_release(source, number).sections if number else source.sections,
        next_key=source.next_key,
        **{name: getattr(source, name) for name in INHERITED},
    )
    changes, sources = [], []
    for change in releases.changes_between(source, 0, number):
        if (old := change.after) is None:
            continue
        entry = Entry(playbook=copy, key=change.entry.key, is_field_rule=change.entry.is_field_rule)
        opening = {name: count for name in COUNTERS if (count := getattr(change.entry, name))}
        new = Revision(entry=entry, digest=old.digest, tokens=old.tokens, opening=opening, **old.wording())
        changes.append(Change(entry=entry, after=new))
        sources.append(old.pk)
    if changes:
        store(changes)
        _copy_vectors(sources, [change.after.pk for change in changes if change.after])
        releases.publish(copy, changes, EXPERIMENT, f"Copied release {number}")
    return copy


def _copy_vectors(sources: list[int], copies: list[int]) -> None:
    """This is SQL because, through Python, the vectors take longer to copy than everything else."""
    table = Revision._meta.db_table
    assignments = ", ".join(f"{name} = source.{name}" for name in Revision.VECTORS)
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {table} SET {assignments}"
            " FROM unnest(%s::bigint[], %s::bigint[]) AS pair(old_id, new_id)"
            f" JOIN {table} source ON source.id = pair.old_id WHERE {table}.id = pair.new_id",
            [sources, copies],
        )


def apply_duplicates(copy: Playbook, deltas: Sequence[Delta]) -> None:
    """Publish another playbook's deltas in its copy, where their targets have the same keys."""
    for delta in deltas:
        stated = {name: getattr(delta, name) for name in ("op", "targets", "digest", "fingerprint", "origin")}
        copy.deltas.create(**stated, **delta.wording(), **delta.vectors())
    apply_pending(copy)


@contextmanager
def with_deltas(source: Playbook, deltas: Sequence[Delta]) -> Iterator[Playbook]:
    """The newest release as these deltas would leave it. The block is rolled back, so call no model in it."""
    with transaction.atomic():
        copy = make_copy(source, source.release, source.models)
        apply_duplicates(copy, deltas)
        yield copy
        transaction.set_rollback(True)


def apply_pending(copy: Playbook) -> None:
    """Approve whatever waits in a copy, as one release. What the first deltas make stale is cleared away."""
    assert copy.parent_id is not None, "Only a person approves changes to a live playbook."
    waiting: Sequence[Delta] = list(copy.deltas.undecided().light().order_by("pk"))
    taken: set[str] = set()
    chosen, left = [], []
    for delta in waiting:
        if delta.status == Status.PENDING and taken.isdisjoint(delta.targets):
            taken.update(delta.targets)
            chosen.append(delta.pk)
        else:
            left.append(delta.pk)
    if chosen:
        decisions.approve(copy, chosen, EXPERIMENT, confirm=True)
    if left:
        decisions.delete(copy, left, EXPERIMENT)
