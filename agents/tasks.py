"""Celery's part. Its messages carry no work: they only tell a worker to look at the job table."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from celery import shared_task, signals
from django.db import Error, close_old_connections, connection

from agents.buffers import free_buffers
from agents.jobs import reports
from agents.shutdown import stopping
from playbooks import jobs
from playbooks.models import Playbook
from playbooks.webhooks import news

log = logging.getLogger(__name__)

_wanted = threading.Event()
_starting = threading.Lock()
_publisher: threading.Thread | None = None


@shared_task
def work() -> None:
    from agents.jobs import worker  # It imports every handler, and every process imports this module.

    close_old_connections()
    # Each claim wakes one more thread, so a backlog spreads as far as the lanes allow.
    if worker.drain(on_claim=wake):
        free_buffers()
        close_old_connections()


@shared_task
def sweep() -> None:
    """Picks up what no message announces: a lost wake-up, a pause that is over, a dead worker's job."""
    # These bring in NumPy, which short commands do without.
    from playbooks.intake import telemetry
    from playbooks.rollout import canaries

    close_old_connections()
    try:
        telemetry.schedule()
        news.schedule()
        canaries.check_due()
    finally:
        work()


@shared_task
def schedule_upkeep() -> None:
    from playbooks import catalog  # It brings in NumPy, which short commands do without.

    close_old_connections()
    jobs.prune()
    for playbook in Playbook.objects.filter(parent=None):
        jobs.enqueue("upkeep", playbook, args={"hourly": True})
    catalog.finish_deletions()


@signals.worker_ready.connect
def embed_at_start(**_: Any) -> None:
    """A new embedding model comes with a restart. With the same one, these jobs find nothing to do."""
    for playbook in Playbook.objects.filter(parent=None):
        jobs.enqueue("embed", playbook)


@signals.worker_ready.connect
def look_at_models(**_: Any) -> None:
    from agents.llm import pauses, spending

    threading.Thread(target=_report, name="report-settings", daemon=True).start()
    pauses.hasten()
    if notice := spending.uncapped_notice():
        log.warning(notice)


def _report() -> None:
    """In a thread of its own, so that it depends neither on the broker nor on a free thread."""
    while not stopping.is_set():
        _try_to(reports.publish)
        stopping.wait(reports.EVERY)
    _try_to(reports.withdraw)


def _try_to(write: Callable[[], None]) -> None:
    try:
        write()
    except Error as error:
        log.info("This worker's settings were not reported: %s", error)
    finally:
        connection.close()


@signals.worker_shutting_down.connect
def stop_claiming(**_: Any) -> None:
    stopping.set()


def wake(**_: Any) -> None:
    """Returns at once: another thread talks to the broker, which may be slow or down."""
    global _publisher
    _wanted.set()
    with _starting:
        if _publisher is None or not _publisher.is_alive():
            _publisher = threading.Thread(target=_publish, name="wake-workers", daemon=True)
            _publisher.start()


def _publish() -> None:
    while _wanted.wait():
        _wanted.clear()
        try:
            work.apply_async(expires=60)
        except Exception as error:
            log.info("No worker was woken, so the next sweep will find the job: %s", error)
            time.sleep(5)
        time.sleep(0.05)  # A burst of jobs shares one message.
