"""A release held in memory, so that choosing entries for a task reads no rows and is exact."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache
from django.conf import settings

from playbooks.limits import MEGABYTE
from playbooks.models import Kind, Playbook, Revision
from playbooks.rendering import Served, render
from playbooks.review import releases
from playbooks.serving.matrices import Matrices
from playbooks.text import count_tokens, embeddings, keywords, search_form
from playbooks.text.embeddings import Vector

KEPT_RELEASES = 4  # Of each playbook, besides the newest: production's, a canary's, and two by number.
INLINE_EMBEDDINGS = 400  # A few seconds' work. Beyond it, keywords serve until the worker catches up.
# A snapshot in full use holds its text several times over, and two vectors and some objects for each entry.
BYTES_A_TOKEN, BYTES_AN_ENTRY, BYTES_A_PLAYBOOK = 24, 4200, 20_000

_SERVED = ("entry_id", "pk", "entry__key", "section", "kind", "summary", "content", "pinned", "tokens")


class SnapshotCache:
    """What a playbook's successive snapshots share. Other modules may hold it as a weak key."""

    def __init__(self) -> None:
        self.newest: Snapshot | None = None
        self.building = threading.Lock()
        self.numbered: LRUCache[tuple[int, str], Snapshot] = LRUCache(KEPT_RELEASES)
        self.looking_up = threading.Lock()  # Apart from `building`, so that production waits for no build.
        self.other_bytes = 0  # What other modules keep for as long as this lives.

    @property
    def bytes(self) -> int:
        with self.looking_up:
            held = {self.newest, *self.numbered.values()}
        return BYTES_A_PLAYBOOK + self.other_bytes + sum(each.bytes for each in held if each)


class Snapshot:
    """`entries` are in serving order: pinned first, then by section, then oldest first."""

    def __init__(self, playbook: Playbook, number: int, earlier: "Snapshot | None" = None) -> None:
        """Given a snapshot of an earlier release, only the changes since are read."""
        self.playbook, self.number, self.model = playbook, number, embeddings.model_name()
        release = releases.get_release(playbook, number) if number else None
        self.release_id = release.pk if release else 0
        self.sections: list[str] = release.sections if release else []
        changed = releases.state_at(playbook, number, since=earlier.number if earlier else 0)
        known = [entry for entry in earlier.entries if entry.entry_id not in changed] if earlier else []
        self._rules: dict[int, tuple[str, dict[str, Any]]] = {
            pk: rule for pk, rule in (earlier._rules if earlier else {}).items() if pk not in changed
        }
        added = Revision.objects.filter(pk__in=[revision for revision, _ in changed.values() if revision])
        for rule, *fields in added.values_list("rule", *_SERVED):
            if rule:
                self._rules[fields[0]] = fields[2], rule
            else:
                known.append(Served(*fields))
        self.field_rules = dict(rule for _, rule in sorted(self._rules.items()))
        place = {name: index for index, name in enumerate(self.sections)}
        self.entries: list[Served] = sorted(known, key=lambda e: (not e.pinned, place[e.section], e.entry_id))
        self._matrices: Matrices | None = earlier._matrices if earlier else None  # `matrices` updates it.
        self._terms: dict[int, keywords.Terms] = earlier._terms if earlier else {}
        self._index: keywords.Index | None = None
        self.bytes = estimate_bytes(len(self.entries), release.tokens if release else 0)
        self._filling, self._indexing = threading.Lock(), threading.Lock()

    @cached_property
    def text(self) -> str:
        return render(self.entries)

    @cached_property
    def text_without_keys(self) -> str:
        return render(self.entries, keys=False)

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
    def search_forms(self) -> list[str]:
        return [
            search_form(f"{entry.key}\n{entry.section}\n{entry.summary}\n{entry.content}")
            for entry in self.entries
        ]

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
        found = self._matrices
        return found is not None and found.entries is self.entries and not found.missing

    def matrices(self, inline: int = INLINE_EMBEDDINGS) -> tuple[Vector, Vector]:
        """A row for each entry: of its content, and of its summary (or content, if it has none).

        Up to `inline` missing vectors are computed now. If more are missing, their rows are zero.
        """
        with self._filling:
            if self._matrices is None or self._matrices.entries is not self.entries:
                self._matrices = Matrices(self.entries, self._matrices)
            found = self._matrices
        found.fill(self.playbook, inline)
        return found.content, found.summary

    def closeness(self, vector: Vector, inline: int = INLINE_EMBEDDINGS) -> Vector:
        """Each entry's cosine with a vector, by its content or its summary, whichever is nearer."""
        content, summary = self.matrices(inline)
        return content @ vector if summary is content else np.maximum(content @ vector, summary @ vector)

    def overlap(self, terms: keywords.Terms) -> Vector:
        """Each entry's cosine with a text by their words, rare ones weighing most."""
        with self._indexing:
            if self._index is None:
                earlier = self._terms
                self._terms = {
                    e.revision_id: earlier[e.revision_id]
                    if e.revision_id in earlier
                    else keywords.hashed(f"{e.summary}\n{e.content}")
                    for e in self.entries
                }
                self._index = keywords.Index(list(self._terms.values()))
        return self._index.cosines(terms)


