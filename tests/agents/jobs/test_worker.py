import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from agents import llm, tasks
from agents.jobs import worker
from agents.jobs.kinds import KINDS, JobKind
from agents.models import ModelPause
from playbooks import catalog, jobs
from playbooks.models import Job, Playbook
from tests.fixtures.playbooks import ADMIN, fresh

with_commits = pytest.mark.django_db(transaction=True)


@pytest.fixture
def kind(monkeypatch):
    """Registers a kind of job whose handler is the given function."""

    def register(name, handler, **options):
        monkeypatch.setitem(KINDS, name, JobKind(handler, **options))

    return register


def raising(error):
    def handle(job):
        raise error

    return handle


@contextmanager
def workers(count):
    def work():
        try:
            return worker.drain()
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as pool:
        futures = [pool.submit(work) for _ in range(count)]
        yield
    for future in futures:
        future.result()


@with_commits
def test_each_job_runs_once_among_several_workers(playbook, kind):
    seen = []
    kind("note", lambda job: seen.append(job.key))
    for number in range(30):
        jobs.enqueue("note", playbook, str(number))
    with workers(4):
        pass
    assert sorted(map(int, seen)) == list(range(30))
    assert Job.objects.filter(status="done").count() == 30


@with_commits
def test_a_backlog_of_slow_jobs_leaves_threads_for_the_rest(playbook, kind, settings):
    settings.FILMROOM_WORKER_THREADS = 4
    started, release = threading.Semaphore(0), threading.Event()
    kind("slow", lambda job: started.release() or (release.wait(30) and None), lane="learning")
    kind("quick", lambda job: {"answer": 42})
    for number in range(5):
        jobs.enqueue("slow", playbook, str(number))
    with workers(3):
        try:
            assert started.acquire(timeout=30)
            assert started.acquire(timeout=30)
            quick = jobs.enqueue("quick", playbook)
            assert worker.see_through(quick).result == {"answer": 42}
            assert worker.drain() == 0
            # That drain also looked for abandoned jobs, and left these alone.
            assert Job.objects.filter(kind="slow", status="running", crashes=0).count() == 2
        finally:
            release.set()
    assert not Job.objects.exclude(status="done").exists()


@with_commits
@pytest.mark.slow
def test_a_job_is_taken_over_when_its_worker_is_killed(playbook, kind):
    job = jobs.enqueue("note", playbook)
    code = f"""
import django, time
from django.conf import settings
settings.DATABASES["default"]["NAME"] = {connection.settings_dict["NAME"]!r}
django.setup()
from agents.jobs import kinds, worker
kinds.KINDS["note"] = kinds.JobKind(lambda job: print("started", flush=True) or time.sleep(60))
worker.drain()
"""
    kind("note", lambda job: None)
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as doomed:
        try:
            assert doomed.stdout.readline() == b"started\n"
            assert worker.drain() == 0
        finally:
            doomed.kill()
    assert (worker.see_through(job).status, job.crashes) == ("done", 1)


@with_commits
def test_a_worker_that_lost_its_connection_leaves_a_job_that_was_taken_over(playbook, kind, settings):
    settings.FILMROOM_JOB_TRIES = 1

    def handle(job):
        if job.crashes:
            return {"by": "the second worker"}
        session = connection.connection.info.backend_pid

        def take_over():
            with closing(connection), connection.cursor() as cursor:
                cursor.execute("SELECT pg_terminate_backend(%s, 30000)", [session])
                worker.drain()

        with ThreadPoolExecutor(1) as pool:
            pool.submit(take_over).result()
        with transaction.atomic():  # It fails, and Django then connects afresh, without the job's lock.
            playbook.lock()
        return {"by": "the first worker"}

    kind("note", handle)
    job = jobs.enqueue("note", playbook)
    worker.drain()
    assert (fresh(job).status, job.result, job.crashes) == ("done", {"by": "the second worker"}, 1)


def test_a_job_that_0_1_0_left_running_with_its_end_noted_is_run_again(playbook, kind):
    kind("note", lambda job: None)
    job = Job.objects.create(
        playbook=playbook, kind="note", status="running", attempts=1, finished_at=timezone.now()
    )
    assert worker.see_through(job).status == "done"


def test_a_job_that_keeps_killing_its_worker_fails(playbook, kind):
    kind("poison", raising(SystemExit()))
    job = jobs.enqueue("poison", playbook)
    for _ in range(worker.MOST_CRASHES):
        with pytest.raises(SystemExit):
            worker.drain()
    assert worker.drain() == 0
    assert (fresh(job).status, job.error) == ("failed", "Its worker stopped 5 times while running it.")


@pytest.mark.parametrize(("retry_after", "least", "most"), [(None, 1, 2), (90, 90, 90), (86_400, 600, 600)])
def test_a_temporary_failure_pauses_the_job_within_reason(playbook, kind, retry_after, least, most):
    kind("note", raising(llm.TemporaryFailure("Busy.", retry_after)))
    job = jobs.enqueue("note", playbook)
    before = timezone.now()
    worker.drain()
    assert (fresh(job).status, job.error) == ("queued", "Busy.")
    assert before + timedelta(seconds=least) <= job.run_after <= timezone.now() + timedelta(seconds=most)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (llm.TemporaryFailure("Busy."), "Gave up after 12 tries. Busy."),
        (llm.PermanentFailure("Bad key."), "Bad key."),
        (KeyError("oops"), "Gave up after 3 tries. KeyError: 'oops'"),
    ],
)
def test_every_failure_ends_with_its_cause(playbook, kind, run_jobs, error, cause):
    kind("note", raising(error))
    job = jobs.enqueue("note", playbook)
    run_jobs()
    assert (fresh(job).status, job.error) == ("failed", cause)


