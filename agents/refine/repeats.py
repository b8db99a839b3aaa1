"""Counting repeats for the delta that says it already, whether that is pending or was rejected."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
from django.db import transaction
from django.db.models import Count

from agents.refine import guard, marks, nearness
from agents.refine.judge import SAME, Judge
from agents.refine.lessons import Lesson, matrix, typical
from agents.refine.wording import details_missing, fullness
from playbooks.actors import UPKEEP
from playbooks.models import Delta, Op, Origin, Playbook, Status
from playbooks.review import merges

# The cosine from which a pair goes to the judge, and how many go for one delta.
NOMINATED, CANDIDATES = 0.55, 6
NOMINATED_COMPACT, CANDIDATES_COMPACT = 0.6, 2
LIKE_REJECTED = 0.8  # With no model: the cosine from which a reviewer is told of the rejection.


@transaction.atomic
def fold_identical(playbook: Playbook) -> int:
    """Fold pending adds of the same text. An import keeps its repeats, each under its own key."""
    adds = playbook.deltas.pending().light().filter(op=Op.ADD).exclude(origin=Origin.IMPORT)
    repeated = adds.values("digest").annotate(n=Count("pk")).filter(n__gt=1).values("digest")
    if not repeated.exists():
        return 0
    playbook.lock()
    twins = defaultdict(list)
    for delta in adds.filter(digest__in=repeated).order_by("pk"):
        delta.playbook = playbook
        twins[delta.digest].append(delta)
    folded = 0
    for deltas in twins.values():
        holder, *others = sorted(deltas, key=lambda delta: not _is_a_persons(delta))
        parts = [delta for delta in others if _may_fold(delta, holder)]
        if parts:
            merges.fold(parts, holder, UPKEEP, "Its text is identical.")
            folded += len(parts)
    return folded


def fold_judged(lessons: Sequence[Lesson], new: Collection[Lesson], judge: Judge) -> set[Lesson]:
    """Fold each new lesson into one that the judge finds the same. Returns those that it could not judge.

    A folded lesson's delta is left with the status `merged`.
    """
    holders = _Holders(lessons, [lesson for lesson in lessons if lesson not in new or lesson.is_deliberate])
    floor, most = (NOMINATED_COMPACT, CANDIDATES_COMPACT) if judge.compact else (NOMINATED, CANDIDATES)
    # A small model calls most near texts the same, so the rules' doubts stand against it too.
    objection = guard.doubt if judge.compact else guard.clash
    unjudged = set()
    # The fullest go first, so that theirs is the wording that stays.
    for lesson in sorted(new, key=lambda each: (fullness(each.text), -each.delta.pk), reverse=True):
        if lesson.is_deliberate:
            continue
        near = holders.near(lesson, floor, most, partial(_may_join, lesson, objection))
        rulings = judge.compare(lesson.delta.content, [holder.delta.content for holder in near])
        for holder, ruling in zip(near, rulings, strict=True):
            is_same = ruling and ruling.verdict == SAME
            if ruling and is_same and _fold(lesson, holder, f"Judged the same by {judge}. {ruling.reason}"):
                holders.add(lesson, holder)
                break
        else:
            holders.add(lesson, lesson)
            if None in rulings:
                unjudged.add(lesson)
    return unjudged


def like_rejected(lessons: Sequence[Lesson], rejected: Sequence[Lesson]) -> dict[Lesson, marks.Mark]:
    """Where no model can join a lesson to its rejection, a mark that tells the reviewer of it."""
    found = {}
    nearest = nearness.nearest(matrix(lessons), matrix(rejected), LIKE_REJECTED, 3)
    for lesson, near in zip(lessons, nearest, strict=True):
        for earlier in (rejected[index] for index, _ in near):
            if _is_comparable(lesson, earlier) and not guard.doubt(lesson.text, earlier.text):
                why = f" The reason: {earlier.delta.reason}" if earlier.delta.reason else ""
                text = f"It looks like {earlier.delta}, which was rejected: “{earlier.delta.title}”{why}"
                found[lesson] = marks.mark("rejected", text)
                break
    return found


class _Holders:
    """The lessons that a repeat can join, found by their own vector or by that of any repeat of theirs."""

    def __init__(self, lessons: Sequence[Lesson], settled: Sequence[Lesson]) -> None:
        rows = sum(1 + len(lesson.repeats) for lesson in lessons)
        self.vectors = np.zeros((rows, len(lessons[0].vector) if lessons else 0), dtype=np.float32)
        self.owners: list[Lesson] = []
        for lesson in settled:
            self.add(lesson, lesson)

    def add(self, lesson: Lesson, holder: Lesson) -> None:
        for each in (lesson, *lesson.repeats):
            self.vectors[len(self.owners)] = each.vector
            self.owners.append(holder)

    def near(self, lesson: Lesson, floor: float, most: int, fits: Callable[[Lesson], bool]) -> list[Lesson]:
        rows = nearness.nearest(lesson.vector[None], self.vectors[: len(self.owners)], floor, 200)[0]
        owners = list(dict.fromkeys(self.owners[index] for index, _ in rows))
        return list(filter(fits, owners[: 3 * most]))[:most]


def _is_a_persons(delta: Delta) -> bool:
    return bool(delta.editor) or delta.origin == Origin.PERSON


def _may_fold(part: Delta, holder: Delta) -> bool:
    if part.detail.get("apart_from") or part.pk in holder.detail.get("apart_from", []):
        return False
    # A person's choice of section or pin must not vanish into another's delta.
    return part.pinned == holder.pinned and (not _is_a_persons(part) or part.wording() == holder.wording())


def _is_comparable(lesson: Lesson, holder: Lesson) -> bool:
    if holder.delta.status == Status.REJECTED and marks.has(lesson.delta, "returned"):
        return False
    return lesson.place == holder.place and not lesson.is_apart_from(holder)


def _may_join(lesson: Lesson, objection: Callable[[str, str], str], holder: Lesson) -> bool:
    if not _is_comparable(lesson, holder) or lesson.delta.pinned != holder.delta.pinned:
        return False
    # Against its repeats too: “within the limit” must not join “30 days” to “14 days”.
    theirs = typical(each.text for each in (holder, *holder.repeats))
    ours = typical(each.text for each in (lesson, *lesson.repeats))
    return not any(objection(one, other) for one in ours for other in theirs)


@transaction.atomic
def _fold(lesson: Lesson, holder: Lesson, why: str) -> bool:
    """False if a person changed or decided either one while the judge was thinking."""
    playbook = holder.delta.playbook
    playbook.lock()
    now = playbook.deltas.light().in_bulk([lesson.delta.pk, holder.delta.pk])
    part, into = now.get(lesson.delta.pk), now.get(holder.delta.pk)
    if not part or not into or (part.version, into.version) != (lesson.delta.version, holder.delta.version):
        return False
    if part.status != Status.PENDING or into.status not in (Status.PENDING, Status.REJECTED):
        return False
    if into.pk in part.detail.get("apart_from", []) or part.pk in into.detail.get("apart_from", []):
        return False
    if extra := details_missing(part.content, into.content):
        why = f"{why.strip()} Only this wording mentions {', '.join(extra)}."
    merges.fold([part], into, UPKEEP, why.strip())
    # Should a person split it off, it returns with its own warnings.
    own = marks.replace(part.marks, marks.OF_THE_TEXT, marks.warnings([part]).get(part.pk, []))
    Delta.objects.filter(pk=part.pk).update(marks=own, refined_version=part.version)
    lesson.delta.status, holder.delta.status = Status.MERGED, into.status
    holder.absorb(lesson)
    return True
