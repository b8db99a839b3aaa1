"""Giving a playbook that has no release yet the whole history of an archive."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import transaction

from playbooks import audit, catalog, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Forbidden, Invalid
from playbooks.formats.archive import Archive
from playbooks.models import (
    Batch,
    Change,
    Comment,
    Delta,
    Entry,
    Event,
    Op,
    Origin,
    Playbook,
    Release,
    Revision,
    Status,
    Wording,
)
from playbooks.models.bulk import update_rows
from playbooks.rendering import entry_tokens
from playbooks.review import counters, drafts, staleness, support
from playbooks.review.drafts import Draft
from playbooks.rollout import promotions
from playbooks.text import digest, plural


def obstacle(playbook: Playbook, actor: Actor) -> Conflict | Forbidden | None:
    """Why this person cannot restore an archive here. Two histories cannot be joined."""
    if playbook.release:
        return Conflict(f"{playbook.slug} has releases of its own, so the archive's history stays out.")
    if not actor.can("manage"):
        return Forbidden("Only an admin can restore an archive's history and settings.")
    if playbook.forbid_self_approval:
        return Forbidden(f"{playbook.slug} needs a second person to approve what an archive holds.")
    return None


def reserve_keys(playbook: Playbook, keys: Iterable[str]) -> None:
    """Move the playbook's next number past these keys, so that no key made later equals one of them."""
    for key in keys:
        if number := re.search(r"-(\d{1,15})$", key, re.ASCII):
            playbook.next_key = max(playbook.next_key, int(number[1]) + 1)


@transaction.atomic
def restore(playbook: Playbook, archive: Archive, source: str, actor: Actor) -> None:
    """The archive's releases are published as they are, so this is an approval of all of it."""
    playbook.lock_review()
    if refusal := obstacle(playbook, actor):
        raise refusal
    # Importing it without approval first must not leave every entry proposed a second time.
    earlier = playbook.deltas.undecided().filter(origin=Origin.IMPORT, batch__name=source)
    support.lock_if_supported(playbook, list(earlier.values_list("pk", flat=True)))
    earlier.update(status=Status.DELETED, reason="The archive was restored whole.")

    entries = {
        row.key: Entry(playbook=playbook, **row.model_dump(exclude={"counters"})) for row in archive.entries
    }
    _insert(list(entries.values()))
    revisions = [_revision(row, entries[row.entry]) for row in archive.revisions]
    _insert(revisions)
    releases, changes = _rebuild_releases(playbook, archive, entries, revisions)
    _insert(releases)
    deltas = _deltas(playbook, archive, entries, revisions, releases)
    pairs = zip(archive.revisions, revisions, strict=True)
    update_rows(Revision, {new.pk: {"delta_id": deltas[row.delta - 1].pk} for row, new in pairs if row.delta})
    for change, delta_id in changes:
        change.delta = _at(deltas, delta_id)
    Change.objects.bulk_create([change for change, _ in changes], batch_size=2000)
    update_rows(Entry, {e.pk: {"revision_id": e.revision.pk} for e in entries.values() if e.revision})
    update_rows(
        Entry, {e.pk: {"merged_into_id": e.merged_into.pk} for e in entries.values() if e.merged_into}
    )
    counters.recount(playbook, [entry.pk for entry in entries.values()])
    size = playbook.release, playbook.tokens, playbook.entry_count
    playbook.lock_runs()
    _restore_settings(playbook, archive, actor)  # This reloads the playbook.
    playbook.release, playbook.tokens, playbook.entry_count = size
    playbook.save(update_fields=["sections", "next_key", "release", "tokens", "entry_count"])
    if playbook.staged and archive.production:
        promotions.move_production(playbook, archive.production, actor)
    staleness.refresh(playbook, {key for delta in deltas if delta.is_undecided for key in delta.targets})
    summary = f"Restored {plural(len(releases), 'release')} and {plural(len(deltas), 'delta')} from {source}"
    audit.record(playbook, actor, "restore", summary)
    jobs.enqueue("embed", playbook)


