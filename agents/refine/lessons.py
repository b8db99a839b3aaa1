"""Deltas as refinement compares them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agents.refine.claims import read, sentences
from playbooks.models import Delta, Op, Origin, Playbook, Revision, Status
from playbooks.serving.matrices import Packed
from playbooks.text import embeddings
from playbooks.text.embeddings import Vector

TYPICAL = 12  # Of a large family, how many texts a newcomer is always checked against.


@dataclass(eq=False)
class Lesson:
    """A pending or rejected delta, with the repeats that were folded into it."""

    delta: Delta
    text: str  # What it says. For a revision, only what it changes.
    vector: Vector
    ids: set[int] = field(default_factory=set)
    apart: set[int] = field(default_factory=set)  # Deltas that a person said are not this lesson.
    repeats: list["Lesson"] = field(default_factory=list)

    @property
    def place(self) -> tuple[object, ...]:
        """Only deltas that would change the same entries can be repeats of each other."""
        return (self.delta.op, *sorted(self.delta.base))

    @property
    def is_deliberate(self) -> bool:
        """A person chose this wording, so no model may fold it away."""
        return bool(self.delta.editor) or self.delta.origin in (Origin.PERSON, Origin.IMPORT)

    def is_apart_from(self, other: "Lesson") -> bool:
        return bool(self.apart & other.ids or other.apart & self.ids)

    def absorb(self, other: "Lesson") -> None:
        self.ids |= other.ids
        self.apart |= other.apart
        self.repeats += [other, *other.repeats]


def load(playbook: Playbook, statuses: Sequence[str]) -> list[Lesson]:
    """Oldest first. Deltas without a current embedding are left for when they have one."""
    worded: Any = playbook.deltas.light().annotate(vector=Packed("embedding"))
    worded = worded.filter(op__in=[Op.ADD, Op.REVISE, Op.MERGE])
    heads = list(worded.filter(status__in=statuses, embedded_with=embeddings.model_name()).order_by("pk"))
    parts = list(worded.filter(status=Status.MERGED, merged_into__status__in=[*statuses, Status.MERGED]))
    revised = [delta.base[0] for delta in (*heads, *parts) if delta.op == Op.REVISE]
    before = dict(Revision.objects.filter(pk__in=revised).values_list("pk", "content"))
    lessons = {delta.pk: _lesson(playbook, delta, delta.vector, before) for delta in (*heads, *parts)}
    for part in parts:
        holder = part
        while holder.merged_into_id in lessons:
            holder = lessons[holder.merged_into_id].delta
        if holder.status in statuses:
            lessons[holder.pk].absorb(lessons[part.pk])
    return [lessons[delta.pk] for delta in heads]


def matrix(lessons: Sequence[Lesson]) -> Vector:
    return np.array([lesson.vector for lesson in lessons], dtype=np.float32)


def typical(texts: Iterable[str]) -> list[str]:
    """A few texts that stand for many: the first ones, and one of each kind that the rules tell apart."""
    chosen: dict[object, str] = {}
    for text in texts:
        claim = read(text)
        kind = (*claim.numbers, *sorted(claim.names), len(claim.negations), len(claim.steps))
        chosen.setdefault(text if len(chosen) < TYPICAL else kind, text)
        if len(chosen) >= 3 * TYPICAL:
            break
    return list(chosen.values())


def _lesson(playbook: Playbook, delta: Delta, stored: Vector, before: dict[int, str]) -> Lesson:
    delta.playbook = playbook
    text = delta.content
    if delta.op == Op.REVISE:
        kept = set(sentences(before.get(delta.base[0], "")))
        text = " ".join(sentence for sentence in sentences(text) if sentence not in kept) or text
    is_stored = text == delta.content and delta.embedded_with == embeddings.model_name()
    vector = stored if is_stored else embeddings.embed(text)
    return Lesson(delta, text, vector, {delta.pk}, set(delta.detail.get("apart_from", [])))
