"""Turning deltas into the changes of a release."""

import re
from collections import Counter
from collections.abc import Sequence

from playbooks.errors import Conflict
from playbooks.models import Change, Delta, Entry, Op, Playbook, Revision
from playbooks.rendering import NO_SECTION, entry_tokens
from playbooks.text import plural, search_form

_DONE = {"add": "added", "revise": "revised", "merge": "merged", "remove": "removed", "field_rule": "added"}


def plan(playbook: Playbook, deltas: Sequence[Delta]) -> list[Change]:
    """The changes that approving these would make. Nothing is saved, so this is also the preview."""
    named = [key for delta in deltas for key in delta.targets]
    entries = {entry.key: entry for entry in playbook.entries.filter(key__in=named).worded()}
    # An add that was undone gets its key back, unless a rollback has put that entry to use again.
    idle = Entry.objects.filter(revision=None, merged_into=None)
    undone = idle.in_bulk([delta.entry_id for delta in deltas if delta.entry_id])
    asked = [delta.key for delta in deltas if delta.key]
    taken = set(playbook.entries.filter(key__in=asked).values_list("key", flat=True))
    claimed: dict[str, Delta] = {}
    changes = []
    for delta in deltas:
        for key in delta.targets:
            if claimed.setdefault(key, delta) is not delta:
                raise Conflict(
                    f"Deltas {claimed[key].pk} and {delta.pk} both change {key}. Merge them, or approve one.",
                    id=delta.pk,
                )
        targets = [entries[key] for key in delta.targets]
        if delta.op == Op.REMOVE:
            changes += [Change(entry=entry, before=entry.revision, delta=delta) for entry in targets]
            continue
        entry = targets[0] if targets else undone.get(delta.entry_id) or _new_entry(playbook, delta, taken)
        before = entry.revision
        after = Revision(
            entry=entry,
            delta=delta,
            digest=delta.digest,
            tokens=entry_tokens(entry.key, delta),
            opening=dict(Counter(before.opening if before else {}) + Counter(delta.opening)),
            **delta.wording(),
            **delta.vectors(),
        )
        changes.append(Change(entry=entry, before=before, after=after, delta=delta))
        changes += [Change(entry=e, before=e.revision, merged_into=entry, delta=delta) for e in targets[1:]]
    return changes


def store(changes: Sequence[Change]) -> None:
    """Save the entries and revisions that a plan made."""
    Entry.objects.bulk_create(
        [change.entry for change in changes if change.entry.pk is None], batch_size=2000
    )
    Revision.objects.bulk_create([change.after for change in changes if change.after], batch_size=500)


def describe(deltas: Sequence[Delta], changes: Sequence[Change]) -> str:
    if len(deltas) == 1:
        done, title = _DONE[deltas[0].op].capitalize(), deltas[0].quoted
        if len(changes) == 1:
            return f"{done} {title}"
        link = " into" if deltas[0].op == Op.MERGE else ", among them"
        return f"{done} {len(changes):,} entries{link} {title}"
    done = ", ".join(f"{count:,} {verb}" for verb, count in Counter(_DONE[d.op] for d in deltas).items())
    batches = {delta.batch_id for delta in deltas}
    source = f" from {deltas[0].batch}" if len(batches) == 1 and deltas[0].batch_id else ""
    return f"Approved {plural(len(deltas), 'delta')}{source}: {done}"


def _new_entry(playbook: Playbook, delta: Delta, taken: set[str]) -> Entry:
    key = delta.key
    if not key or key in taken:
        # Imports raise `next_key` past every number they use, so this one is free.
        key = f"{_key_prefix(delta)}-{playbook.next_key:05}"
        playbook.next_key += 1
    taken.add(key)
    source = delta.batch.name if delta.batch and delta.origin == "import" else ""
    return Entry(playbook=playbook, key=key, is_field_rule=bool(delta.rule), source=source)


def _key_prefix(delta: Delta) -> str:
    """Three letters, from the section's innermost heading if it has Latin ones."""
    if delta.rule:
        return "fld"
    heading = "" if delta.section == NO_SECTION else delta.section.rpartition(" > ")[2]
    letters = re.sub("[^a-z]", "", search_form(heading))[:3].ljust(3, "x")
    return "ent" if letters == "xxx" else letters
