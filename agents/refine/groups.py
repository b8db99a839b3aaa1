"""Showing look-alikes as one decision, where no model can say whether they are the same."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db import transaction

from agents.refine import guard, nearness
from agents.refine.lessons import Lesson, matrix, typical
from agents.refine.wording import fullness
from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.models import Delta, Playbook
from playbooks.review import proposals
from playbooks.text.embeddings import Vector

# Mean likeness, set on benchmarks/paraphrases/tuning_*.txt. Two or three texts are weaker evidence of a
# common lesson than many are, so they must be closer.
ALIKE = 0.48
ALIKE_IF_FEW = {2: 0.6, 3: 0.54}
MOST_COMPARED = 4000  # The newest. Their scores take 64 MB.


def find_groups(lessons: Sequence[Lesson]) -> list[list[Lesson]]:
    """Sets of two or more look-alikes, each with its leader first."""
    places = defaultdict(list)
    for lesson in lessons:
        places[lesson.place].append(lesson)
    groups = [group for rivals in places.values() for group in _alike(rivals[-MOST_COMPARED:])]
    return [_leader_first(group) for group in groups]


@transaction.atomic
def save_groups(playbook: Playbook, groups: Sequence[Sequence[Lesson]]) -> None:
    """Give the playbook these groups and no others, leaving out what changed since they were found."""
    playbook.lock()
    rows = playbook.deltas.pending().values_list("pk", "version", "detail__apart_from")
    now = {pk: (version, apart) for pk, version, apart in rows}
    wanted: dict[int, int] = {}
    for group in groups:
        deltas = [lesson.delta for lesson in group]
        ids = [d.pk for d in deltas if now.get(d.pk) == (d.version, d.detail.get("apart_from"))]
        wanted |= dict.fromkeys(ids, ids[0]) if len(ids) > 1 else {}
    had = dict(playbook.deltas.undecided().exclude(group=None).values_list("pk", "group"))
    moved = [Delta(pk=pk, group=wanted.get(pk)) for pk in had | wanted if had.get(pk) != wanted.get(pk)]
    Delta.objects.bulk_update(moved, ["group"], batch_size=500)


@transaction.atomic
def set_apart(delta: Delta, actor: Actor) -> None:
    """Take a delta out of its group. It is never grouped or folded with those deltas again."""
    actor.require("review")
    playbook = delta.playbook
    playbook.lock()
    delta.refresh_from_db()
    proposals.require_undecided(delta)
    if delta.group is None:
        raise Conflict(f"Delta {delta.pk} is not in a group.", id=delta.pk)
    others = playbook.deltas.undecided().filter(group=delta.group).exclude(pk=delta.pk)
    ids = list(others.order_by("-rank", "pk").values_list("pk", flat=True))
    if len(ids) < 2 or delta.group not in ids:
        others.update(group=ids[0] if len(ids) > 1 else None)
    delta.group = None
    delta.detail = {**delta.detail, "apart_from": [*delta.detail.get("apart_from", []), *ids]}
    delta.save(update_fields=["group", "detail"])
    audit.record(playbook, actor, "set_apart", f"Set {delta} apart from its look-alikes")


def _alike(lessons: list[Lesson]) -> list[list[Lesson]]:
    if len(lessons) < 2:
        return []
    scores, sizes = _mean_likeness(lessons)

    def texts(indexes: list[int]) -> list[str]:
        return typical(each.text for i in indexes for each in (lessons[i], *lessons[i].repeats))

    def may_join(these: list[int], those: list[int]) -> bool:
        for ours, theirs in ((these, those), (those, these)):
            apart = set().union(*(lessons[i].apart for i in ours))
            if apart and any(apart & lessons[i].ids for i in theirs):
                return False
        others = texts(those)
        return not any(guard.doubt(one, other) for one in texts(these) for other in others)

    def is_close(group: list[int]) -> bool:
        among = scores[np.ix_(group, group)][np.triu_indices(len(group), 1)]
        return bool(among.mean() >= ALIKE_IF_FEW.get(int(sizes[group].sum()), ALIKE))

    groups = []
    for group in nearness.cluster(scores, ALIKE, may_join):
        while len(group) > 1 and not is_close(group):
            group.pop(int(scores[np.ix_(group, group)].sum(axis=1).argmin()))
        if len(group) > 1:
            groups.append([lessons[i] for i in sorted(group)])
    return groups


def _mean_likeness(lessons: list[Lesson]) -> tuple[Vector, Any]:
    """For each pair, over their repeats too, since one wording may be odd; and how many each has."""
    most = max(1, MOST_COMPARED // len(lessons))
    families = [[lesson, *lesson.repeats][:most] for lesson in lessons]
    wordings = [each for family in families for each in family]
    scores = nearness.likeness([each.text for each in wordings], matrix(wordings))
    sizes = np.array([len(family) for family in families])
    if len(wordings) > len(lessons):
        starts = sizes.cumsum() - sizes
        totals = np.add.reduceat(np.add.reduceat(scores, starts, axis=0), starts, axis=1)
        scores = (totals / np.outer(sizes, sizes)).astype(np.float32)
    return scores, sizes


def _leader_first(group: list[Lesson]) -> list[Lesson]:
    """A leader keeps its place as the group grows, so the text under a reviewer's eyes stays the same."""

    def claim_to_lead(lesson: Lesson) -> tuple[object, ...]:
        return lesson.delta.group == lesson.delta.pk, lesson.is_deliberate, fullness(lesson.text)

    return sorted(group, key=claim_to_lead, reverse=True)
