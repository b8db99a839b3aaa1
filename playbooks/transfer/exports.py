"""A release as a file."""

import io
import zipfile
from dataclasses import dataclass

from playbooks import formats
from playbooks.errors import Invalid
from playbooks.formats import Item, Outline, Stamp
from playbooks.models import COUNTERS, Playbook
from playbooks.rendering import NO_SECTION
from playbooks.serving import snapshots
from playbooks.transfer import archives

FORMATS = {"ace": "ACE text", "markdown": "Markdown for AGENTS.md", "skills": "Agent Skills folders"}
ALL_FORMATS = [*FORMATS, "json"]  # The archive is not of one release.


@dataclass(frozen=True)
class File:
    name: str
    content_type: str
    data: bytes


def export(playbook: Playbook, format: str, number: int | None = None) -> File:
    if format not in ALL_FORMATS:
        raise Invalid(f"The formats are {', '.join(ALL_FORMATS)}; {format!r} is not one.")
    if format == "json":
        if number not in (None, playbook.release):
            raise Invalid("The json archive holds every release, so it takes no release number.")
        data = archives.write_archive(playbook)
        return File(f"{playbook.slug}-{playbook.release}.json", "application/json", data)
    outline = outline_of(playbook, number)
    stem = f"{playbook.slug}-{playbook.release if number is None else number}"
    if format == "ace":
        return File(f"{stem}.txt", "text/plain; charset=utf-8", formats.write_ace(outline).encode())
    if format == "markdown":
        return File(f"{stem}.md", "text/markdown; charset=utf-8", formats.write_markdown(outline).encode())
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in formats.write_skills(outline).items():
            archive.writestr(str(path), text)
    return File(f"{stem}-skills.zip", "application/zip", packed.getvalue())


def outline_of(playbook: Playbook, number: int | None = None) -> Outline:
    """A release (by default the live one), with today's counters: releases do not freeze those."""
    snapshot = snapshots.current(playbook) if number is None else snapshots.Snapshot(playbook, number)
    counts = {row.pop("id"): row for row in playbook.entries.values("id", *COUNTERS)}
    sections = playbook.sections if number is None else snapshot.sections
    items = [
        Item(
            content=entry.content,
            section="" if entry.section == NO_SECTION else entry.section,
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
    headed = [name for name in sections if name != NO_SECTION]
    return Outline("filmroom", headed, items, stamp=stamp_of(playbook, snapshot.number))


def stamp_of(playbook: Playbook, number: int) -> Stamp | None:
    dates = dict(playbook.releases.filter(number__in=[1, number]).values_list("number", "created_at"))
    return Stamp.make(playbook.slug, number, dates[1], dates[number]) if number in dates else None
