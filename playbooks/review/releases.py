"""Publishing, reading and restoring releases."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib.postgres.aggregates import ArrayAgg
from django.db import transaction
from django.db.models import BigIntegerField, F, Func, QuerySet

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, NeedsConfirmation, NotFound
from playbooks.models import Change, Entry, Playbook, Release, Revision
from playbooks.models.bulk import update_rows
from playbooks.review import counters, staleness
from playbooks.text import plural

GUARD_SHARE = 0.2
GUARD_FLOOR = 1000  # In a playbook with fewer tokens than this, any one entry is a large share.


@dataclass(frozen=True)
class Impact:
    """What a set of changes would do to a playbook."""

    tokens_before: int
    tokens_after: int
    entries_before: int
    entries_after: int
    lost: list[Change]
    warnings: list[str]


def get_release(playbook: Playbook, number: int) -> Release:
    release = playbook.releases.filter(number=number).first()
    if release is None:
        raise NotFound(f"{playbook.slug} has no release {number}; its newest is {playbook.release}.")
    return release


def state_at(
    playbook: Playbook, number: int, since: int = 0, only: Collection[int] | QuerySet[Any] | None = None
) -> dict[int, tuple[int | None, int | None]]:
    """Each entry's revision, and the entry it was merged into, as of a release.

    Entries that have not changed after the earlier release `since` are left out.
    """
    newest = _span(playbook, since, number).order_by("entry_id", "-release__number").distinct("entry_id")
    if only is not None:
        newest = newest.filter(entry__in=only)
    rows = newest.values_list("entry_id", "after_id", "merged_into_id")
    return {entry: (revision, merged_into) for entry, revision, merged_into in rows}


def reworded_between(playbook: Playbook, old: int, new: int) -> list[int]:
    """The entries that the two releases word differently, or that only one has."""

    def first(field: str, order: str) -> Func:
        listed = ArrayAgg(field, order_by=order)
        return Func(listed, template="coalesce((%(expressions)s)[1], 0)", output_field=BigIntegerField())

    ends = _span(playbook, old, new).values("entry_id")
    ends = ends.annotate(was=first("before", "release__number"), now=first("after", "-release__number"))
    return list(ends.exclude(was=F("now")).order_by("entry_id").values_list("entry_id", flat=True))


def changes_between(
    playbook: Playbook, old: int, new: int, only: Collection[int] | None = None
) -> list[Change]:
    """The unsaved changes that would turn one release into another, or `only` these entries of it."""
    # As a subquery this can take minutes, while PostgreSQL's statistics still say that the tables are empty.
    touched = set(_span(playbook, old, new).values_list("entry_id", flat=True)) if only is None else only
    before, after = state_at(playbook, old, only=touched), state_at(playbook, new, only=touched)
    absent = (None, None)
    ids = sorted(e for e in before.keys() | after.keys() if before.get(e, absent) != after.get(e, absent))
    entries = Entry.objects.in_bulk(ids)
    wanted = [state.get(e, absent)[0] for state in (before, after) for e in ids]
    revisions = Revision.objects.defer("embedding", "summary_embedding").in_bulk(filter(None, wanted))
    return [
        Change(
            entry=entries[e],
            before=revisions.get(before.get(e, absent)[0]),
            after=revisions.get(after.get(e, absent)[0]),
            merged_into_id=after.get(e, absent)[1],
        )
        for e in ids
    ]


def assess(playbook: Playbook, changes: Sequence[Change]) -> Impact:
    served = [change for change in changes if not change.entry.is_field_rule]
    growth = [_tokens(change.after) - _tokens(change.before) for change in served]
    # New entries do not make up for lost ones, or swapping the whole playbook would pass the guard.
    removed = max(0, -sum(tokens for tokens, change in zip(growth, served, strict=True) if change.before))
    lost = [change for tokens, change in zip(growth, served, strict=True) if tokens < 0]
    warnings = [
        f"It drops {change.before.quoted} ({change.entry.key}), which was measured to help."
        for change in lost
        if change.before and change.after is None and change.entry.effect_verdict == "helps"
    ]
    if playbook.tokens >= GUARD_FLOOR and removed > playbook.tokens * GUARD_SHARE:
        share = removed / playbook.tokens
        warnings.insert(
            0, f"It removes {removed:,} of the playbook's {playbook.tokens:,} tokens ({share:.0%})."
        )
    return Impact(
        tokens_before=playbook.tokens,
        tokens_after=playbook.tokens + sum(growth),
        entries_before=playbook.entry_count,
        entries_after=playbook.entry_count + sum(bool(c.after) - bool(c.before) for c in served),
        lost=lost,
        warnings=warnings,
    )


def publish(
    playbook: Playbook, changes: Sequence[Change], actor: Actor, summary: str, *, confirm: bool = False
) -> Release:
    """Make the next release. The caller holds the review lock; the cost depends only on `changes`."""
    impact = assess(playbook, changes)
    if impact.warnings and not confirm:
        raise NeedsConfirmation(
            f"This release needs confirmation. {' '.join(impact.warnings)}",
            lost=[change.entry.key for change in impact.lost],
            impact=impact,
        )
    sections = [change.after.section for change in changes if change.after and not change.after.rule]
    playbook.sections = list(dict.fromkeys([*playbook.sections, *sections]))
    playbook.release += 1
    playbook.tokens, playbook.entry_count = impact.tokens_after, impact.entries_after
    release = Release.objects.create(
        playbook=playbook,
        number=playbook.release,
        author=actor.name,
        summary=summary,
        sections=playbook.sections,
        tokens=playbook.tokens,
        entry_count=playbook.entry_count,
    )
    for change in changes:
        change.release = release
    Change.objects.bulk_create(changes, batch_size=2000)
    _swap_effects([c for c in changes if not (c.after and c.before and c.after.digest == c.before.digest)])
    _update_entries(playbook, [change for change in changes if _creates_entry(change)])
    playbook.lock_runs()  # Only now: no run can have seen what was written above.
    _update_entries(playbook, [change for change in changes if not _creates_entry(change)])
    playbook.save(update_fields=["sections", "release", "tokens", "entry_count", "next_key"])
    staleness.refresh(playbook, [change.entry.key for change in changes if _may_be_targeted(change)])
    jobs.refine_soon(playbook)
    return release


@transaction.atomic
def rollback(
    playbook: Playbook, number: int, actor: Actor, *, confirm: bool = False, saw: int | None = None
) -> Release:
    """Restore an earlier release as a new one. `saw` is the release that was live when it was previewed."""
    actor.require("review")
    playbook.lock_review()
    if saw not in (None, playbook.release):
        raise Conflict(f"Release {playbook.release} was published after this preview. Open it again.")
    order = get_release(playbook, number).sections if number else []
    if number == playbook.release:
        raise Conflict(f"Release {number} is the live one already.")
    changes = changes_between(playbook, playbook.release, number)
    playbook.sections = list(dict.fromkeys([*order, *playbook.sections]))
    summary = f"Rolled back to release {number}, changing {plural(len(changes), 'entry', 'entries')}"
    release = publish(playbook, changes, actor, summary, confirm=confirm)
    audit.record(playbook, actor, "rollback", summary, release)
    return release


def _span(playbook: Playbook, one: int, other: int) -> QuerySet[Change]:
    """The changes after the earlier of two releases, up to and including the later."""
    numbers = (min(one, other) + 1, max(one, other))
    return Change.objects.filter(release__playbook=playbook, release__number__range=numbers)


def _creates_entry(change: Change) -> bool:
    return change.before is None and change.delta is not None and not change.delta.entry_id


def _may_be_targeted(change: Change) -> bool:
    """Whether a delta could name this entry, which none can if the release creates it."""
    return bool(change.before or (change.after and not _creates_entry(change)))


def _tokens(revision: Revision | None) -> int:
    return revision.tokens if revision else 0


def _update_entries(playbook: Playbook, changes: Sequence[Change]) -> None:
    recount: set[int | None] = set()
    for change in changes:
        entry, after = change.entry, change.after
        if entry.merged_into_id != change.merged_into_id:
            recount |= {entry.merged_into_id, change.merged_into_id}
        if after and after.opening != entry.opening:
            entry.opening = after.opening
            recount.add(entry.pk)
        entry.revision, entry.merged_into_id = after, change.merged_into_id
    columns = ("revision_id", "merged_into_id", "opening", "effect", "effect_verdict")
    update_rows(Entry, {c.entry.pk: {name: getattr(c.entry, name) for name in columns} for c in changes})
    counters.recount(playbook, [pk for pk in recount if pk])


def _swap_effects(reworded: Sequence[Change]) -> None:
    """An effect belongs to a wording, so it leaves with that wording and comes back with it."""
    leaving = {
        change.before.pk: {"last_effect": [change.entry.effect, change.entry.effect_verdict]}
        for change in reworded
        if change.before and change.entry.effect
    }
    update_rows(Revision, leaving)
    kept = Revision.objects.filter(entry__in=[change.entry.pk for change in reworded if change.after])
    rows = kept.filter(last_effect__isnull=False).order_by("pk").values_list("entry", "digest", "last_effect")
    earlier = {(entry_id, digest): effect for entry_id, digest, effect in rows}
    for change in reworded:
        found = earlier.get((change.entry.pk, change.after.digest)) if change.after else None
        change.entry.effect, change.entry.effect_verdict = found or ({}, "unmeasured")
