"""The newest training, lined up with the live release and kept for as long as both last."""

import threading
from weakref import WeakKeyDictionary

from agents.gate.memory import Memory, Recall
from agents.gate.models import Training
from agents.gate.scorers.local import Local, Weights
from playbooks import jobs
from playbooks.embeddings import Vector
from playbooks.snapshots import Snapshot

_lined_up: WeakKeyDictionary[Snapshot, tuple[int, Recall | None, Weights | None]] = WeakKeyDictionary()
_lock = threading.Lock()


def local_scorer(snapshot: Snapshot, training_id: int | None) -> Local:
    """`training_id` comes from the database with each context, so every process sees a new one at once."""
    if training_id is None:
        return Local(snapshot)
    if _lined_up.get(snapshot, (None,))[0] != training_id:
        with _lock:
            if _lined_up.get(snapshot, (None,))[0] != training_id:
                try:
                    wordings = snapshot.matrices()[1]
                except Exception:  # The embedding model is unusable, which scoring meets and reports next.
                    return Local(snapshot)
                if not snapshot.is_embedded:
                    return Local(snapshot)
                _lined_up[snapshot] = training_id, *_line_up(snapshot, wordings)
    return Local(snapshot, *_lined_up[snapshot][1:])


def places_in(snapshot: Snapshot) -> dict[int, int]:
    """Indexes by entry id. What was merged away passes its history to the entry that absorbed it."""
    places = dict(snapshot.places)
    heirs = dict(snapshot.playbook.entries.exclude(merged_into=None).values_list("pk", "merged_into_id"))
    for absorbed in heirs.keys() - places.keys():
        heir, seen = absorbed, set()
        while heir in heirs and heir not in places and heir not in seen:
            seen.add(heir)
            heir = heirs[heir]
        if heir in places:
            places[absorbed] = places[heir]
    return places


def _line_up(snapshot: Snapshot, wordings: Vector) -> tuple[Recall | None, Weights | None]:
    training = Training.objects.filter(playbook=snapshot.playbook).first()
    if training is None:
        return None, None
    if training.embedded_with != snapshot.model:  # Its vectors mean nothing to this model.
        jobs.enqueue("train_gate", snapshot.playbook)
        return None, None
    memory = Memory.load(bytes(training.arrays))
    return Recall(memory.entry_ids, memory.examples, places_in(snapshot), wordings), memory.weights
