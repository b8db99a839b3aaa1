"""Recording work for the workers."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from playbooks.models import Job, Playbook

ENDED = (Job.Status.DONE, Job.Status.FAILED)
KEPT_DAYS = {Job.Status.DONE: 2, Job.Status.FAILED: 30}

job_queued = Signal()


def enqueue(
    kind: str, playbook: Playbook, key: str = "", args: dict[str, Any] | None = None, *, delay: float = 0
) -> Job:
    """Record a job, unless the same one is still waiting, and wake a worker after commit."""
    fields = {"playbook": playbook, "kind": kind, "key": key, "args": args or {}}
    with transaction.atomic():
        # Held until the caller commits, so the waiting job cannot start without seeing the caller's work.
        waiting = Job.objects.select_for_update(skip_locked=True).filter(status=Job.Status.QUEUED, **fields)
        job = waiting.first() or Job.objects.create(**fields, run_after=timezone.now() + timedelta(0, delay))
    if not delay:  # The workers' sweep finds a delayed job.
        transaction.on_commit(lambda: job_queued.send(Job, job=job), robust=True)
    return job


def enqueue_new(kind: str, playbook: Playbook, args_by_key: dict[str, dict[str, Any]]) -> None:
    """Record many jobs, none of which can be waiting already."""
    made = Job.objects.bulk_create(
        Job(playbook=playbook, kind=kind, key=key, args=args, run_after=timezone.now())
        for key, args in args_by_key.items()
    )
    if made:  # A worker that is woken wakes more.
        transaction.on_commit(lambda: job_queued.send(Job, job=made[0]), robust=True)


def delayed(playbook: Playbook) -> QuerySet[Job]:
    """Jobs that wait for a conversation to go quiet. One that pauses after a setback has its cause set."""
    waiting = playbook.jobs.filter(status=Job.Status.QUEUED, error="")
    return waiting.filter(run_after__gt=timezone.now())


def withdraw(kind: str, playbook: Playbook, *keys: str) -> None:
    """Delete the jobs that are still waiting. One that a worker is just starting is left to it."""
    with transaction.atomic():
        waiting = playbook.jobs.filter(kind=kind, key__in=keys, status=Job.Status.QUEUED)
        Job.objects.filter(pk__in=[job.pk for job in waiting.select_for_update(skip_locked=True)]).delete()


def refine_soon(playbook: Playbook) -> None:
    """Have the inbox folded, grouped and marked afresh. An experiment refines its private copy itself."""
    if playbook.parent_id is None and playbook.deltas.pending().exists():
        enqueue("refine", playbook)


def prune() -> None:
    """Delete jobs that ended a while ago. A run keeps its own status and cause."""
    for status, days in KEPT_DAYS.items():
        Job.objects.filter(status=status, finished_at__lt=timezone.now() - timedelta(days=days)).delete()
