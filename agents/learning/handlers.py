"""The jobs that take a run from `queued` to `reflected`."""

from typing import Any

from django.db.models import QuerySet

from agents.learning.curator import curate
from agents.learning.reflector import reflect
from playbooks import jobs
from playbooks.models import Job, Reflection, Run
from playbooks.review import similarity


def reflect_job(job: Job) -> None:
    run = _take_up(job)
    # A worker may have died between storing the reflection and asking for the Curator.
    if run and (Reflection.objects.filter(run=run, version=run.version).exists() or reflect(run)):
        jobs.enqueue("curate", job.playbook, job.key, job.args)


def curate_job(job: Job) -> dict[str, Any]:
    run = _take_up(job)
    return {"deltas": [delta.pk for delta in curate(run.reflection)] if run else []}


def embed_job(job: Job) -> dict[str, Any]:
    return {"embedded": similarity.embed_missing(job.playbook)}


def show_setback(job: Job) -> None:
    """A run that is waiting for another try shows the cause too."""
    status = Run.Status.FAILED if job.status == Job.Status.FAILED else Run.Status.QUEUED
    _unfinished_run(job).update(status=status, error=job.error)


def _take_up(job: Job) -> Run | None:
    run = _unfinished_run(job)
    run.update(status=Run.Status.REFLECTING, error="")
    return run.first()


def _unfinished_run(job: Job) -> QuerySet[Run]:
    """Empty if the run was erased, is done with, or has been queued afresh since this job was."""
    unfinished = [Run.Status.QUEUED, Run.Status.REFLECTING]
    return Run.objects.filter(pk=job.args["run"], version=job.args["version"], status__in=unfinished)
