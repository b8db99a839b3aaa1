"""Searching live entries by keywords and by meaning, and runs by keywords."""

import numpy as np
from django.db.models import Q, QuerySet

from playbooks.limits import clean
from playbooks.models import Playbook, Run
from playbooks.serving import snapshots
from playbooks.text import embeddings, search_form

RELATED = 0.35  # Cosine below which a match by meaning alone is noise.
MOST_RELATED = 20


def search_entries(playbook: Playbook, query: str) -> list[int]:
    """Entry ids: those with every word of the query, then those near it in meaning; the nearest first."""
    snapshot = snapshots.current(playbook)
    query = clean(query)
    words = search_form(query).split()
    if not snapshot.entries or not words:
        return []
    exact, texts = list(range(len(snapshot.entries))), snapshot.folded
    for word in words:
        exact = [index for index in exact if word in texts[index]]
    closeness = snapshot.closeness(embeddings.embed(query))
    ranked = np.array(exact, int)[np.argsort(-closeness[exact], kind="stable")].tolist()
    # To an English-centred model, all text in another script looks alike.
    if not exact or search_form(query).isascii():
        related = np.flatnonzero(closeness >= RELATED)
        ranked += related[np.argsort(-closeness[related], kind="stable")[:MOST_RELATED]].tolist()
    return [snapshot.entries[index].entry_id for index in dict.fromkeys(ranked)]


def search_runs(runs: QuerySet[Run], query: str, most: int) -> list[int]:
    """The ids of the newest that have every word of the query.

    A transcript holds its run's task too, but may have expired. Asked about both at once, PostgreSQL could
    use the index of neither.
    """
    words = search_form(query).split()
    newest = runs.order_by("-pk").values_list("pk", flat=True)
    found = list(newest.filter(*(Q(transcript__search__contains=word) for word in words))[:most])
    if len(found) == most:
        newest = newest.filter(pk__gt=found[-1])
    found += newest.filter(*(Q(task__icontains=word) for word in words))[:most]
    return sorted(set(found), reverse=True)[:most]
