"""Finding groups among task vectors, and naming them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from playbooks.text import excerpt, terms
from playbooks.text.embeddings import Vector

MOST_GROUPS = 20
SMALLEST_GROUP = 3
STRAY_BELOW = 0.3  # A task whose cosine with every centre is under this belongs to no group.
# No group gets credit for being tighter than this, or each task that repeats would become a group.
TIGHTEST = 0.25
_FILLER_WORDS = """a about am an and any are as at be been but by can could did do does for from get had has
have he hello her hi his how i if in into is it its just like me my need no not of on or our please she so
some than thanks that the their them there they this to us want was we were what when where which who why
will with would you your"""
_FILLER = frozenset(_FILLER_WORDS.split())


def find_centres(vectors: Vector) -> Vector:
    """Ward's clustering, cut where the silhouette is best.

    No fixed cosine would do: one agent's tasks all lie within 0.6 of each other, another's within 0.1.
    """
    from scipy.cluster.hierarchy import fcluster, linkage  # Only workers pay for this import.

    if len(vectors) < SMALLEST_GROUP:
        return vectors[:0]
    tree = linkage(vectors, "ward")
    counts = range(2, min(MOST_GROUPS, len(vectors) // SMALLEST_GROUP) + 1)
    cuts = [fcluster(tree, count, "maxclust") for count in counts] or [np.ones(len(vectors))]
    best = max(cuts, key=lambda cut: _silhouette(vectors, cut))
    members = [best == name for name in np.unique(best)]
    sums = np.array([vectors[inside].sum(axis=0) for inside in members if inside.sum() >= SMALLEST_GROUP])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def nearest(vectors: Vector, centres: Vector) -> Any:
    """The index of each vector's nearest centre, or -1 if none is near."""
    if not len(centres):
        return np.full(len(vectors), -1)
    closeness = vectors @ centres.T
    return np.where(closeness.max(axis=1) < STRAY_BELOW, -1, closeness.argmax(axis=1))


def name_groups(tasks: Sequence[str], groups: Sequence[int], count: int) -> list[str]:
    """The words that most set each group apart. A word that only one task has is never used."""
    within: list[Counter[str]] = [Counter() for _ in range(count + 1)]  # The last is for strays.
    for task, group in zip(tasks, groups, strict=True):
        words = (w for w in terms(task[:1000]) if len(w) > 1 and w.isalpha() and w not in _FILLER)
        within[group].update(dict.fromkeys(words, 1))
    everywhere, sizes = sum(within, Counter[str]()), Counter(groups)
    names = []
    for group, counts in enumerate(within[:count]):
        others = max(1, len(tasks) - sizes[group])
        lead = {w: n / sizes[group] - (everywhere[w] - n) / others for w, n in counts.items() if n > 1}
        best = [word for word in sorted(lead, key=lambda w: -lead[w])[:3] if lead[word] > 0]
        names.append(excerpt(", ".join(best), 60) or f"Group {group + 1}")
    return names


def _silhouette(vectors: Vector, cut: Any) -> float:
    """Uses cosine distance, because its mean over a cluster needs only the sum of the unit vectors."""
    _, own, sizes = np.unique(cut, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return 0.0
    rows = np.arange(len(vectors))
    totals = sizes - vectors @ (np.eye(len(sizes))[own].T @ vectors).T
    inside = np.maximum(totals[rows, own] / np.maximum(sizes[own] - 1, 1), TIGHTEST)
    totals[rows, own] = np.inf
    outside = (totals / sizes).min(axis=1)
    fit = (outside - inside) / np.maximum(inside, outside)
    return float(np.where(sizes[own] > 1, fit, 0).mean())
