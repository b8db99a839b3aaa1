"""Recording work for the workers."""

from typing import Any

from django.db import transaction
from django.dispatch import Signal

from playbooks.models import Job, Playbook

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
