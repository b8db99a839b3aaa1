"""Running a benchmark's jobs on threads of its own process, as a worker would."""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection

from agents.jobs import worker
from agents.shutdown import stopping
from playbooks.models import Job

SWEEP_SECONDS = 5


@contextmanager
def working(threads: int, kinds: Collection[str] = ()) -> Iterator[None]:
    """As in a worker, each claim wakes one more thread. Jobs that are running at the end are finished."""
    settings.FILMROOM_WORKER_THREADS = threads
    wanted = threading.Semaphore(1)

    def work() -> None:
        try:
            while wanted.acquire() and not stopping.is_set():
                worker.drain(kinds, on_claim=wanted.release)
        finally:
            connection.close()

    def sweep() -> None:
        while not stopping.wait(SWEEP_SECONDS):
            wanted.release()

    pool = [threading.Thread(target=target) for target in [sweep, *[work] * threads]]
    for thread in pool:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        wanted.release(threads)
        for thread in pool:
            thread.join()
        stopping.clear()


def run_until_done(kinds: Collection[str], threads: int) -> None:
    unfinished = Job.objects.filter(kind__in=kinds, status__in=[Job.Status.QUEUED, Job.Status.RUNNING])
    with working(threads, kinds):
        while unfinished.exists():
            time.sleep(1)
