"""The Celery worker, with its schedule."""

import logging

from filmroom.runtime.serve.memory import shrink_when_idle


def run() -> None:
    from celery.beat import EmbeddedService, Scheduler
    from django.conf import settings

    from filmroom.celery import app
    from playbooks.serving import snapshots
    from playbooks.text import embeddings

    logging.captureWarnings(True)  # Or they would be stray lines among the JSON.
    # Nobody waits on a job, so it can load these again. A web process keeps them.
    shrink_when_idle(embeddings.unload, snapshots.forget)
    worker = app.Worker(
        concurrency=settings.FILMROOM_WORKER_THREADS,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    # Every worker keeps the schedule, in a thread and in memory. Scheduled tasks are safe to run twice,
    # so there is no single scheduler to deploy or to lose, and no schedule file to corrupt.
    EmbeddedService(app, thread=True, scheduler_cls=Scheduler).start()
    worker.start()
    raise SystemExit(worker.exitcode)
