"""The jobs that take a run from `queued` to `reflected` or `skipped`.

A run goes through `triage`, `screen` and `reflect` by itself. Its findings then go through `group` in
batches, and through `curate` a problem at a time.
"""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from agents.learning import fixes, grouper, reflector
from agents.learning.screening import backfill, screen, triage
from playbooks import jobs
from playbooks.models import Finding, Job, Reflection, Run
from playbooks.problems import findings, sightings
from playbooks.review import similarity


def triage_job(job: Job) -> None:
    run, terms = _runs_of(job).first(), triage.Terms.of(job.args)
    if run is None or triage.was_chosen(run):
        return
    if not triage.needs_screen(run):
        triage.choose(run, terms)
    elif triage.choose_unscreened(run, terms):
        return
    elif "bulk" in job.args and backfill.is_possible(job.playbook):
        backfill.add(run, job.args)
    else:
        jobs.enqueue("screen", job.playbook, job.key, job.args)


def screen_job(job: Job) -> None:
    run, terms = _runs_of(job).first(), triage.Terms.of(job.args)
    if run is None or triage.was_chosen(run):
        return
    if not triage.needs_screen(run) or screen.screen(run, is_picked=terms.is_picked):
        triage.choose(run, terms)


def reflect_job(job: Job) -> None:
    if not (run := _take_up(job).first()):
        return
    # A worker may have died between storing the reflection and passing its findings on.
    reflection = Reflection.objects.filter(run=run, version=run.version).first() or reflector.reflect(run)
    if reflection is None:
        return
    if grouper.place_plain(job.playbook, reflector.findings_of(reflection)):
        jobs.enqueue("group", job.playbook)
        return  # Whichever job settles its last finding finishes the run.
    with transaction.atomic():
        job.playbook.lock()
        findings.finish([reflection])


def group_job(job: Job) -> dict[str, Any]:
    _take_up(job)
    grouped = grouper.group_batch(job.playbook)
    if _findings_of(job).exists():
        jobs.enqueue("group", job.playbook)
    return {"grouped": grouped}


def curate_job(job: Job) -> dict[str, Any]:
    if "run" in job.args:  # Queued by version 0.1.0, which curated a run at a time.
        jobs.enqueue("reflect", job.playbook, job.key, job.args)
        return {"deltas": []}
    _take_up(job)
    problem = job.playbook.problems.filter(pk=job.args["problem"]).first()
    if problem and problem.merged_into:
        # Only jobs with the same key take turns. This one could give the survivor a second fix.
        sightings.request_fix(problem.survivor())
        return {"deltas": []}
    return {"deltas": [delta.pk for delta in fixes.fix_problem(problem)] if problem else []}


def embed_job(job: Job) -> dict[str, Any]:
    return {"embedded": similarity.embed_missing(job.playbook)}


def show_setback(job: Job) -> None:
    """A run that is waiting for another try shows the cause too."""
    status = Run.Status.FAILED if job.status == Job.Status.FAILED else Run.Status.QUEUED
    if "run" not in job.args:
        job.playbook.lock()  # As in `_take_up`.
    _runs_of(job).update(status=status, error=job.error)


def _take_up(job: Job) -> QuerySet[Run]:
    runs = _runs_of(job)
    unmarked = runs.exclude(status=Run.Status.REFLECTING, error="")
    if "run" in job.args:
        unmarked.update(status=Run.Status.REFLECTING, error="")
    elif unmarked.exists():  # They were set back.
        with transaction.atomic():
            job.playbook.lock()  # Jobs share runs, and would otherwise lock their rows in different orders.
            unmarked.update(status=Run.Status.REFLECTING, error="")
    return runs


def _runs_of(job: Job) -> QuerySet[Run]:
    """The runs that wait on a job. Not one that was erased, is done with, or has been queued afresh."""
    unfinished = Run.objects.filter(status__in=findings.UNFINISHED)
    if "run" in job.args:
        return unfinished.filter(pk=job.args["run"], version=job.args["version"])
    return unfinished.filter(pk__in=_findings_of(job).values("reflection__run"))


def _findings_of(job: Job) -> QuerySet[Finding]:
    return findings.awaited(job.playbook).filter(problem=job.args.get("problem"))
