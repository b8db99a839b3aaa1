"""Each process's copy of the newest training, matched to the entries of the live release."""

import threading
from weakref import WeakKeyDictionary

from agents.buffers import free_buffers
from agents.gate.models import Training
from agents.gate.recall import Memory, Past, Recall
from agents.gate.scorers.local import Local, Weights
from playbooks import jobs
from playbooks.models import outages
from playbooks.serving import snapshots
from playbooks.serving.snapshots import Snapshot, SnapshotCache

_lined_up: WeakKeyDictionary[Snapshot, tuple[int, Recall | None, Weights | None]] = WeakKeyDictionary()
_loaded: WeakKeyDictionary[SnapshotCache, tuple[object, tuple[Past, Weights] | None]] = WeakKeyDictionary()
_lock = threading.Lock()


def local_scorer(snapshot: Snapshot, training_id: int | None) -> Local:
    """`training_id` comes from the database with each context, so every process sees a new one at once."""
    if training_id is None:
        return Local(snapshot)
    if _lined_up.get(snapshot, (None,))[0] != training_id:
        with _lock:
            if _lined_up.get(snapshot, (None,))[0] != training_id:
                try:
                    vectors = snapshot.matrices()[1]
                except Exception:  # The embedding model is unusable, which scoring meets and reports next.
                    return Local(snapshot)
                if not snapshot.is_embedded:
                    return Local(snapshot)
                past, weights = _learned(snapshot, training_id, vectors.shape[1]) or (None, None)
                recall = Recall(past, places_in(snapshot), vectors) if past else None
                _lined_up[snapshot] = training_id, recall, weights
    return Local(snapshot, *_lined_up[snapshot][1:])


def places_in(snapshot: Snapshot) -> dict[int, int]:
    """Indexes by entry id. What was merged away passes its history to the entry that absorbed it."""
    places = dict(snapshot.places)
    merged_into = dict(
        snapshot.playbook.entries.exclude(merged_into=None).values_list("pk", "merged_into_id")
    )
    for absorbed in merged_into.keys() - places.keys():
        target, seen = absorbed, set()
        while target in merged_into and target not in places and target not in seen:
            seen.add(target)
            target = merged_into[target]
        if target in places:
            places[absorbed] = places[target]
    return places


def _learned(snapshot: Snapshot, training_id: int, dimensions: int) -> tuple[Past, Weights] | None:
    cache, wanted = snapshots.cache_of(snapshot.playbook), (training_id, snapshot.model)
    if _loaded.get(cache, (None,))[0] != wanted:
        _loaded[cache] = wanted, _load(snapshot, dimensions)
    return _loaded[cache][1]


def _load(snapshot: Snapshot, dimensions: int) -> tuple[Past, Weights] | None:
    training = Training.objects.filter(playbook=snapshot.playbook).first()
    if training is None:
        return None
    free_buffers()
    if training.embedded_with != snapshot.model:  # Its vectors mean nothing to this model.
        with outages.optional_write():
            jobs.enqueue("train_gate", snapshot.playbook)
        return None
    snapshots.cache_of(snapshot.playbook).other_bytes = 2 * len(training.arrays)  # Loaded, and lined up.
    snapshots.trim()
    memory = Memory.load(bytes(training.arrays))
    return Past(memory.entry_ids, memory.examples, dimensions), memory.weights