_caches: dict[object, SnapshotCache] = {}  # The playbook that was used last comes last.
_caches_lock = threading.Lock()


def current(playbook: Playbook) -> Snapshot:
    """The release that `playbook` names as its newest, or one published since. Releases never change."""
    cache = cache_of(playbook)
    snapshot = cache.newest
    if snapshot and (snapshot.number, snapshot.model) == (playbook.release, embeddings.model_name()):
        return snapshot
    with cache.building:  # Requests that arrive together share one build.
        snapshot = cache.newest
        # Its release may belong to a transaction that was rolled back.
        if snapshot and not (
            snapshot.model == embeddings.model_name()
            and playbook.releases.filter(pk=snapshot.release_id, number=snapshot.number).exists()
        ):
            snapshot = None
        if snapshot is None or snapshot.number < playbook.release:
            snapshot = cache.newest = Snapshot(playbook, playbook.release, snapshot)
            trim()
        return snapshot


def at(playbook: Playbook, number: int) -> Snapshot:
    """Exactly this release, whatever has been published since."""
    cache, model = cache_of(playbook), embeddings.model_name()
    with cache.looking_up:
        if found := cache.numbered.get((number, model)):
            return found
    newest = current(playbook)
    with cache.building:
        with cache.looking_up:
            known = [each for each in (newest, *cache.numbered.values()) if each.model == model]
        found = max((each for each in known if each.number <= number), key=lambda s: s.number, default=None)
        if found is None or found.number < number:
            found = Snapshot(playbook, number, found)
        with cache.looking_up:
            cache.numbered[number, model] = found
    trim()
    return found


def cache_of(playbook: Playbook) -> SnapshotCache:
    key = playbook.pk, playbook.cache_id
    with _caches_lock:
        cache = _caches.pop(key) if key in _caches else SnapshotCache()
        _caches[key] = cache
    return cache


def estimate_bytes(entries: int, tokens: int) -> int:
    return entries * BYTES_AN_ENTRY + tokens * BYTES_A_TOKEN


def room() -> int:
    return int(settings.FILMROOM_SNAPSHOT_MB) * MEGABYTE


def trim() -> None:
    """Forget the playbooks used longest ago until the rest fit. The one used last stays, however large."""
    with _caches_lock:
        sizes = {key: cache.bytes for key, cache in _caches.items()}
        excess = sum(sizes.values()) - room()
        for key in list(sizes)[:-1]:
            if excess > 0:
                excess -= sizes[key]
                del _caches[key]


def forget() -> None:
    with _caches_lock:
        _caches.clear()
