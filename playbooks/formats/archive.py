"""Filmroom's own JSON archive: a playbook with its history. Its layout, and what makes one consistent.

Ids are positions, counted from 1, in the archive's own lists. Entries go by their keys.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from playbooks.errors import Invalid
from playbooks.limits import KEY, MAX_ENTRY_CHARS, MAX_SECTION_CHARS

FORMAT, VERSION = "filmroom", 1

Key = Annotated[str, Field(pattern=re.compile(rf"\A{KEY}\Z"))]
Name = Annotated[str, Field(max_length=200)]
Section = Annotated[str, Field(max_length=MAX_SECTION_CHARS)]
Small = Annotated[int, Field(ge=0, le=10**9)]
Counts = dict[Literal["served", "cited", "helpful", "harmful"], Annotated[int, Field(ge=0, le=10**15)]]


class Rule(BaseModel):
    model_config = ConfigDict(extra="allow")
    tool: str
    paths: list[str]
    action: str


class Mark(BaseModel):
    model_config = ConfigDict(extra="allow")
    kind: str
    text: str


class Dated(BaseModel):
    created_at: AwareDatetime


class EntryFields(Dated):
    section: Section
    kind: Literal["rule", "code", "troubleshooting", "document"]
    summary: str
    content: str = Field(max_length=MAX_ENTRY_CHARS)
    pinned: bool
    rule: Rule | None
    opening: Counts


class Entry(Dated):
    key: Key
    is_field_rule: bool
    source: str = Field(max_length=300)
    opening: Counts  # Its own: what it was imported with, and the evidence of its runs.
    counters: Counts  # With those of the entries merged into it.


class Revision(EntryFields):
    id: int
    entry: str
    delta: int | None


class Change(BaseModel):
    entry: str
    revision: int | None  # None takes the entry out.
    merged_into: str | None
    delta: int | None


class Release(Dated):
    number: int
    author: Name
    summary: str
    sections: list[Section]
    changes: list[Change]


class ImportedWording(BaseModel):
    section: Section
    kind: str
    summary: str
    content: str
    pinned: bool


class Match(BaseModel):
    entry: str
    key: str
    wording: ImportedWording | None  # None says that the source let the entry go.


class Batch(Dated):
    id: int
    name: str = Field(max_length=300)
    author: Name
    source: str = ""
    matches: list[Match] = []


class Decision(Dated):
    id: int
    actor: Name
    action: str = Field(max_length=24)
    summary: str
    release: int | None


class Comment(Dated):
    author: Name
    text: str


class Delta(EntryFields):
    id: int
    op: Literal["add", "revise", "merge", "remove", "field_rule"]
    targets: list[str]
    base: list[int]
    key: Key | Literal[""]
    entry: str | None
    rationale: str
    detail: dict[str, Any]
    original: str
    origin: str = Field(max_length=12)
    author: Name
    editor: Name
    batch: int | None
    version: Small
    status: Literal["pending", "approved", "rejected", "stale", "merged", "deleted"]
    decision: int | None
    reason: str
    merged_into: int | None
    support: Small
    verified: Small
    failures: Small
    rank: float = Field(allow_inf_nan=False)
    marks: list[Mark]
    contradicts: str | None
    group: int | None
    apart_from: list[int]
    comments: list[Comment]


class Archive(BaseModel):
    format: Literal["filmroom"]
    version: int
    slug: str
    settings: dict[str, Any]
    sections: list[Section]
    next_key: int = Field(ge=1, le=10**16)
    production: int | None = Field(None, ge=0)  # The promoted release, if the playbook has stages.
    entries: list[Entry]
    revisions: list[Revision]
    releases: list[Release]
    batches: list[Batch]
    decisions: list[Decision]
    deltas: list[Delta]


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and document.get("format") == FORMAT


def read_archive(document: dict[str, Any]) -> Archive:
    if document.get("version") != VERSION:
        raise Invalid(
            f"The archive has the version {document.get('version')!r:.20}, and this Filmroom reads "
            f"version {VERSION}. If it is newer, upgrade Filmroom."
        )
    try:
        archive = Archive.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        raise _damaged(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    _check_references(archive)
    return archive


def _check_references(archive: Archive) -> None:
    for name in ("revisions", "batches", "decisions", "deltas", "releases"):
        ids = [row.number if name == "releases" else row.id for row in getattr(archive, name)]
        if ids != list(range(1, len(ids) + 1)):
            raise _damaged(f"its {name} are not numbered 1, 2, 3 and so on")
    if (archive.production or 0) > len(archive.releases):
        raise _damaged(f"production is on release {archive.production}, which it does not hold")
    keys = {entry.key: entry for entry in archive.entries}
    if len(keys) < len(archive.entries):
        raise _damaged("two entries have the same key")
    changes = [change for release in archive.releases for change in release.changes]
    deltas = archive.deltas
    for name, known, named in [
        ("entry", keys, (revision.entry for revision in archive.revisions)),
        ("entry", keys, (key for change in changes for key in (change.entry, change.merged_into))),
        ("entry", keys, (key for d in deltas for key in (*d.targets, d.entry, d.contradicts))),
        ("revision", _ids(archive.revisions), (change.revision for change in changes)),
        ("revision", _ids(archive.revisions), (id_ for delta in deltas for id_ in delta.base)),
        ("delta", _ids(deltas), [revision.delta for revision in archive.revisions]),
        ("delta", _ids(deltas), [change.delta for change in changes]),
        ("delta", _ids(deltas), (id_ for d in deltas for id_ in (d.merged_into, d.group, *d.apart_from))),
        ("batch", _ids(archive.batches), (delta.batch for delta in deltas)),
        ("decision", _ids(archive.decisions), (delta.decision for delta in deltas)),
        ("release", _ids(archive.releases), (decision.release for decision in archive.decisions)),
    ]:
        for reference in named:
            if reference is not None and reference not in known:
                raise _damaged(f"it names the {name} {reference!r:.60}, which it does not hold")
    for revision in archive.revisions:
        if bool(revision.rule) != keys[revision.entry].is_field_rule:
            raise _damaged(f"{revision.entry} is a field rule in some places only")
    for delta in deltas:
        count = len(delta.targets)
        suits = {"revise": count == 1, "merge": count >= 2, "remove": count >= 1}.get(delta.op, count == 0)
        if not suits or [archive.revisions[id_ - 1].entry for id_ in delta.base] != delta.targets:
            raise _damaged(f"the targets of delta {delta.id} do not suit its op or its base")
    merges = {delta.id: delta.merged_into for delta in deltas}
    _check_merges(merges, merges)


def replay(archive: Archive) -> dict[str, Revision | None]:
    """Each entry's live revision, after checking that every release can be rendered."""
    live: dict[str, Revision | None] = {}
    merges: dict[str, str | None] = {}
    sections: Counter[str] = Counter()
    for release in archive.releases:
        changed = {change.entry for change in release.changes}
        if len(changed) < len(release.changes):
            raise _damaged(f"release {release.number} changes an entry twice")
        for change in release.changes:
            after = archive.revisions[change.revision - 1] if change.revision else None
            if after and after.entry != change.entry:
                raise _damaged(f"release {release.number} gives {change.entry} another entry's revision")
            for revision, step in ((live.get(change.entry), -1), (after, 1)):
                if revision and not revision.rule:
                    sections[revision.section] += step
            live[change.entry], merges[change.entry] = after, change.merged_into
        _check_merges(changed, merges)
        _check_sections(sections, release.sections, f"release {release.number}")
    _check_sections(sections, archive.sections, "the playbook")
    return live


def _check_sections(used: Counter[str], listed: list[str], where: str) -> None:
    if missing := (+used).keys() - set(listed):
        raise _damaged(f"{where} does not list the section {min(missing)!r}")


def _check_merges(starts: Iterable[Any], merges: Mapping[Any, Any]) -> None:
    sound: set[Any] = {None}
    for start in starts:
        path, step = set(), start
        while step not in sound:
            if step in path:
                raise _damaged(f"{step} is merged into itself")
            path.add(step)
            step = merges.get(step)
        sound |= path


def _ids(rows: list[Any]) -> range:
    return range(1, len(rows) + 1)


def _damaged(cause: str) -> Invalid:
    return Invalid(f"The archive is damaged: {cause}.")
