"""Claiming and running job rows, in a Celery worker or in any other process.

Whoever runs a job holds an advisory lock on it. So a running job whose lock is free has lost its worker.
"""

import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import OperationalError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import llm
from agents.jobs.kinds import KINDS, LANES, JobKind
from agents.llm import pauses
from agents.locks import not_held, try_lock
from agents.shutdown import stopping
from playbooks.errors import Refused
from playbooks.models import Job, Playbook
from playbooks.outbound import Unreachable
from playbooks.privacy import scrub

log = logging.getLogger(__name__)

MOST_CRASHES = 5
TRIES_AFTER_A_BUG = 3
LONGEST_PAUSE = 600  # Seconds. It also limits how far a server's retry-after is obeyed.

# Lanes divide one process's threads, so they are counted here. A lock for each would cost a query each.
_in_lane: Counter[str] = Counter()
_counting = threading.Lock()


def drain(
    kinds: Collection[str] = (), *, only: Q | None = None, on_claim: Callable[[], None] | None = None
) -> int:
    """Run jobs until none can be claimed now. Returns how many were tried."""
    wanted = Job.objects.filter(only or Q(), kind__in=list(kinds or KINDS))
    recover()
    count = 0
    while not stopping.is_set():
        with _claimed(wanted) as job:
            if job is None:
                break
            if on_claim:
                on_claim()
            _run(job)
        count += 1
    return count


def see_through(job: Job, tick: Callable[[Job], None] | None = None) -> Job:
    """Wait until a job is done or failed, and run it here if no worker has claimed it.

    Raises `llm.Paused` if it could only wait, because its model is missing or paused, or the cap is reached.
    """
    while True:
        drain(only=Q(pk=job.pk))
        job.refresh_from_db()
        if job.status in (Job.Status.DONE, Job.Status.FAILED):
            return job
        if job.status == Job.Status.QUEUED and (reason := why_queued(job.kind, job.playbook)):
            raise llm.Paused(reason)
        if tick:
            tick(job)
        time.sleep(0.5)


def why_queued(kind: str, playbook: Playbook) -> str:
    """What keeps jobs of a kind from starting, other than their turn; empty when nothing does."""
    if kind not in KINDS:
        return f"This version of Filmroom has no jobs of the kind {kind!r}."
    return llm.why_waiting(playbook, *KINDS[kind].roles) if KINDS[kind].roles else ""


def recover() -> None:
    """Queue again the jobs whose worker died."""
    running = Job.objects.filter(status=Job.Status.RUNNING, kind__in=list(KINDS))
    ids = {f"job:{pk}": pk for pk in running.values_list("pk", flat=True)}
    for name in not_held(ids):
        with try_lock(name) as abandoned:
            # It may simply have ended since the list was read.
            current = Job.objects.filter(pk=ids[name], status=Job.Status.RUNNING)
            if abandoned and (lost := current.first()):
                lost.crashes += 1
                lost.attempts -= 1
                if lost.crashes < MOST_CRASHES:
                    _set_back(lost, "Its worker stopped.", pause=0)
                else:
                    _set_back(lost, f"Its worker stopped {lost.crashes} times while running it.", pause=None)


@contextmanager
def _claimed(wanted: QuerySet[Job]) -> Iterator[Job | None]:
    due = wanted.filter(status=Job.Status.QUEUED, run_after__lte=timezone.now())
    groups = list(due.values_list("kind", "playbook_id").distinct())
    # Playbooks are taken in random order, so that one's backlog does not hold up the others.
    groups.sort(key=lambda group: (list(KINDS).index(group[0]), random.random()))
    order = ["pk"]
    # Jobs take turns at trying a paused model, so one whose own request is refused cannot keep it paused.
    if groups and pauses.shown():
        random.shuffle(groups)
        order = ["run_after", "pk"]
    for name, playbook_id in groups:
        kind = KINDS[name]
        with ExitStack() as lane:
            if not lane.enter_context(_place_in(kind.lane)):
                continue
            playbook = Playbook.objects.filter(pk=playbook_id).first()
            if playbook is None or why_queued(name, playbook):
                continue
            if not all(lane.enter_context(try_lock(*lock)) for lock in _lane_locks(name, kind, playbook)):
                continue
            for candidate in due.filter(kind=name, playbook=playbook).order_by(*order)[:20]:
                with ExitStack() as own:
                    is_free = all(own.enter_context(try_lock(lock)) for lock in _job_locks(candidate))
                    if is_free and (job := _start(due.filter(pk=candidate.pk))):
                        yield job
                        return
    yield None


