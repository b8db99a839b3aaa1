"""A release's vectors as matrices, with a row for each entry."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db.models import BinaryField, Func

from playbooks import jobs
from playbooks.models import Playbook, Revision, outages
from playbooks.rendering import Served
from playbooks.text import embeddings
from playbooks.text.embeddings import Vector

READ_AT_ONCE = 500  # Rows. A process keeps the memory of its largest result.
FIRST_LOOK = 20
WAIT_SECONDS = 0.05  # For another thread's embedding: enough for a few texts.


class Packed(Func):
    """A vector column, read in pgvector's binary form. Parsing its text takes many times as long."""

    function, output_field = "vector_send", BinaryField()

    def convert_value(self, value: bytes | None, *_: Any) -> Vector | None:
        return None if value is None else np.frombuffer(value, ">f4", offset=4).astype(np.float32)


class Matrices:
    """Of each entry's content, and of its summary (or content, if it has none). Missing rows are zero."""

    def __init__(self, entries: Sequence[Served], earlier: "Matrices | None" = None) -> None:
        self.entries = entries
        self.rows = {entry.revision_id: row for row, entry in enumerate(entries)}
        self.missing = set(self.rows)
        self._unstored: int | None = None  # How many had no stored vector at the first look.
        self._reading, self._computing = threading.Lock(), threading.Lock()
        has_summaries = any(entry.summary for entry in entries)
        if earlier is None or not earlier.entries:
            shape = len(entries), len(embeddings.embed(""))
            self.content = np.zeros(shape, np.float32)
            self.summary = np.zeros(shape, np.float32) if has_summaries else self.content
            return
        unfilled = set(earlier.missing)  # Read first: another thread may be filling them.
        sources = np.array([earlier.rows.get(pk, -1) for pk in self.rows], dtype=np.intp)
        self.missing = {entries[row].revision_id for row in np.flatnonzero(sources < 0).tolist()}
        self.missing |= unfilled & self.rows.keys()
        self.content = earlier.content[sources]
        self.summary = earlier.summary[sources] if has_summaries else self.content
        self.content[sources < 0] = self.summary[sources < 0] = 0

    def fill(self, playbook: Playbook, inline: int) -> None:
        """Read the vectors that are stored, and compute the rest unless they were more than `inline`.

        One thread computes, and the others go on without those rows.
        """
        with self._reading:
            if self._unstored is None:
                self._read(stop_at_gap=False)
                if self.missing:
                    with outages.optional_write():
                        jobs.enqueue("embed", playbook)
                self._unstored = len(self.missing)
            elif self.missing:
                self._read(stop_at_gap=True)
        if self.missing and self._unstored <= inline and self._computing.acquire(timeout=WAIT_SECONDS):
            try:
                for pk in list(self.missing):
                    entry = self.entries[self.rows[pk]]
                    content = embeddings.embed(entry.content)
                    self._set(pk, content, embeddings.embed(entry.summary) if entry.summary else None)
            finally:
                self._computing.release()

    def _read(self, *, stop_at_gap: bool) -> None:
        """The worker embeds in order of id, so while it does, a look at the first few shows how far it is."""
        wanted, size = sorted(self.missing), FIRST_LOOK if stop_at_gap else READ_AT_ONCE
        while asked := wanted[:size]:
            stored = Revision.objects.filter(pk__in=asked, embedded_with=embeddings.model_name())
            for row in stored.values_list("pk", Packed("embedding"), Packed("summary_embedding")):
                self._set(*row)
            if stop_at_gap and asked[-1] in self.missing:
                return
            wanted, size = wanted[size:], min(size * 2, READ_AT_ONCE)

    def _set(self, revision_id: int, content: Vector, summary: Vector | None) -> None:
        self.summary[self.rows[revision_id]] = content if summary is None else summary
        self.content[self.rows[revision_id]] = content
        self.missing.discard(revision_id)
