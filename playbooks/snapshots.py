"""A release held in memory, so that choosing entries for a task reads no rows and is exact."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from playbooks import embeddings, jobs, keywords, releases
from playbooks.embeddings import Vector
from playbooks.models import Kind, Playbook, Revision
from playbooks.rendering import Served, render
from playbooks.text import count_tokens, fold

KEPT = 16  # Playbooks, in each process.
INLINE_EMBEDDINGS = 400  # A few seconds' work. Beyond it, keywords serve until the worker catches up.

_recent: OrderedDict[tuple[int, object], "Snapshot"] = OrderedDict()
_lock = threading.Lock()


class Snapshot:
    """`entries` are in serving order: pinned first, then by section, then oldest first."""

    def __init__(self, playbook: Playbook, number: int, earlier: "Snapshot | None" = None) -> None:
        self.playbook, self.number = playbook, number
        self.sections: list[str] = releases.get_release(playbook, number).sections if number else []
        live = {revision for revision, _ in releases.state_at(playbook, number).values() if revision}
        known = [entry for entry in earlier.entries if entry.revision_id in live] if earlier else []
        self.field_rules: dict[str, dict[str, Any]] = {}
        rows: Any = Revision.objects.filter(pk__in=live - {entry.revision_id for entry in known}).values_list(
            "rule",
            "entry_id",
            "pk",
            "entry__key",
            "section",
            "kind",
            "summary",
            "content",
            "pinned",
            "tokens",
        )
        for rule, *fields in rows:
            if rule:
                self.field_rules[fields[2]] = rule
            else:
                known.append(Served(*fields))
        place = {name: index for index, name in enumerate(self.sections)}
        self.entries: list[Served] = sorted(
            known, key=lambda e: (not e.pinned, -1 if e.pinned else place[e.section], e.entry_id)
        )
        self.model = embeddings.model_name()
        inherited = earlier._vectors if earlier and earlier.model == self.model else {}
        self._vectors: dict[int, tuple[Vector, Vector]] = {
            pk: v for pk, v in dict(inherited).items() if pk in live
        }
        indexed = dict(earlier._terms) if earlier else {}
        self._terms: dict[int, keywords.Terms] = {pk: found for pk, found in indexed.items() if pk in live}
        self._matrices: tuple[Vector, Vector] | None = None
        self._filling = threading.Lock()

    @cached_property
    def text(self) -> str:
        return render(self.entries)

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text)

    @cached_property
    def pinned(self) -> list[int]:
        return [index for index, entry in enumerate(self.entries) if entry.pinned]

    @cached_property
    def sizes(self) -> Any:
        return np.array([entry.tokens for entry in self.entries], dtype=np.int64)

    @cached_property
    def folded(self) -> list[str]:
        return [fold(f"{entry.key}\n{entry.summary}\n{entry.content}") for entry in self.entries]

    @cached_property
    def places(self) -> dict[int, int]:
        """Indexes into `entries`, by entry id."""
        return {entry.entry_id: index for index, entry in enumerate(self.entries)}

    @cached_property
    def documents(self) -> Any:
        found = [i for i, entry in enumerate(self.entries) if entry.kind == Kind.DOCUMENT]
        return np.array(found, dtype=np.int64)

    @property
    def is_embedded(self) -> bool:
        return self._matrices is not None

    def matrices(self, inline: int = INLINE_EMBEDDINGS) -> tuple[Vector, Vector]:
        """A row for each entry: of its content, and of its summary (or content, if it has none).

        Up to `inline` missing vectors are computed now. If more are missing, their rows are zero.
        """
        with self._filling:
            if self._matrices is not None:
                return self._matrices
            complete = self._fill(inline)
            blank = np.zeros_like(embeddings.embed(""))
            pairs = [self._vectors.get(entry.revision_id, (blank, blank)) for entry in self.entries]
            content = summary = np.array([pair[0] for pair in pairs], np.float32).reshape(-1, len(blank))
            if any(entry.summary for entry in self.entries):
                summary = np.array([pair[1] for pair in pairs], dtype=np.float32)
            if complete:
                self._matrices = content, summary
                self._vectors = {e.revision_id: (content[i], summary[i]) for i, e in enumerate(self.entries)}
            return content, summary

    def closeness(self, vector: Vector, inline: int = INLINE_EMBEDDINGS) -> Vector:
        """Each entry's cosine with a vector, by its content or its summary, whichever is nearer."""
        content, summary = self.matrices(inline)
        return content @ vector if summary is content else np.maximum(content @ vector, summary @ vector)

    def overlap(self, terms: keywords.Terms) -> Vector:
        """Each entry's cosine with a text by their words, rare ones weighing most."""
        return self._index.cosines(terms)

    @cached_property
    def _index(self) -> keywords.Index:
        for entry in self.entries:
            if entry.revision_id not in self._terms:
                self._terms[entry.revision_id] = keywords.hashed(f"{entry.summary}\n{entry.content}")
        return keywords.Index([self._terms[entry.revision_id] for entry in self.entries])

    def _fill(self, inline: int) -> bool:
        stored = Revision.objects.filter(
            pk__in=[e.revision_id for e in self._missing()], embedded_with=self.model
        )
        for pk, content, summary in stored.values_list("pk", "embedding", "summary_embedding"):
            pair = content, (content if summary is None else summary)
            self._vectors[pk] = np.asarray(pair[0], dtype=np.float32), np.asarray(pair[1], dtype=np.float32)
        missing = list(self._missing())
        if missing:
            jobs.enqueue("embed", self.playbook)
        if len(missing) > inline:
            return False
        for e in missing:
            self._vectors[e.revision_id] = (
                embeddings.embed(e.content),
                embeddings.embed(e.summary or e.content),
            )
        return True

    def _missing(self) -> Iterable[Served]:
        return (entry for entry in self.entries if entry.revision_id not in self._vectors)


def current(playbook: Playbook) -> Snapshot:
    """The playbook's newest release. Releases never change, so the only check is its number."""
    key = playbook.pk, playbook.created_at
    snapshot = _recent.get(key)
    if snapshot is None or (snapshot.number, snapshot.model) != (playbook.release, embeddings.model_name()):
        snapshot = Snapshot(playbook, playbook.release, snapshot)
    with _lock:
        _recent[key] = snapshot
        _recent.move_to_end(key)
        if len(_recent) > KEPT:
            _recent.popitem(last=False)
    return snapshot