@contextmanager
def _place_in(lane: str) -> Iterator[bool]:
    """Yields False, without waiting, if the lane has all the threads that it may have."""
    with _counting:
        has_room = not lane or _in_lane[lane] < max(1, int(settings.FILMROOM_WORKER_THREADS * LANES[lane]))
        _in_lane[lane] += has_room
    try:
        yield has_room
    finally:
        with _counting:
            _in_lane[lane] -= has_room


def _lane_locks(name: str, kind: JobKind, playbook: Playbook) -> Iterator[tuple[str, int]]:
    if kind.one_per_playbook:
        yield f"kind:{name}:{playbook.pk}", 1
    if kind.lane == "learning":
        models = [llm.model_for(playbook, role) for role in kind.roles]
        if limits := [(m.profile.parallel_calls, m.queue) for m in models if m.profile.parallel_calls]:
            slots, queue = min(limits)
            yield f"lane:{queue}", slots


def _job_locks(job: Job) -> Iterator[str]:
    yield f"job:{job.pk}"
    yield f"key:{job.kind}:{job.playbook_id}:{job.key}"
    # Jobs that were running at two crashes take turns, so the culprit does not drag the others down with it.
    if job.crashes >= 2:
        yield "suspect"


@transaction.atomic
def _start(still_due: QuerySet[Job]) -> Job | None:
    job = still_due.select_for_update(skip_locked=True, no_key=True, of=("self",)).first()
    if job:
        job.status, job.attempts = Job.Status.RUNNING, job.attempts + 1
        job.save(update_fields=["status", "attempts"])
    return job


def _run(job: Job) -> None:
    try:
        result = KINDS[job.kind].handler(job)
    except llm.Paused as reason:
        job.attempts -= 1
        _set_back(job, str(reason), pause=min(max(reason.seconds, 5), 30))
    except (llm.TemporaryFailure, OperationalError, Unreachable) as error:
        _retry(job, str(error), settings.FILMROOM_JOB_TRIES, getattr(error, "retry_after", None) or 0)
    except (llm.PermanentFailure, Refused) as error:
        _set_back(job, str(error), pause=None)
    except Exception as error:
        log.exception("%s raised an unexpected error", job)
        _retry(job, f"{type(error).__name__}: {error}", TRIES_AFTER_A_BUG)
    else:
        running = Job.objects.filter(pk=job.pk, status=Job.Status.RUNNING)
        running.update(status=Job.Status.DONE, result=result or {}, error="", finished_at=timezone.now())
        same = Job.objects.filter(playbook=job.playbook_id, kind=job.kind, key=job.key)
        same.filter(status=Job.Status.FAILED).delete()  # The work that they left undone is done now.


def _retry(job: Job, cause: str, tries: int, at_least: float = 0) -> None:
    if job.attempts >= tries:
        _set_back(job, f"Gave up after {job.attempts} tries. {cause}", pause=None)
    else:
        backoff = min(2**job.attempts, LONGEST_PAUSE) * random.uniform(0.5, 1)
        _set_back(job, cause, pause=min(max(backoff, at_least), LONGEST_PAUSE))


def _set_back(job: Job, cause: str, pause: float | None) -> None:
    """Queue a job again after a pause or, with None, fail it."""
    job.error = scrub(Playbook(), cause)[:2000]
    if pause is None:
        job.status, job.finished_at = Job.Status.FAILED, timezone.now()
    else:
        job.status, job.run_after = Job.Status.QUEUED, timezone.now() + timedelta(seconds=pause)
    log.warning("%s %s: %s", job, "failed" if pause is None else "will be tried again", job.error)
    fields = ("status", "error", "attempts", "crashes", "run_after", "finished_at")
    # A worker that lost its connection lost its lock too, and the job may have been taken over since.
    still_ours = Job.objects.filter(pk=job.pk, status=Job.Status.RUNNING, crashes__lte=job.crashes)
    with transaction.atomic():
        is_set_back = still_ours.update(**{name: getattr(job, name) for name in fields})
        if is_set_back and (report := KINDS[job.kind].on_setback):
            report(job)
