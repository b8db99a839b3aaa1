"""Deltas as refinement compares them: each with the repeats that were folded into it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agents.refine import marks
from playbooks.models import Delta, Op, Origin, Playbook, Revision, Status
from playbooks.serving.matrices import Packed
from playbooks.text import embeddings, sentences
from playbooks.text.embeddings import Vector


@dataclass(eq=False)
class Family:
    """A pending or rejected delta, with the repeats that were folded into it."""

    delta: Delta
    text: str  # The delta's content or, for a revision, only the sentences that it changes.
    vector: Vector
    ids: set[int] = field(default_factory=set)
    apart: set[int] = field(default_factory=set)  # A person said that these deltas are other lessons.
    repeats: list["Family"] = field(default_factory=list)

    @property
    def change(self) -> tuple[object, ...]:
        """Only deltas that would change the same entries can be repeats of each other."""
        return (self.delta.op, *sorted(self.delta.base))

    @property
    def is_deliberate(self) -> bool:
        """A person chose this wording, so no model may fold it away."""
        return bool(self.delta.editor) or self.delta.origin in (Origin.PERSON, Origin.IMPORT)

    def is_apart_from(self, other: "Family") -> bool:
        return bool(self.apart & other.ids or other.apart & self.ids)

    def may_repeat(self, other: "Family") -> bool:
        if other.delta.status == Status.REJECTED and marks.has(self.delta, "returned"):
            return False
        return self is not other and self.change == other.change and not self.is_apart_from(other)

    def absorb(self, other: "Family") -> None:
        self.ids |= other.ids
        self.apart |= other.apart
        self.repeats += [other, *other.repeats]


def load(playbook: Playbook, statuses: Sequence[str]) -> list[Family]:
    """Oldest first. A delta without a current embedding is left for a later pass."""
    worded: Any = playbook.deltas.light().annotate(vector=Packed("embedding"))
    worded = worded.filter(op__in=[Op.ADD, Op.REVISE, Op.MERGE])
    heads = list(worded.filter(status__in=statuses, embedded_with=embeddings.model_name()).order_by("pk"))
    parts = list(worded.filter(status=Status.MERGED, merged_into__status__in=[*statuses, Status.MERGED]))
    revised = [delta.base[0] for delta in (*heads, *parts) if delta.op == Op.REVISE]
    before = dict(Revision.objects.filter(pk__in=revised).values_list("pk", "content"))
    families = {delta.pk: _family(playbook, delta, delta.vector, before) for delta in (*heads, *parts)}
    for part in parts:
        head = part
        while head.merged_into_id in families:
            head = families[head.merged_into_id].delta
        if head.status in statuses:
            families[head.pk].absorb(families[part.pk])
    return [families[delta.pk] for delta in heads]


def with_status(families: Sequence[Family], status: str) -> list[Family]:
    return [family for family in families if family.delta.status == status]


def matrix(families: Sequence[Family]) -> Vector:
    return np.array([family.vector for family in families], dtype=np.float32)


def _family(playbook: Playbook, delta: Delta, stored: Vector, before: dict[int, str]) -> Family:
    delta.playbook = playbook
    text = delta.content
    if delta.op == Op.REVISE:
        kept = set(sentences.split(before.get(delta.base[0], "")))
        text = " ".join(sentence for sentence in sentences.split(text) if sentence not in kept) or text
    is_stored = text == delta.content and delta.embedded_with == embeddings.model_name()
    vector = stored if is_stored else embeddings.embed(text)
    return Family(delta, text, vector, {delta.pk}, set(delta.detail.get("apart_from", [])))
