"""Folding each repeat into the delta that says it already, whether that one is pending or was rejected."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from django.db import transaction

from agents.refine import marks, nearness
from agents.refine.families import Family, matrix, with_status
from agents.refine.judge import CLOSE, SAME, Judge, holds, identity
from playbooks.actors import UPKEEP
from playbooks.models import Delta, Op, Origin, Status
from playbooks.review import merges
from playbooks.text import sentences


def fold_copies(families: Sequence[Family]) -> None:
    """Fold deltas that differ only in case, spacing and closing punctuation."""
    copies = defaultdict(list)
    for family in families:
        if family.delta.origin != Origin.IMPORT:  # An import keeps its repeats, each under its own key.
            copies[family.change, identity(family.delta)].append(family)
    for same in copies.values():
        # The one that stays is pending if any is, then a person's, then the oldest.
        same.sort(key=lambda family: (family.delta.status != Status.PENDING, not family.is_deliberate))
        for copy in with_status(same[1:], Status.PENDING):
            is_replaceable = not copy.is_deliberate or copy.delta.wording() == same[0].delta.wording()
            if is_replaceable and _may_fold(copy, same[0]):
                _fold(copy, same[0], "Its text is the same.")
        rejected = with_status(same, Status.REJECTED)
        for copy in with_status(same, Status.PENDING):
            if rejected and not copy.is_deliberate and _may_fold(copy, rejected[-1]):
                _fold(copy, rejected[-1], "Its text is the same.")


def fold_contained(families: Sequence[Family], judge: Judge) -> None:
    """Fold each add into a pending one that has all its sentences, unless the judge tells them apart.

    Revisions are left alone, since the shorter one may be meant to remove a sentence.
    """
    adds = [family for family in with_status(families, Status.PENDING) if family.delta.op == Op.ADD]
    adds.sort(key=lambda family: len(family.text), reverse=True)
    if all(family.is_deliberate for family in adds):
        return
    for part, indexes in zip(adds, sentences.find_wholes([family.text for family in adds]), strict=True):
        if part.is_deliberate:
            continue
        wholes = with_status([adds[index] for index in indexes], Status.PENDING)
        whole = next(
            (each for each in wholes if _may_fold(part, each) and holds(each.delta, part.delta)), None
        )
        if whole and judge.is_repeat(part.delta, whole.delta, judge.compare(part.delta, [whole.delta])[0]):
            _fold(part, whole, f"Each of its sentences is in {whole.delta}.")


def fold_judged(families: Sequence[Family], due: Collection[Family], judge: Judge) -> set[Family]:
    """Fold each due delta into one that a trusted judge finds the same. Returns those left unjudged."""
    index = _Index(families)
    for family in families:
        if family not in due:
            index.add(family, family)
    unjudged = set()
    # The longest go first, so that theirs is the wording that stays.
    for family in sorted(due, key=lambda each: (-len(each.text), each.delta.pk)):
        near = index.near(family, judge.most_candidates)
        judgements = judge.compare(family.delta, [other.delta for other in near])
        for other, judgement in zip(near, judgements, strict=True):
            if judgement is None or judgement.verdict != SAME:
                continue
            if _fold(family, other, f"Judged the same by {judge}. {judgement.reason}".strip()):
                index.add(family, other)
                break
        else:
            index.add(family, family)
            if None in judgements:
                unjudged.add(family)
    return unjudged


def nominate(families: Sequence[Family], judge: Judge) -> list[tuple[Family, Family]]:
    """The pairs that a small judge finds the same. Each delta is compared with its closest older ones."""
    index = _Index(families)
    pairs = []
    for family in families:
        near = index.near(family, judge.most_candidates)
        judgements = judge.compare(family.delta, [other.delta for other in near])
        for other, judgement in zip(near, judgements, strict=True):
            if judgement and judgement.verdict == SAME:
                pairs.append((family, other))
        index.add(family, family)
    return pairs


def like_rejected(families: Sequence[Family], rejected: Sequence[Family]) -> dict[Family, marks.Mark]:
    """A mark for each delta that looks like a rejected one, so that its reviewer hears the reason."""
    found = {}
    for family, near in zip(
        families, nearness.nearest(matrix(families), matrix(rejected), CLOSE, 3), strict=True
    ):
        for index, cosine in near:
            earlier = rejected[index]
            if family.may_repeat(earlier) and nearness.look_alike(family.text, earlier.text, cosine):
                why = f" The reason: {earlier.delta.reason}" if earlier.delta.reason else ""
                text = f"It looks like {earlier.delta}, which was rejected: “{earlier.delta.title}”{why}"
                found[family] = marks.mark("rejected", text)
                break
    return found


class _Index:
    """The families that a repeat can join, found by the vector of any of their members."""

    def __init__(self, families: Sequence[Family]) -> None:
        rows = sum(1 + len(family.repeats) for family in families)
        self.vectors = np.zeros((rows, len(families[0].vector) if families else 0), dtype=np.float32)
        self.owners: list[Family] = []

    def add(self, family: Family, owner: Family) -> None:
        for member in (family, *family.repeats):
            self.vectors[len(self.owners)] = member.vector
            self.owners.append(owner)

    def near(self, family: Family, most: int) -> list[Family]:
        rows = nearness.nearest(family.vector[None], self.vectors[: len(self.owners)], CLOSE, 200)[0]
        owners = dict.fromkeys(self.owners[row] for row, _ in rows)
        return [owner for owner in owners if _may_fold(family, owner)][:most]


def _may_fold(part: Family, into: Family) -> bool:
    is_upkeeps = part.delta.origin == Origin.UPKEEP  # Upkeep keeps track of its own proposals.
    return not is_upkeeps and part.may_repeat(into) and part.delta.pinned == into.delta.pinned


@transaction.atomic
def _fold(family: Family, other: Family, why: str) -> bool:
    """Returns False if a person has changed or decided either delta since this pass read them."""
    playbook = other.delta.playbook
    playbook.lock()
    now = playbook.deltas.light().in_bulk([family.delta.pk, other.delta.pk])
    part, into = now.get(family.delta.pk), now.get(other.delta.pk)
    if not part or not into or (part.version, into.version) != (family.delta.version, other.delta.version):
        return False
    if part.status != Status.PENDING or into.status != other.delta.status:
        return False
    if into.pk in part.detail.get("apart_from", []) or part.pk in into.detail.get("apart_from", []):
        return False
    merges.fold([part], into, UPKEEP, why)
    # Should a person split it off, it returns with its own warnings.
    own = marks.replace(part.marks, marks.OF_THE_TEXT, marks.warnings([part]).get(part.pk, []))
    Delta.objects.filter(pk=part.pk).update(marks=own, refined_version=part.version)
    family.delta.status, other.delta.status = Status.MERGED, into.status
    other.absorb(family)
    return True
