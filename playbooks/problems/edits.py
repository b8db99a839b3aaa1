"""What people do to problems: rename, mark, merge, split and comment."""

from collections.abc import Collection, Mapping

from django.db import transaction
from django.utils import timezone

from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import (
    Cause,
    Correction,
    Finding,
    Playbook,
    Problem,
    ProblemComment,
    Run,
    Sighting,
    Support,
)
from playbooks.privacy import scrub
from playbooks.problems import findings, listing, sightings
from playbooks.review.proposals import checked_comment
from playbooks.text import plural

LONGEST = {"title": 200, "description": 1000, "remedy": 2000}
MARKS = (Problem.Status.OPEN, Problem.Status.FIXED, Problem.Status.IGNORED)


@transaction.atomic
def change(
    playbook: Playbook, problem_id: int, changes: Mapping[str, str], actor: Actor, version: int | None = None
) -> Problem:
    """`changes` may hold `title`, `description`, `remedy`, `cause` and `status`."""
    problem = _lock(playbook, problem_id, actor, version)
    checked = {name: _checked(playbook, name, value, problem) for name, value in changes.items()}
    changed = {name: value for name, value in checked.items() if getattr(problem, name) != value}
    if not changed:
        return problem
    for name, value in changed.items():
        if name == "status":
            problem.marked, problem.marked_at = _mark_for(problem, value), timezone.now()
        else:
            setattr(problem, name, value)
            problem.edited = list(dict.fromkeys([*problem.edited, name]))
    told = (f"{name} to {value}" if name in ("cause", "status") else name for name, value in changed.items())
    _save(problem, actor, f"Changed {problem}: {', '.join(told)}")
    return listing.get_problem(playbook, problem.pk)


@transaction.atomic
def merge(playbook: Playbook, survivor_id: int, part_ids: Collection[int], actor: Actor) -> Problem:
    """The survivor takes the runs, fixes and comments of the parts, and all that would have joined them."""
    survivor = _lock(playbook, survivor_id, actor)
    parts = {listing.get_problem(playbook, pk) for pk in part_ids} - {survivor}
    if not parts:
        raise Invalid("Choose another problem to merge into this one.")
    for part in parts:
        _move_runs(part, list(part.sightings.values_list("run_id", flat=True)), survivor)
        Support.objects.filter(problem=part).update(problem=survivor)
        part.comments.update(problem=survivor)
        part.parts.update(merged_into=survivor)
        part.merged_into, part.version = survivor, part.version + 1
        part.save(update_fields=["merged_into", "version"])
        if part.kind != survivor.kind:  # Counting one error no longer finds all its runs.
            survivor.kind = Problem.Kind.FAULT
    _merge_corrections(survivor, parts)
    _save(survivor, actor, f"Merged {', '.join(sorted(map(str, parts)))} into {survivor}")
    sightings.recount([survivor.pk, *(part.pk for part in parts)])
    sightings.reopen_returned([survivor.pk])
    return listing.get_problem(playbook, survivor.pk)


@transaction.atomic
def split(playbook: Playbook, problem_id: int, runs: Collection[Run], title: str, actor: Actor) -> Problem:
    """Move some runs to a new problem, which is returned."""
    problem = _lock(playbook, problem_id, actor)
    title = _checked(playbook, "title", title, problem)
    if len(runs) >= problem.run_count:
        raise Invalid("That is all of its runs. Rename the problem instead.")
    new = playbook.problems.create(title=title, edited=["title"])
    _take_out(problem, runs, new)
    new.findings.filter(state=Finding.State.DONE).update(state=Finding.State.HELD)  # They want their own fix.
    _save(problem, actor, f"Split {plural(len(runs), 'run')} from {problem} into {new}")
    _save(new, actor)
    sightings.recount([problem.pk, new.pk])
    return listing.get_problem(playbook, new.pk)


@transaction.atomic
def remove_runs(playbook: Playbook, problem_id: int, runs: Collection[Run], actor: Actor) -> None:
    """Say that these runs do not show the problem."""
    problem = _lock(playbook, problem_id, actor)
    _take_out(problem, runs, None)
    _save(problem, actor, f"Took {plural(len(runs), 'run')} out of {problem}")
    sightings.recount([problem.pk])


