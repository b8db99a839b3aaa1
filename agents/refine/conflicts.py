"""Pending lessons against the live playbook: which contradict an entry, and which one says already."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.refine import guard, marks, nearness
from agents.refine.judge import OPPOSITE, SAME, Judge, Ruling
from agents.refine.lessons import Lesson, matrix
from playbooks.models import Op, Origin
from playbooks.rendering import Served
from playbooks.serving.snapshots import Snapshot
from playbooks.text import digest, excerpt

KINDS = ("duplicate", "contradiction")
NOMINATED, CANDIDATES = 0.6, 4
NOMINATED_COMPACT = 0.7
BY_RULE = 0.7  # The cosine from which the rules' word is enough for a contradiction,
SAID_ALREADY = 0.85  # and for a likely duplicate.


@dataclass
class Standing:
    contradicts: int | None = None  # An entry.
    contradiction: marks.Mark | None = None
    duplicate: marks.Mark | None = None


def compare_with_live(lessons: Sequence[Lesson], snapshot: Snapshot, judge: Judge) -> dict[Lesson, Standing]:
    if not lessons or not snapshot.entries:
        return {lesson: Standing() for lesson in lessons}
    nearest = nearness.nearest(matrix(lessons), snapshot.matrices()[0], NOMINATED, 2 * CANDIDATES)
    standings = {}
    for lesson, near in zip(lessons, nearest, strict=True):
        others = [(snapshot.entries[i], cosine) for i, cosine in near]
        others = [pair for pair in others if pair[0].key not in lesson.delta.targets]
        is_new = lesson.delta.detail.get("finding") != "duplicates" or lesson.delta.editor
        # Upkeep's merge says only what is live already, until a person edits it.
        standings[lesson] = _standing(lesson, others[:CANDIDATES], judge) if is_new else Standing()
    return standings


def _standing(lesson: Lesson, near: list[tuple[Served, float]], judge: Judge) -> Standing:
    text, is_add = lesson.text, lesson.delta.op == Op.ADD
    asked = [(entry, cosine) for entry, cosine in near if digest(entry.content) != lesson.delta.digest]
    if judge.compact:
        asked = [pair for pair in asked[:1] if pair[1] >= NOMINATED_COMPACT]
    # An import of thousands would cost as many calls, and upkeep's merges only restate what is live.
    if lesson.delta.origin in (Origin.IMPORT, Origin.UPKEEP):
        asked = []
    entries = [entry for entry, _ in asked]
    rulings = dict(zip(entries, judge.compare(text, [entry.content for entry in entries]), strict=True))
    standing = Standing()
    for entry, cosine in near:
        ruling = rulings.get(entry)
        if not standing.contradicts and (why := _contradiction(text, entry, cosine, ruling, judge)):
            standing.contradicts = entry.entry_id
            standing.contradiction = marks.mark("contradiction", why)
        elif is_add and not standing.duplicate and (how := _repetition(text, entry, cosine, ruling, judge)):
            standing.duplicate = marks.mark("duplicate", f"{how}: “{excerpt(entry.content, 200)}”")
    return standing


def _contradiction(text: str, entry: Served, cosine: float, ruling: Ruling | None, judge: Judge) -> str:
    if ruling and ruling.verdict == OPPOSITE:
        return f"Judged by {judge} to contradict {entry.key}. {ruling.reason}".strip()
    # An able judge's “different” clears the pair: a changed number may belong to another case.
    is_open = (ruling is None or judge.compact) and cosine >= BY_RULE
    if is_open and (reason := guard.contradiction(text, entry.content)):
        return f"It may contradict {entry.key}: {reason}."
    return ""


def _repetition(text: str, entry: Served, cosine: float, ruling: Ruling | None, judge: Judge) -> str:
    if digest(text) == digest(entry.content):
        return f"{entry.key} has this text already"
    if ruling and ruling.verdict == SAME and not (judge.compact and guard.doubt(text, entry.content)):
        return f"Judged by {judge} to repeat {entry.key}"
    if ruling is None and cosine >= SAID_ALREADY and not guard.doubt(text, entry.content):
        return f"It looks like {entry.key}"
    return ""
