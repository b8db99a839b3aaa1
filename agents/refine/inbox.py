"""One pass over a playbook's pending deltas: fold, group, and mark."""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import Count, Max, Sum

from agents import checkpoints
from agents.locks import wait_for_lock
from agents.refine import families, live_entries, marks, repeats
from agents.refine.families import Family, with_status
from agents.refine.groups import find_groups, save_groups
from agents.refine.judge import Judge
from playbooks.models import Delta, Job, Origin, Playbook, Status
from playbooks.review import similarity
from playbooks.serving import snapshots

SAVED_AT_ONCE = 500
RULES_VERSION = 2  # Raising it has every pending delta grouped and marked afresh.


def refine_job(job: Job) -> dict[str, int]:
    return refine_pending(job.playbook)


def refine_pending(playbook: Playbook, *, use_model: bool = True) -> dict[str, int]:
    """Returns how many deltas were folded, and how many groups there are, if anything had changed.

    If the judge fails, the pass is finished without it and the failure is raised. The next pass asks again.
    """
    # Passes take turns, so of two repeats that arrive together the later pass sees both.
    with wait_for_lock(f"refine:{playbook.pk}"):
        similarity.embed_missing(playbook)
        playbook.refresh_from_db()
        judge = Judge(playbook, use_model=use_model)
        pending = playbook.deltas.pending().aggregate(Count("pk"), Sum("pk"), Sum("version"))
        inputs = (RULES_VERSION, judge, playbook.release, pending, playbook.events.aggregate(Max("pk")))
        with checkpoints.changed(playbook, "inbox", *inputs) as is_due:
            return _refine(playbook, judge) if is_due else {"folded": 0}


def _refine(playbook: Playbook, judge: Judge) -> dict[str, int]:
    everything = families.load(playbook, [Status.PENDING, Status.REJECTED])
    waiting = with_status(everything, Status.PENDING)
    new = {family for family in waiting if family.delta.refined_version != family.delta.version}
    passed_over = _fold(everything, new, judge)
    folded = len(with_status(waiting, Status.MERGED))
    waiting = with_status(everything, Status.PENDING)
    unjudged = [family for family in waiting if family in passed_over]

    loose = [family for family in unjudged if not family.delta.batch_id]  # A batch is one row already.
    nominated = repeats.nominate(loose, judge) if judge.model and not judge.is_trusted else []
    groups = find_groups(loose, nominated)
    save_groups(playbook, groups)

    with checkpoints.changed(playbook, "live", RULES_VERSION, judge, playbook.release) as has_changed:
        compared = [family for family in waiting if has_changed or family in new]
        matches = live_entries.compare(compared, snapshots.current(playbook), judge)
        rejections = repeats.like_rejected(unjudged, with_status(everything, Status.REJECTED))
        for start in range(0, len(waiting), SAVED_AT_ONCE):
            chunk = waiting[start : start + SAVED_AT_ONCE]
            _save(playbook, chunk, new, matches, rejections, is_complete=not judge.failures)
        judge.finish()
    return {"folded": folded, "groups": len(groups)}


def _fold(everything: Sequence[Family], new: Collection[Family], judge: Judge) -> set[Family]:
    """Returns the deltas that no trusted judge has compared with their neighbours."""
    repeats.fold_copies(everything)
    repeats.fold_contained(everything, judge)
    waiting = with_status(everything, Status.PENDING)
    if not judge.is_trusted:
        return set(waiting)
    # What an earlier pass left in a group, for want of a judge, is put to the judge now.
    due = {each for each in waiting if not each.is_deliberate and (each in new or each.delta.group)}
    due = {family for family in due if family.delta.origin != Origin.UPKEEP}
    unfolded = [*waiting, *with_status(everything, Status.REJECTED)]
    unjudged = repeats.fold_judged(unfolded, due, judge)
    return unjudged if judge.is_working else set(waiting)


def _save(
    playbook: Playbook,
    chunk: Sequence[Family],
    new: Collection[Family],
    matches: dict[Family, dict[str, live_entries.Match]],
    rejections: dict[Family, marks.Mark],
    *,
    is_complete: bool,
) -> None:
    warnings = marks.warnings([family.delta for family in chunk if family in new])
    keys = marks.named_keys(playbook, [family.delta for family in chunk])
    fields = ("marks", "contradicts_id", "detail", "refined_version")
    with transaction.atomic():
        playbook.lock()
        current = playbook.deltas.only("version", "playbook", *fields).in_bulk([f.delta.pk for f in chunk])
        changed = []
        for family in chunk:
            delta = current.get(family.delta.pk)
            if delta is None or delta.version != family.delta.version:
                continue  # The edit has queued another pass.
            before = [getattr(delta, name) for name in fields]
            if delta.pk in warnings:
                delta.marks = marks.replace(delta.marks, marks.OF_THE_TEXT, warnings[delta.pk])
            if family in matches:
                _set_matches(delta, matches[family])
            rejection = [rejections[family]] if family in rejections else []
            delta.marks = marks.replace(delta.marks, ["rejected"], rejection)
            delta.marks = marks.replace(delta.marks, ["key"], keys.get(delta.pk, []))
            if is_complete:
                delta.refined_version = delta.version
            if before != [getattr(delta, name) for name in fields]:
                changed.append(delta)
        Delta.objects.bulk_update(changed, fields)


def _set_matches(delta: Delta, matches: dict[str, live_entries.Match]) -> None:
    delta.marks = marks.replace(delta.marks, live_entries.KINDS, [match.mark for match in matches.values()])
    contradiction = matches.get("contradiction")
    delta.contradicts_id = contradiction.entry.entry_id if contradiction else None
    delta.detail = {name: value for name, value in delta.detail.items() if name != "looks_like"}
    if match := matches.get("duplicate") or matches.get("similar"):
        delta.detail["looks_like"] = match.entry.key