def _restore_settings(playbook: Playbook, archive: Archive, actor: Actor) -> None:
    settings = {name: value for name, value in archive.settings.items() if name in catalog.SETTINGS}
    # The archive's name is left out if this playbook has been named, or if it is only the old slug.
    if playbook.name != playbook.slug or settings.get("name") == archive.slug:
        settings.pop("name", None)
    try:
        catalog.configure(playbook, actor, **settings)
    except (AttributeError, TypeError) as error:
        raise Invalid(f"The archive is damaged: a setting has the wrong type ({error}).") from None
    playbook.sections = list(dict.fromkeys([*archive.sections, *playbook.sections]))
    playbook.next_key = max(playbook.next_key, archive.next_key)
    reserve_keys(playbook, [row.key for row in archive.entries])


def _revision(row: Any, entry: Entry) -> Revision:
    revision = Revision(entry=entry, **row.model_dump(include={*Wording.FIELDS, "opening", "created_at"}))
    if revision.rule:  # Refuses a path that the filter could not compile.
        drafts.reword(Delta(op=Op.FIELD_RULE, rule=revision.rule), Draft(Op.FIELD_RULE))
    revision.digest, revision.tokens = digest(revision.content), entry_tokens(entry.key, revision)
    return revision


def _rebuild_releases(
    playbook: Playbook, archive: Archive, entries: dict[str, Entry], revisions: list[Revision]
) -> tuple[list[Release], list[tuple[Change, int | None]]]:
    """What each release did and its size are derived, so they cannot disagree with the revisions."""
    releases, changes = [], []
    for row in archive.releases:
        release = Release(playbook=playbook, **row.model_dump(exclude={"changes"}))
        for step in row.changes:
            entry, after = entries[step.entry], _at(revisions, step.revision)
            before, successor = entry.revision, entries.get(step.merged_into or "")
            change = Change(release=release, entry=entry, before=before, after=after, merged_into=successor)
            changes.append((change, step.delta))
            if not entry.is_field_rule:
                playbook.tokens += (after.tokens if after else 0) - (before.tokens if before else 0)
                playbook.entry_count += bool(after) - bool(before)
            entry.revision, entry.merged_into = after, successor
        playbook.release = release.number
        release.tokens, release.entry_count = playbook.tokens, playbook.entry_count
        releases.append(release)
    return releases, changes


def _deltas(
    playbook: Playbook,
    archive: Archive,
    entries: dict[str, Entry],
    revisions: list[Revision],
    releases: list[Release],
) -> list[Delta]:
    batches = [Batch(playbook=playbook, **row.model_dump(exclude={"id"})) for row in archive.batches]
    events = [
        Event(
            playbook=playbook, release=_at(releases, row.release), **row.model_dump(exclude={"id", "release"})
        )
        for row in archive.decisions
    ]
    _insert(batches)
    _insert(events)
    deltas = []
    for row in archive.deltas:
        links = {
            "base": [revisions[id_ - 1].pk for id_ in row.base],
            "entry": entries.get(row.entry or ""),
            "contradicts": entries.get(row.contradicts or ""),
            "batch": _at(batches, row.batch),
            "decision": _at(events, row.decision),
        }
        later = {"id", "merged_into", "group", "apart_from", "comments"}
        delta = Delta(playbook=playbook, **links, **row.model_dump(exclude={*links, *later}))
        drafts.reword(delta, Draft(delta.op))
        deltas.append(delta)
    _insert(deltas)
    linked = []
    for row, delta in zip(archive.deltas, deltas, strict=True):
        delta.merged_into = _at(deltas, row.merged_into)
        delta.group = deltas[row.group - 1].pk if row.group else None
        if row.apart_from:
            delta.detail["apart_from"] = [deltas[id_ - 1].pk for id_ in row.apart_from]
        if row.merged_into or row.group or row.apart_from:
            linked.append(delta)
    Delta.objects.bulk_update(linked, ["merged_into", "group", "detail"], batch_size=500)
    _insert(
        [Comment(delta=deltas[row.id - 1], **c.model_dump()) for row in archive.deltas for c in row.comments]
    )
    return deltas


def _at(rows: Sequence[Any], position: int | None) -> Any:
    return rows[position - 1] if position else None


def _insert(rows: Sequence[Any]) -> None:
    """Insert rows and then put back their dates, which Django overwrites on insert."""
    if rows:
        model, dates = type(rows[0]), [row.created_at for row in rows]
        model.objects.bulk_create(rows, batch_size=1000)
        update_rows(model, {row.pk: {"created_at": date} for row, date in zip(rows, dates, strict=True)})
