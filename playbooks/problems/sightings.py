"""Which runs show which problems. Callers hold the playbook's lock."""

from collections.abc import Collection, Mapping, Sequence

from django.db.models import Count, QuerySet
from django.utils import timezone

from playbooks import audit, jobs
from playbooks.actors import UPKEEP
from playbooks.models import Cause, Finding, Problem, Run, Sighting
from playbooks.problems import listing, rates
from playbooks.problems.status import with_status

ERASED = "A problem whose runs were erased"


def record(run: Run, reader: str, shown: Mapping[Problem, Sequence[int]]) -> None:
    """Replace what one reader saw in a run: each problem, with the messages that show it."""
    seen: dict[int, list[int]] = {}
    for problem, lines in shown.items():
        if place := destination(run, problem):
            seen[place.pk] = sorted({*seen.get(place.pk, []), *lines})
    rows = {row.problem_id: row for row in run.sightings.all()}
    changed = []
    for pk in rows.keys() | seen.keys():
        row = rows.get(pk) or Sighting(problem_id=pk, run=run)
        if row.seen.get(reader) == seen.get(pk):
            continue
        changed.append(pk)
        row.seen = {name: lines for name, lines in row.seen.items() if name != reader}
        if pk in seen:
            row.seen[reader] = seen[pk]
        if row.seen:
            row.save()
        else:
            row.delete()
    recount(changed)
    reopen_returned(set(changed) & seen.keys())


def reopen_returned(problem_ids: Collection[int]) -> None:
    """Of these problems, which have gained runs, reopen each fixed one that has come back."""
    for problem in with_status(Problem.objects.filter(pk__in=problem_ids)):
        if problem.status in (Problem.Status.FIXED, Problem.Status.FIXING):
            _reopen_if_back(problem)


def destination(run: Run, problem: Problem) -> Problem | None:
    """Where a run that is seen to show a problem belongs, after people's merges and splits."""
    moves = dict(run.corrections.values_list("problem_id", "moved_to_id"))
    place = Problem.objects.filter(pk=problem.pk).first()  # It may have changed while a model was thinking.
    while place and (place := place.survivor()).pk in moves:
        place = Problem.objects.filter(pk=moves.pop(place.pk) or 0).first()
    return place


def recount(problem_ids: Collection[int]) -> None:
    """Bring each problem's count of runs up to date, and its cause: the one that most findings give."""
    for problem in Problem.objects.filter(pk__in=problem_ids):
        problem.run_count = problem.sightings.count()
        if "cause" not in problem.edited:
            votes = problem.findings.exclude(cause=Cause.UNKNOWN).values("cause").annotate(count=Count("pk"))
            winner = votes.order_by("-count", "cause").first()
            problem.cause = winner["cause"] if winner else Cause.UNKNOWN
        problem.save(update_fields=["run_count", "cause"])


def move_lines(run: Run, moved: Mapping[int, int]) -> None:
    """Follow a run's messages to their new indexes."""
    for row in run.sightings.all():
        row.seen = {name: [moved[n] for n in lines if n in moved] for name, lines in row.seen.items()}
        row.save(update_fields=["seen"])
    for finding in Finding.objects.filter(reflection__run=run, message__isnull=False):
        Finding.objects.filter(pk=finding.pk).update(message=moved.get(finding.message or 0))


def forget(run: Run) -> None:
    """Take an erased run out of its problems. One that no other run shows goes too: it may quote the run."""
    problem_ids = list(run.sightings.values_list("problem_id", flat=True))
    run.sightings.all().delete()
    Finding.objects.filter(reflection__run=run).delete()
    recount(problem_ids)
    problems = Problem.objects.filter(pk__in=problem_ids)
    parts = Problem.objects.filter(merged_into__in=problem_ids)  # Their own text is never shown again.
    (problems | parts).update(note="")
    untouched(problems.filter(run_count=0)).delete()
    for name, blank in {"title": ERASED, "description": "", "remedy": ""}.items():
        (problems | parts).filter(run_count=0).exclude(edited__contains=[name]).update(**{name: blank})


def untouched(problems: QuerySet[Problem]) -> QuerySet[Problem]:
    """Those on which no person has worked."""
    return problems.filter(version=1, comments=None)


def request_fix(problem: Problem) -> None:
    """Have the Curator look at a problem. An experiment curates its private copy itself."""
    if problem.playbook.parent_id is None:
        jobs.enqueue("curate", problem.playbook, f"problem:{problem.pk}", {"problem": problem.pk})


def _reopen_if_back(problem: Problem) -> None:
    fix = listing.last_fix(problem)
    if fix is None or not rates.has_returned(problem, fix):
        return
    is_news = problem.kind != Problem.Kind.TIP
    Problem.objects.filter(pk=problem.pk).update(
        returned_at=timezone.now(), is_return_told=not is_news, curated_runs=0
    )
    if is_news:
        audit.record(problem.playbook, UPKEEP, "reopen", f"Reopened {problem}, which came back after its fix")
