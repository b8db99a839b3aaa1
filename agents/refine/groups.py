"""Showing look-alikes side by side, where no trusted judge has said whether they are the same."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db import transaction

from agents.refine import nearness
from agents.refine.families import Family, matrix
from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.models import Delta, Playbook
from playbooks.review import proposals
from playbooks.text.embeddings import Vector

# The mean likeness that a group needs, set on benchmarks/paraphrases/tuning_*.txt. Two or three texts are
# weaker evidence of a common lesson than many are, so they must be closer.
ALIKE = 0.48
ALIKE_IF_FEW = {2: 0.6, 3: 0.54}
MOST_COMPARED = 4000  # Only the newest are compared. Their scores take 64 MB.
MOST_IN_GROUP = 20  # More would be too many to read on one card.
NEVER = -1e9  # No average that includes this score reaches ALIKE.

Pair = tuple[Family, Family]


def find_groups(families: Sequence[Family], nominated: Sequence[Pair]) -> list[list[Family]]:
    """Sets of two or more look-alikes, each oldest first. A nominated pair counts as wholly alike."""
    by_change = defaultdict(list)
    for family in families:
        by_change[family.change].append(family)
    groups = []
    for rivals in by_change.values():
        for alike in _cluster(rivals[-MOST_COMPARED:], nominated):
            groups += [alike[start : start + MOST_IN_GROUP] for start in range(0, len(alike), MOST_IN_GROUP)]
    return [group for group in groups if len(group) > 1]


@transaction.atomic
def save_groups(playbook: Playbook, groups: Sequence[Sequence[Family]]) -> None:
    """Give the playbook these groups and no others, leaving out what changed since they were found."""
    playbook.lock()
    rows = playbook.deltas.pending().values_list("pk", "version", "detail__apart_from")
    now = {pk: (version, apart) for pk, version, apart in rows}
    wanted: dict[int, int] = {}
    for group in groups:
        deltas = [family.delta for family in group]
        ids = [d.pk for d in deltas if now.get(d.pk) == (d.version, d.detail.get("apart_from"))]
        if len(ids) > 1:
            wanted |= dict.fromkeys(ids, ids[0])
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
    ids = list(others.order_by("pk").values_list("pk", flat=True))
    if len(ids) < 2 or delta.group not in ids:
        others.update(group=ids[0] if len(ids) > 1 else None)
    delta.group = None
    delta.detail = {**delta.detail, "apart_from": [*delta.detail.get("apart_from", []), *ids]}
    delta.save(update_fields=["group", "detail"])
    audit.record(playbook, actor, "set_apart", f"Set {delta} apart from its look-alikes")


def _cluster(families: list[Family], nominated: Sequence[Pair]) -> list[list[Family]]:
    """Average linkage, after which each cluster sheds its oddest members until it is close enough."""
    from scipy.cluster.hierarchy import fcluster, linkage  # Slow to import, and only the worker needs it.

    if len(families) < 2:
        return []
    scores, sizes = _mean_likeness(families)
    rows = {pk: row for row, family in enumerate(families) for pk in family.ids}
    fixed = [(one.delta.pk, other.delta.pk, 1.0) for one, other in nominated]
    fixed += [(family.delta.pk, pk, NEVER) for family in families for pk in family.apart]
    for one, other, score in fixed:
        if one in rows and other in rows:
            scores[rows[one], rows[other]] = scores[rows[other], rows[one]] = score

    def mean(group: list[int]) -> float:
        return float(scores[np.ix_(group, group)][np.triu_indices(len(group), 1)].mean())

    distances = np.maximum(1 - scores[np.triu(np.ones(scores.shape, dtype=bool), 1)], 0)
    clusters = defaultdict(list)
    for row, label in enumerate(fcluster(linkage(distances, "average"), 1 - ALIKE, "distance")):
        clusters[label].append(row)
    for group in clusters.values():
        while len(group) > 1 and mean(group) < ALIKE_IF_FEW.get(int(sizes[group].sum()), ALIKE):
            group.pop(int(scores[np.ix_(group, group)].sum(axis=1).argmin()))
    return [[families[row] for row in group] for group in clusters.values()]


def _mean_likeness(families: list[Family]) -> tuple[Vector, Any]:
    """Each pair's likeness, averaged over their repeats since one wording may be odd, and their sizes."""
    most = max(1, MOST_COMPARED // len(families))
    members = [[family, *family.repeats][:most] for family in families]
    everyone = [member for some in members for member in some]
    vectors = matrix(everyone)
    scores = nearness.likeness([member.text for member in everyone], vectors @ vectors.T)
    sizes = np.array([len(some) for some in members])
    if len(everyone) > len(families):
        starts = sizes.cumsum() - sizes
        totals = np.add.reduceat(np.add.reduceat(scores, starts, axis=0), starts, axis=1)
        scores = (totals / np.outer(sizes, sizes)).astype(np.float32)
    return scores, sizes
