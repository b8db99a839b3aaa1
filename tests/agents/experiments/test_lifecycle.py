from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from agents.experiments import lifecycle, results, trials
from agents.experiments.tasks import task_sets
from filmroom.cli import main
from filmroom.runtime import database
from playbooks.errors import Conflict, Invalid
from tests.fixtures.experiments import add_tasks, begin, conduct, play_desk, tickets
from tests.fixtures.playbooks import ADMIN, fresh, propose


@pytest.mark.parametrize("role", ["generator", "curator"])
def test_resuming_asks_again_where_every_reply_was_unusable(playbook, desk, model, run_jobs, role):
    model.always(role, "nonsense")
    experiment = conduct(playbook, desk, limit=1)
    assert experiment.status == "failed"
    play_desk(model)
    lifecycle.resume(experiment, ADMIN)
    run_jobs("experiment")
    summary = results.summarise(fresh(experiment))
    assert (summary["status"], summary["result"]["accuracy"]) == ("done", 1)


def test_a_warm_up_that_learned_from_the_test_tasks_is_refused(playbook, desk):
    offline = conduct(playbook, desk, limit=1)
    other = add_tasks(tickets("Asking"), "test", name="other")
    with pytest.raises(Invalid, match="has seen 1 task"):
        begin(playbook, other, "online", warm_from=offline.pk)
    warmed = begin(playbook, desk, "online", warm_from=offline.pk, labels=False)
    assert results.feedback_kind(warmed) == "no labels, after a warm-up"


def test_a_task_set_is_kept_while_a_trial_has_answers_to_it(playbook, desk, run_jobs):
    trial = trials.start_trial(playbook, [propose(playbook, "Answer K4.").pk], ADMIN)
    trial.options["batch_size"] = 1  # Other threads cannot see a test's open transaction.
    trial.save()
    run_jobs("trial")
    with pytest.raises(Conflict, match="1 experiment"):
        task_sets.delete_task_set(desk, ADMIN)
    lifecycle.delete(fresh(trial), ADMIN)
    task_sets.delete_task_set(desk, ADMIN)
    assert not task_sets.usable_by(playbook).exists()


def test_a_cap_given_to_an_unfinished_experiment_is_not_passed_over(playbook, desk, model, monkeypatch):
    monkeypatch.setattr(database, "migrated", nullcontext)
    pk = begin(playbook, desk).pk
    result = CliRunner().invoke(main, f"experiment {playbook.slug} --resume {pk} --max-calls 1".split())
    assert result.exit_code == 1 and "caps cannot change" in result.output
    assert not model.requests
