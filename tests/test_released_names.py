"""The Python names that the manual of 0.1.0 shows."""

import sys
from types import SimpleNamespace

import agents.jobs.upkeep
from agents import job_kinds, upkeep, worker
from playbooks import jobs, sequential
from playbooks.errors import Refused
from playbooks.insight import statistics


def test_the_released_manuals_job_example_runs(playbook, settings, monkeypatch):
    settings.ANTHROPIC_API_KEY = "set"
    kind = job_kinds.JobKind("agents.reports.report_job", roles=("judge",), lane="learning")
    monkeypatch.setitem(job_kinds.KINDS, "report", kind)
    reports = SimpleNamespace(report_job=lambda job: {"of": job.playbook.slug})
    monkeypatch.setitem(sys.modules, "agents.reports", reports)
    job = worker.see_through(jobs.enqueue("report", playbook))
    assert (job.status, job.result) == ("done", {"of": playbook.slug})


def test_a_setback_is_reported_by_dotted_path(playbook, monkeypatch):
    def refuse(job):
        raise Refused("No figures.")

    told = []
    monkeypatch.setitem(sys.modules, "reports", SimpleNamespace(refuse=refuse, tell=told.append))
    kind = job_kinds.JobKind("reports.refuse", on_setback="reports.tell")
    monkeypatch.setitem(job_kinds.KINDS, "report", kind)
    worker.see_through(jobs.enqueue("report", playbook))
    assert [job.error for job in told] == ["No figures."]


def test_the_steps_and_the_statistics_keep_their_paths():
    assert upkeep.STEPS is agents.jobs.upkeep.STEPS
    assert (sequential.judge, sequential.Trial) == (statistics.estimate_effects, statistics.Draws)
