"""Recording work for the workers, and its end."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.dispatch import Signal
from django.utils import timezone

from playbooks.models import Job, Playbook

ENDED = (Job.Status.DONE, Job.Status.FAILED)
KEPT_DAYS = {Job.Status.DONE: 2, Job.Status.FAILED: 30}

job_queued = Signal()


def enqueue(
    kind: str,
    playbook: Playbook,
    key: str = "",
    args: dict[str, Any] | None = None,
    parent: Job | None = None,
) -> Job:
    """Record a job, unless the same one is still waiting, and wake a worker after commit."""
    fields = {"playbook": playbook, "kind": kind, "key": key, "args": args or {}, "parent": parent}
    with transaction.atomic():
        # Held until the caller commits, so the waiting job cannot start without seeing the caller's work.
        waiting = Job.objects.select_for_update(skip_locked=True).filter(status=Job.Status.QUEUED, **fields)
        job = waiting.first() or Job.objects.create(**fields)
    transaction.on_commit(lambda: job_queued.send(Job, job=job), robust=True)
    return job


def refine_soon(playbook: Playbook) -> None:
    """Have the inbox folded, grouped and marked afresh. An experiment refines its private copy itself."""
    if playbook.parent_id is None and playbook.deltas.pending().exists():
        enqueue("refine", playbook)


def finish(job: Job, result: dict[str, Any]) -> None:
    """Its own work is over. It stays `running`, with `finished_at` set, for as long as its children do."""
    Job.objects.filter(pk=job.pk).update(result=result, error="", finished_at=timezone.now())
    settle(job.pk)


def settle(job_id: int | None) -> None:
    """End a job that was only waiting for its children, if they have ended, and likewise its ancestors."""
    while job_id is not None:
        waiting = Job.objects.filter(pk=job_id, status=Job.Status.RUNNING, finished_at__isnull=False)
        job = waiting.first()
        if job is None or job.children.exclude(status__in=ENDED).exists():
            return
        failed = job.children.filter(status=Job.Status.FAILED).order_by("pk").first()
        waiting.update(
            status=Job.Status.FAILED if failed else Job.Status.DONE,
            error=f"Its {failed.kind} job failed. {failed.error}" if failed else "",
            finished_at=timezone.now(),
        )
        job_id = job.parent_id


def prune() -> None:
    """Delete jobs that ended a while ago. A run keeps its own status and cause."""
    for status, days in KEPT_DAYS.items():
        old = Job.objects.filter(status=status, finished_at__lt=timezone.now() - timedelta(days=days))
        old.filter(Q(parent=None) | Q(parent__status__in=ENDED)).delete()
