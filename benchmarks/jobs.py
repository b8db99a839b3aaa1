"""Running a benchmark's jobs on threads of its own process, as a worker would."""

import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import connection

from agents.jobs import worker
from playbooks.models import Job


def run_until_done(kinds: Collection[str], threads: int) -> None:
    settings.FILMROOM_WORKER_THREADS = threads
    unfinished = Job.objects.filter(kind__in=kinds, status__in=[Job.Status.QUEUED, Job.Status.RUNNING])
    with ThreadPoolExecutor(threads) as pool:

        def work() -> None:
            try:
                worker.drain(kinds, on_claim=lambda: pool.submit(work))
            finally:
                connection.close()

        while unfinished.exists():
            pool.submit(work)
            time.sleep(3)
