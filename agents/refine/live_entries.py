"""Marking pending deltas with the live entries that they contradict, repeat or resemble."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.refine import marks, nearness
from agents.refine.families import Family, matrix
from agents.refine.judge import CLOSE, OPPOSITE, SAME, Judge, identity
from playbooks.models import Op, Origin
from playbooks.rendering import Served
from playbooks.serving.snapshots import Snapshot
from playbooks.text import excerpt

KINDS = ("contradiction", "duplicate", "similar")
CANDIDATES = 4


@dataclass
class Match:
    """A live entry, and what the reviewer is told of it."""

    entry: Served
    mark: marks.Mark


def compare(families: Sequence[Family], snapshot: Snapshot, judge: Judge) -> dict[Family, dict[str, Match]]:
    """For each delta, its nearest match of each kind."""
    if not families or not snapshot.entries:
        return {family: {} for family in families}
    nearest = nearness.nearest(matrix(families), snapshot.matrices()[0], CLOSE, 2 * CANDIDATES)
    found = {}
    for family, rows in zip(families, nearest, strict=True):
        delta = family.delta
        near = [(snapshot.entries[row], cosine) for row, cosine in rows]
        near = [(entry, cosine) for entry, cosine in near if entry.key not in delta.targets]
        # Upkeep's merge says only what is live already, until a person edits it.
        is_restatement = delta.detail.get("finding") == "duplicates" and not delta.editor
        found[family] = {} if is_restatement else _matches(family, near[:CANDIDATES], judge)
    return found


def _matches(family: Family, near: list[tuple[Served, float]], judge: Judge) -> dict[str, Match]:
    delta = family.delta
    asked = [entry for entry, _ in near if identity(entry) != identity(delta)][: judge.most_candidates]
    if delta.origin in (Origin.IMPORT, Origin.UPKEEP):  # An import of thousands would cost as many calls.
        asked = []
    judgements = dict(zip(asked, judge.compare(delta, asked), strict=True))
    found: dict[str, Match] = {}
    for entry, cosine in near:
        judgement = judgements.get(entry)
        quoted = f"“{excerpt(entry.content, 200)}”"
        if judgement and judgement.verdict == OPPOSITE:
            kind, text = "contradiction", f"Judged to contradict {entry.key} by {judge}. {judgement.reason}"
        elif delta.op == Op.ADD and judge.is_repeat(delta, entry, judgement):
            how = f"Judged by {judge} to repeat {entry.key}" if judgement else f"{entry.key} has this already"
            kind, text = "duplicate", f"{how}: {quoted}"
        elif judgement and judge.is_trusted:
            continue
        elif judgement and judgement.verdict == SAME:
            kind, text = "similar", f"A small model, {judge}, took it for a repeat of {entry.key}."
        elif nearness.look_alike(family.text, entry.content, cosine):
            kind, text = "similar", f"It looks like {entry.key}. Check whether they agree."
        else:
            continue
        found.setdefault(kind, Match(entry, marks.mark(kind, text.strip())))
    if len(found) > 1:
        found.pop("similar", None)
    return found
