"""Searching live entries by keywords and by meaning."""

from collections.abc import Collection
from typing import Any

import numpy as np

from playbooks.limits import clean
from playbooks.models import Delta, Playbook, Status
from playbooks.rendering import Served
from playbooks.review import similarity
from playbooks.serving import snapshots, stages
from playbooks.serving.selection import likeliest
from playbooks.serving.stages import NEWEST, Target
from playbooks.text import embeddings, search_form
from playbooks.text.embeddings import Vector

RELATED = 0.35  # Cosine below which a match by meaning alone is noise.
MOST_RELATED = 20
SIMILAR = 0.5  # Cosine below which a neighbour is not worth a reviewer's glance.


def search_entries(playbook: Playbook, query: str, target: Target = NEWEST) -> list[int]:
    """Entry ids: those with every word of the query, then those near it in meaning; the nearest first."""
    snapshot = stages.snapshot_of(playbook, target)
    query = clean(query)
    words = search_form(query).split()
    if not snapshot.entries or not words:
        return []
    exact, texts = list(range(len(snapshot.entries))), snapshot.search_forms
    for word in words:
        exact = [index for index in exact if word in texts[index]]
    closeness = snapshot.closeness(embeddings.embed(query))
    ranked = [exact[place] for place in likeliest(closeness[exact], len(exact))]
    # To an English-centred model, all text in another script looks alike.
    if not exact or search_form(query).isascii():
        related = np.flatnonzero(closeness >= RELATED)
        ranked += related[likeliest(closeness[related], MOST_RELATED)].tolist()
    return [snapshot.entries[index].entry_id for index in dict.fromkeys(ranked)]


def neighbours(delta: Delta, most: int, floor: float = SIMILAR) -> dict[str, Any]:
    """The live entries, pending deltas and one rejected delta nearest to a delta, each with its cosine."""
    playbook, vector = delta.playbook, similarity.vector_of(delta)
    found: dict[str, list[Any]] = {
        "entries": _nearest_served(playbook, vector, most, delta.targets),
        "pending": similarity.nearest_deltas(playbook, vector, Status.PENDING, most, [delta.pk]),
        "rejected": similarity.nearest_deltas(playbook, vector, Status.REJECTED, 1, [delta.pk]),
    }
    return {
        name: [(each, cosine) for each, cosine in near if cosine >= floor] for name, near in found.items()
    }


def _nearest_served(
    playbook: Playbook, vector: Vector, most: int, exclude: Collection[str]
) -> list[tuple[Served, float]]:
    """Reads the snapshot in memory, since every card asks and the database would read each entry's vector."""
    snapshot = snapshots.current(playbook)
    cosines = snapshot.matrices(inline=0)[0] @ vector
    near = [(snapshot.entries[row], float(cosines[row])) for row in likeliest(cosines, most + len(exclude))]
    return [(entry, cosine) for entry, cosine in near if entry.key not in exclude][:most]
