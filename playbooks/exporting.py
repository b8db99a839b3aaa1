"""A release as a file."""

from playbooks import snapshots
from playbooks.formats import Item, Outline
from playbooks.models import COUNTERS, Playbook


def outline_of(playbook: Playbook, number: int | None = None) -> Outline:
    """A release (by default the live one), with today's counters: releases do not freeze those."""
    snapshot = snapshots.current(playbook) if number is None else snapshots.Snapshot(playbook, number)
    counts = {row.pop("id"): row for row in playbook.entries.values("id", *COUNTERS)}
    sections = playbook.sections if number is None else snapshot.sections
    items = [
        Item(
            content=entry.content,
            section=entry.section,
            key=entry.key,
            kind=entry.kind,
            summary=entry.summary,
            pinned=entry.pinned,
            **counts[entry.entry_id],
        )
        for entry in sorted(
            snapshot.entries, key=lambda entry: (sections.index(entry.section), entry.entry_id)
        )
    ]
    return Outline(format="filmroom", sections=list(sections), items=items, warnings=[])