def test_jobs_that_need_a_model_wait_and_hold_up_nothing(playbook, kind, settings):
    kind("think", lambda job: None, roles=("judge",))
    kind("note", lambda job: None)
    thinking, noting = jobs.enqueue("think", playbook), jobs.enqueue("note", playbook)
    worker.drain()
    assert (fresh(thinking).status, thinking.attempts, fresh(noting).status) == ("queued", 0, "done")
    with pytest.raises(llm.Paused, match="ANTHROPIC_API_KEY"):
        worker.see_through(thinking)
    settings.ANTHROPIC_API_KEY = "set"
    assert worker.see_through(thinking).status == "done"


@pytest.mark.parametrize(("left", "wait"), [(0, 5), (12, 12), (3600, 30)])
def test_a_job_that_meets_a_pause_keeps_its_tries_and_looks_again_soon(playbook, kind, left, wait):
    kind("think", raising(llm.Paused("No credit.", left)))
    job, before = jobs.enqueue("think", playbook), timezone.now()
    worker.drain()
    assert (fresh(job).status, job.attempts, job.error) == ("queued", 0, "No credit.")
    assert before <= job.run_after - timedelta(seconds=wait) <= timezone.now()


@pytest.mark.parametrize(("is_paused", "order"), [(False, ["old", "new"]), (True, ["new", "old"])])
def test_during_a_pause_the_job_that_was_just_tried_goes_last(playbook, kind, is_paused, order):
    seen = []
    kind("think", lambda job: seen.append(job.key))
    old, _ = (jobs.enqueue("think", playbook, key) for key in ("old", "new"))
    Job.objects.filter(pk=old.pk).update(run_after=timezone.now())
    if is_paused:
        ModelPause.objects.create(model="m", cause="Down.", until=timezone.now())
    worker.drain()
    assert seen == order


def test_during_a_pause_a_later_kind_of_job_gets_its_turn(playbook, kind):
    seen = []
    for name in ("early", "late"):
        kind(name, lambda job: seen.append(job.kind))
    ModelPause.objects.create(model="m", cause="Down.", until=timezone.now() + timedelta(hours=1))
    for number in range(30):  # The turns are drawn by lot. Always losing them is a one-in-a-billion chance.
        jobs.enqueue("early", playbook, str(number))
    jobs.enqueue("late", playbook)
    worker.drain()
    assert seen.index("late") < 30


@with_commits
@pytest.mark.parametrize(("dialect", "claimed"), [("hosted", 1), ("local", 0)])
def test_a_busy_model_holds_up_another_only_if_they_share_a_server(
    playbook, kind, settings, dialect, claimed
):
    settings.OPENAI_API_KEY, settings.FILMROOM_WORKER_THREADS = "set", 8
    models = {"judge": "openai:one", "screen": "openai:other"}
    limited = {"dialect": dialect, "parallel_calls": 1}
    settings.FILMROOM_MODEL_PROPERTIES = dict.fromkeys(models.values(), limited)
    catalog.configure(playbook, ADMIN, models=models)
    started, release = threading.Event(), threading.Event()
    kind("slow", lambda job: started.set() or (release.wait(30) and None), roles=("judge",), lane="learning")
    kind("same", lambda job: None, roles=("judge",), lane="learning")
    kind("other", lambda job: None, roles=("screen",), lane="learning")
    for name in ("slow", "same", "other"):
        jobs.enqueue(name, playbook)
    with workers(1):
        try:
            assert started.wait(30)
            assert (worker.drain(["same"]), worker.drain(["other"])) == (0, claimed)
        finally:
            release.set()


def test_the_sweep_takes_up_a_lost_job_even_if_its_scheduling_fails(playbook, kind, monkeypatch):
    monkeypatch.setattr(tasks, "close_old_connections", lambda: None)  # It would end the test's transaction.
    monkeypatch.setattr(tasks, "wake", lambda: None)
    monkeypatch.setattr(tasks.news, "schedule", lambda: 1 / 0)
    kind("note", lambda job: None)
    job = Job.objects.create(playbook=playbook, kind="note", status="running", attempts=1)
    with pytest.raises(ZeroDivisionError):
        tasks.sweep()
    assert (fresh(job).status, job.crashes) == ("done", 1)


def test_the_schedule_queues_upkeep_once_for_each_live_playbook_and_prunes(playbook, monkeypatch):
    monkeypatch.setattr(tasks, "close_old_connections", lambda: None)  # It would end the test's transaction.
    Playbook.objects.create(slug="private-copy", parent=playbook)
    last_week = timezone.now() - timedelta(days=7)
    for status in ("done", "failed", "running"):
        Job.objects.create(playbook=playbook, kind=status, status=status, finished_at=last_week)
    tasks.schedule_upkeep()
    tasks.schedule_upkeep()
    assert sorted(Job.objects.values_list("kind", "playbook")) == [
        (name, playbook.pk) for name in ("failed", "running", "upkeep")
    ]


@with_commits
def test_queueing_does_not_wait_for_the_broker(playbook, monkeypatch):
    publishing, release = threading.Event(), threading.Event()
    monkeypatch.setattr(tasks.work, "apply_async", lambda **_: publishing.set() or release.wait(30))
    try:
        started = time.monotonic()
        jobs.enqueue("note", playbook)
        assert time.monotonic() - started < 30
        assert publishing.wait(30)
    finally:
        release.set()
