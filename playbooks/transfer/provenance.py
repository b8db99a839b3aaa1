"""What earlier imports brought in: from which source, as which entry, and in which words.

It is read from their batches and deltas, so it follows undo, and travels in the archive. Version 0.1.0 noted
no source, and there a batch's name and a delta's own wording stand in.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from playbooks.formats.headings import SEPARATOR
from playbooks.models import Batch, Delta, Op, Origin, Playbook, Status
from playbooks.rendering import NO_SECTION
from playbooks.review import support
from playbooks.text import digest

FIELDS = ("section", "kind", "summary", "content", "pinned")
NOTE = "imported"  # In a delta's `detail`: the key and wording that its file had.

_COLUMNS = ("pk", "batch_id", "op", "status", "key", "targets", "entry__key", "original", "editor", "detail")


@dataclass(frozen=True, eq=False)
class Rule:
    """An item of a file, with its wording as an entry would store it."""

    key: str
    wording: dict[str, Any]

    @cached_property
    def digest(self) -> str:
        return digest(self.wording["content"])

    @cached_property
    def words(self) -> list[str]:
        return self.wording["content"].split()

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.words)


@dataclass(frozen=True, eq=False)
class Record(Rule):
    """A rule as an import had it."""

    batch: Batch
    entry: str = ""  # The key of the entry that it became, if it did.
    delta_id: int | None = None
    is_legacy: bool = False  # Whether version 0.1.0 read it.

    @property
    def created_at(self) -> datetime:
        return self.batch.created_at

    def is_placed_like(self, rule: Rule) -> bool:
        was, section = self.wording["section"], rule.wording["section"]
        if was == section or not self.is_legacy:
            return was == section
        # Version 0.1.0 kept only the innermost heading or two, and gave text under none any section.
        return section == NO_SECTION or section.endswith(SEPARATOR + was.rpartition(" / ")[2])


def note(delta: Delta, rule: Rule) -> None:
    """Keep what the file said, which a reviewer may yet edit. Text that the delta has is not stored twice."""
    wording = {
        name: value for name, value in rule.wording.items() if (name, value) != ("content", delta.content)
    }
    delta.detail = {**delta.detail, NOTE: {"key": rule.key, **wording}}


class History:
    def __init__(self, playbook: Playbook) -> None:
        self.batches = playbook.batches.in_bulk()
        self.taken: list[Record] = []  # One with no wording says that the source let the entry go.
        self.declined: list[Record] = []  # Rejected, or reworded by a reviewer and not yet decided.
        self.pending: list[Record] = []
        self.renamed: dict[int, str] = {}  # Batches whose source this import names more fully.
        for batch in self.batches.values():
            self.taken += [
                Record(row["key"], row["wording"] or {}, batch, row["entry"]) for row in batch.matches
            ]
        imported = playbook.deltas.filter(origin=Origin.IMPORT, batch__isnull=False, rule__isnull=True)
        for row in imported.exclude(status=Status.DELETED).order_by("pk").values(*_COLUMNS, *FIELDS):
            self._read(playbook, row)
        self.taken.sort(key=lambda record: record.batch.pk)

    def source(self, record: Record) -> str:
        return self.renamed.get(record.batch.pk) or record.batch.source or record.batch.name

    def holdings(self) -> dict[str, dict[str, Record]]:
        """For each source, by entry, the rule as it was last imported."""
        held: dict[str, dict[str, Record]] = defaultdict(dict)
        for record in self.taken:
            records = held[self.source(record)]
            records.pop(record.entry, None)
            if record.wording:
                records[record.entry] = record
        return held

    def _read(self, playbook: Playbook, row: dict[str, Any]) -> None:
        noted = row["detail"].get(NOTE)
        stated = {**row, "content": row["original"] or row["content"]}
        if isinstance(noted, dict):  # An archive's may be anything.
            stated |= {n: noted[n] for n in ("key", *FIELDS) if isinstance(noted.get(n), type(row[n]))}
        wording = {} if row["op"] == Op.REMOVE else {name: stated[name] for name in FIELDS}
        status, entry = row["status"], row["entry__key"] or next(iter(row["targets"]), "")
        if status == Status.MERGED:
            survivor = support.surviving_delta(playbook.deltas.light().get(pk=row["pk"]))
            status = survivor.status if survivor.status in (Status.APPROVED, Status.REJECTED) else ""
            entry = survivor.entry.key if survivor.entry else next(iter(survivor.targets), "")
        record = Record(
            stated["key"], wording, self.batches[row["batch_id"]], entry, row["pk"], noted is None
        )
        if status == Status.APPROVED:
            self.taken.append(record)
        elif status == Status.REJECTED or (status and row["editor"]):
            self.declined.append(record)
        elif status:
            self.pending.append(record)
