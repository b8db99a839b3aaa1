import pytest

from agents.replays import lifecycle, reports
from tests.fixtures.playbooks import REVIEWER, fresh
from tests.fixtures.replays import JOBS, script_replays


@pytest.fixture
def problem(playbook):
    return playbook.problems.create(title="It refunds without looking", description="No lookup comes first.")


@pytest.fixture
def replay(playbook, model, run_jobs):
    """Replays some deltas to the end, and returns the report."""
    script_replays(model)

    def run(*deltas, **terms):
        started = lifecycle.replay_deltas(fresh(playbook), [delta.pk for delta in deltas], REVIEWER, **terms)
        run_jobs(*JOBS)
        return reports.report_of(fresh(started))

    return run
