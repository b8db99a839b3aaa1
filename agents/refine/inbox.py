"""One pass over a playbook's pending deltas: fold, group, and mark."""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import Count, Max, Sum

from agents import checkpoints
from agents.locks import wait_for_lock
from agents.refine import conflicts, lessons, marks, repeats
from agents.refine.groups import find_groups, save_groups
from agents.refine.judge import Judge
from agents.refine.lessons import Lesson
from playbooks.models import Delta, Job, Origin, Playbook, Status
from playbooks.review import similarity
from playbooks.serving import snapshots

SAVED_AT_ONCE = 500


def refine_job(job: Job) -> dict[str, int]:
    return refine_pending(job.playbook)


def refine_pending(playbook: Playbook, *, use_model: bool = True) -> dict[str, int]:
    """Returns how many deltas were folded, and how many groups there are, if anything had changed.

    If the judge fails, the pass is finished by rule and the failure is then raised. The next pass asks again.
    """
    # Passes take turns, so of two repeats that arrive together the later pass sees both.
    with wait_for_lock(f"refine:{playbook.pk}"):
        similarity.embed_missing(playbook)
        playbook.refresh_from_db()
        judge = Judge(playbook, use_model=use_model)
        identical = repeats.fold_identical(playbook)
        pending = playbook.deltas.pending().aggregate(Count("pk"), Sum("pk"), Sum("version"))
        inputs = (judge, playbook.release, pending, playbook.events.aggregate(Max("pk")))
        with (
            checkpoints.changed(playbook, "inbox", *inputs) as is_due,
            checkpoints.changed(playbook, "judge", judge) as is_new_judge,
        ):
            done = _refine(playbook, judge, is_new_judge) if is_due else {"folded": 0}
    return {**done, "folded": done["folded"] + identical}


def _refine(playbook: Playbook, judge: Judge, is_new_judge: bool) -> dict[str, int]:
    everything = lessons.load(playbook, [Status.PENDING, Status.REJECTED])
    waiting = _with_status(everything, Status.PENDING)
    new = {lesson for lesson in waiting if lesson.delta.refined_version != lesson.delta.version}
    unjudged = set(waiting)
    if judge.model:
        # What was left as a group, for want of a judge's word, is put to the judge now. A small one gets
        # no second turn at its own leftovers: given more pairs, it folds different lessons together.
        retries = is_new_judge or not judge.compact
        due = {each for each in waiting if each in new or (retries and each.delta.group is not None)}
        due = {lesson for lesson in due if lesson.delta.origin != Origin.UPKEEP}
        passed_over = repeats.fold_judged(everything, due, judge)
        unjudged = passed_over if judge.is_working else unjudged
    folded = len(_with_status(waiting, Status.MERGED))
    waiting = _with_status(everything, Status.PENDING)

    # A small judge misses many repeats, so what it leaves is still grouped. A batch is one decision already.
    loose = [each for each in waiting if (judge.compact or each in unjudged) and not each.delta.batch_id]
    groups = find_groups(loose)
    save_groups(playbook, groups)

    with checkpoints.changed(playbook, "live", judge, playbook.release) as has_moved:
        due = set(waiting) if has_moved else new
        compared = [lesson for lesson in waiting if lesson in due]
        standings = conflicts.compare_with_live(compared, snapshots.current(playbook), judge)
        echoes = repeats.like_rejected(
            [lesson for lesson in waiting if lesson in unjudged], _with_status(everything, Status.REJECTED)
        )
        for start in range(0, len(waiting), SAVED_AT_ONCE):
            _save(
                playbook, waiting[start : start + SAVED_AT_ONCE], new, standings, echoes, not judge.failures
            )
        judge.finish()
    return {"folded": folded, "groups": len(groups)}


def _with_status(found: Sequence[Lesson], status: str) -> list[Lesson]:
    return [lesson for lesson in found if lesson.delta.status == status]


def _save(
    playbook: Playbook,
    chunk: Sequence[Lesson],
    new: Collection[Lesson],
    standings: dict[Lesson, conflicts.Standing],
    echoes: dict[Lesson, marks.Mark],
    is_complete: bool,
) -> None:
    warnings = marks.warnings([lesson.delta for lesson in chunk if lesson in new])
    fields = ("marks", "contradicts", "refined_version")
    with transaction.atomic():
        playbook.lock()
        current = playbook.deltas.only("version", "playbook", *fields).in_bulk(
            [each.delta.pk for each in chunk]
        )
        changed = []
        for lesson in chunk:
            delta = current.get(lesson.delta.pk)
            if delta is None or delta.version != lesson.delta.version:
                continue  # The edit has queued another pass.
            before = (delta.marks, delta.contradicts_id, delta.refined_version)
            if delta.pk in warnings:
                delta.marks = marks.replace(delta.marks, marks.OF_THE_TEXT, warnings[delta.pk])
            if standing := standings.get(lesson):
                found = [each for each in (standing.contradiction, standing.duplicate) if each]
                delta.marks = marks.replace(delta.marks, conflicts.KINDS, found)
                delta.contradicts_id = standing.contradicts
            delta.marks = marks.replace(
                delta.marks, ["rejected"], [echoes[lesson]] if lesson in echoes else []
            )
            if is_complete:
                delta.refined_version = delta.version
            if before != (delta.marks, delta.contradicts_id, delta.refined_version):
                changed.append(delta)
        Delta.objects.bulk_update(changed, fields)