def comment(problem: Problem, text: str, actor: Actor) -> ProblemComment:
    actor.require("review")
    return problem.comments.create(author=actor.name, text=checked_comment(text))


def _lock(playbook: Playbook, problem_id: int, actor: Actor, version: int | None = None) -> Problem:
    actor.require("review")
    playbook.lock()
    problem = listing.get_problem(playbook, problem_id)
    if version is not None and (problem.pk, problem.version) != (problem_id, version):
        raise Conflict(f"Someone changed problem {problem_id} after you saw it.", version=problem.version)
    return problem


def _checked(playbook: Playbook, name: str, value: str, problem: Problem) -> str:
    if name in LONGEST:
        value = scrub(playbook, " ".join(value.split()) if name == "title" else value.strip())
        if name == "title" and not value:
            raise Invalid("A problem needs a title.")
        if len(value) > LONGEST[name]:
            raise Invalid(f"{name} has {len(value):,} characters; the limit is {LONGEST[name]:,}.")
        return value
    allowed = {"cause": Cause.values, "status": MARKS}.get(name)
    if allowed is None:
        raise Invalid(f"A problem has no field {name!r} to change.")
    if value not in allowed and value != getattr(problem, name):
        raise Invalid(f"{name} can be set to {', '.join(allowed)}, not {value!r}.")
    return value


def _mark_for(problem: Problem, status: str) -> str:
    """Opening an ignored problem only takes the mark off. Opening a fixed one sets its fix aside."""
    return "" if (problem.marked, status) == (Problem.Status.IGNORED, Problem.Status.OPEN) else status


def _save(problem: Problem, actor: Actor, summary: str = "") -> None:
    problem.version += 1
    problem.curated_runs = 0  # What a person changed is worth another look by the Curator.
    problem.save()
    if summary:
        audit.record(problem.playbook, actor, "problem", summary)
    if problem.findings.exclude(state=Finding.State.DONE).exists():
        sightings.request_fix(problem)


def _take_out(problem: Problem, runs: Collection[Run], to: Problem | None) -> None:
    run_ids = {run.pk for run in runs}
    if not run_ids:
        raise Invalid("Tick at least one run.")
    if problem.sightings.filter(run__in=run_ids).count() < len(run_ids):
        raise Conflict(f"Not all of these runs are in {problem} any more.")
    Correction.objects.filter(problem=problem, run__in=run_ids).delete()
    Correction.objects.bulk_create(Correction(problem=problem, run_id=pk, moved_to=to) for pk in run_ids)
    if to:
        _move_runs(problem, run_ids, to)
        return
    theirs = problem.findings.filter(reflection__run__in=run_ids)
    findings.settle(list(theirs), Finding.State.DONE)
    theirs.update(problem=None)
    problem.sightings.filter(run__in=run_ids).delete()


def _merge_corrections(survivor: Problem, parts: Collection[Problem]) -> None:
    """A run that the merge brought back belongs here again. One that was put out of a part stays out."""
    survivor.corrections.filter(moved_to__in=parts).delete()
    for part in parts:
        part.corrections.exclude(run__in=survivor.corrections.values("run")).update(problem=survivor)
    survivor.corrections.filter(run__in=survivor.sightings.values("run")).delete()


def _move_runs(source: Problem, run_ids: Collection[int], to: Problem) -> None:
    source.findings.filter(reflection__run__in=run_ids).update(problem=to)
    moving = source.sightings.filter(run__in=run_ids)
    in_both = {row.run_id: row for row in to.sightings.filter(run__in=moving.values("run_id"))}
    doubles = moving.filter(run__in=list(in_both))
    for row in doubles:
        in_both[row.run_id].seen = row.seen | in_both[row.run_id].seen
    Sighting.objects.bulk_update(in_both.values(), ["seen"], batch_size=500)
    doubles.delete()
    moving.update(problem=to)
