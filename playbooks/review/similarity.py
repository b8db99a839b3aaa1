"""Finding like wordings with pgvector. Nearness nominates candidates; it never says that two are the same."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from django.db.models import QuerySet
from pgvector.django import CosineDistance

from playbooks.models import Delta, Entry, Playbook, Revision, Status, Wording
from playbooks.review import releases
from playbooks.text import embeddings
from playbooks.text.embeddings import Vector


def embed_wording(wording: Wording) -> None:
    wording.embedding = embeddings.embed(wording.content)
    wording.summary_embedding = embeddings.embed(wording.summary) if wording.summary else None
    wording.embedded_with = embeddings.model_name()


def vector_of(wording: Wording) -> Vector:
    """The stored vector, or a fresh one while the worker has not reached this wording."""
    current = wording.embedded_with == embeddings.model_name()
    return wording.embedding if current else embeddings.embed(wording.content)


def embed_missing(playbook: Playbook, progress: Callable[[int, int], None] | None = None) -> int:
    """Embed what an import, or a change of embedding model, left without vectors."""
    revisions = Revision.objects.filter(live_entry__playbook=playbook)
    if playbook.staged:  # Production and a canary may serve wordings that staging has replaced.
        served = {
            playbook.production,
            *playbook.canaries.filter(is_current=True).values_list("release", flat=True),
        }
        ids = {pk for number in served for pk, _ in releases.state_at(playbook, number).values() if pk}
        revisions |= Revision.objects.filter(pk__in=ids)
    deltas = playbook.deltas.filter(status__in=[Status.PENDING, Status.STALE, Status.REJECTED])
    # Deltas first: one approved meanwhile becomes a revision, which the second pass finds.
    work: list[QuerySet[Any]] = [
        q.exclude(embedded_with=embeddings.model_name()) for q in (deltas, revisions)
    ]
    total = sum(missing.count() for missing in work)
    done = 0
    for missing in work:
        for wording in _in_chunks(missing):
            embed_wording(wording)
            unedited = missing.model.objects.filter(
                pk=wording.pk, digest=wording.digest, summary=wording.summary
            )
            unedited.update(**wording.vectors())
            done += 1
            if progress:
                progress(done, max(done, total))
    return done


def nearest_entries(
    playbook: Playbook, vector: Vector, limit: int, exclude: Collection[str] = ()
) -> list[tuple[Entry, float]]:
    """Live entries with their cosine similarity, nearest first."""
    comparable = playbook.entries.live().filter(revision__embedded_with=embeddings.model_name())
    near = comparable.exclude(key__in=exclude).annotate(
        distance=CosineDistance("revision__embedding", vector)
    )
    distances = dict(near.order_by("distance").values_list("pk", "distance")[:limit])
    entries = playbook.entries.live().worded().in_bulk(distances)
    return [(entries[pk], 1 - distance) for pk, distance in distances.items() if pk in entries]


def nearest_deltas(
    playbook: Playbook, vector: Vector, status: str, limit: int, exclude: Collection[int] = ()
) -> list[tuple[Delta, float]]:
    comparable = playbook.deltas.light().filter(status=status, embedded_with=embeddings.model_name())
    near = comparable.exclude(pk__in=exclude).annotate(distance=CosineDistance("embedding", vector))
    return [(delta, 1 - delta.distance) for delta in near.order_by("distance")[:limit]]


def _in_chunks(wordings: QuerySet[Any]) -> Iterator[Any]:
    last = 0
    while chunk := list(wordings.filter(pk__gt=last).order_by("pk")[:100]):
        yield from chunk
        last = chunk[-1].pk
