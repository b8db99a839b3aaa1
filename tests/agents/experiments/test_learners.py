"""The arm that learns by problems."""

import re

import pytest

from agents.experiments import lifecycle, promotion, results
from tests.fixtures.experiments import TOPIC, add_tasks, conduct, curate, reflect, tickets
from tests.fixtures.model import Status
from tests.fixtures.playbooks import ADMIN, fresh
from tests.fixtures.replies import by_mistake, fault


def reflect_with_fault(request):
    if re.search(r'"expected answer">\ngeneral', request.user):
        return {**reflect(request), "lessons": []}
    found = reflect(request)
    found["lessons"][0]["fault"] = 1
    return {**found, "faults": [fault(f"It guessed about a {TOPIC.findall(request.user)[-1]}.")]}


@pytest.fixture
def tasks(desk, model):
    """Two training tasks are about a parcel, and one, which the agent gets right, about a secret."""
    model.always("reflector", reflect_with_fault)
    model.always("grouper", by_mistake)
    add_tasks([("Asking about my secret", "general")], "train")
    return add_tasks(tickets("Cross")[:1], "train")


def by_problems(experiment):
    return next(arm for arm in results.summarise(experiment)["arms"] if arm["kind"] == "problems")


@pytest.mark.parametrize("rounds", [0, 1])
@pytest.mark.slow
def test_only_a_fault_that_two_tasks_show_gets_a_fix(playbook, tasks, model, rounds):
    if rounds:  # Retries that fail too must not make one task count twice.
        model.always("generator", {"explanation": "I looked.", "cited": [], "answer": "general"})
    experiment = conduct(playbook, tasks, arms=["problems"], rounds=rounds)
    copy = experiment.arms.get(kind="problems").copy
    assert [entry.current.content for entry in copy.entries.live()] == [
        "When it is about a parcel: answer K4"
    ]
    assert sorted(copy.problems.values_list("run_count", flat=True)) == [1, 1, 2]
    assert by_problems(experiment)["accuracy"] == pytest.approx(0 if rounds else 1 / 3)
    assert not copy.jobs.filter(kind__in=["group", "curate"]).exists()
    assert not playbook.problems.exists()


@pytest.mark.slow
def test_the_curator_sees_training_successes_and_no_test_task(playbook, tasks, model):
    conduct(playbook, tasks, arms=["problems"], epochs=2)
    shown = [asked.user for asked in model.asked("curator") if "has been seen in" in asked.user]
    assert any("about my secret" in text for text in shown)
    assert not any("Worried" in text for text in shown)


@pytest.mark.parametrize("role", ["grouper", "curator"])
@pytest.mark.slow
def test_it_resumes_without_asking_anything_twice(playbook, tasks, model, run_jobs, role):
    failures = [Status(400)]
    play = {"grouper": by_mistake, "curator": curate}[role]
    model.always(role, lambda asked: failures.pop() if failures and model.asked("grouper") else play(asked))
    stopped = conduct(playbook, tasks, arms=["problems"], reuse=False)
    assert stopped.status == "failed"
    lifecycle.resume(stopped, ADMIN)
    run_jobs("experiment")
    calls = len(model.requests)
    whole = conduct(playbook, tasks, arms=["problems"], reuse=False)
    assert len(model.asked("check")) == 1  # It showed that the model rejects only that request.
    assert calls == len(model.requests) - calls + 2
    assert by_problems(fresh(stopped))["accuracy"] == by_problems(whole)["accuracy"] == pytest.approx(1 / 3)


@pytest.mark.slow
def test_an_unusable_grouping_is_noted_on_its_task_and_the_rest_goes_on(playbook, tasks, model):
    model.script("grouper", *["Certainly!"] * 3)
    experiment = conduct(playbook, tasks, arms=["problems"])
    noted = experiment.arms.get(kind="problems").attempts.exclude(learning_error="")
    assert (experiment.status, noted.count()) == ("done", 1)


@pytest.mark.parametrize(("min_support", "fixes"), [(1, 3), (2, 1)])
@pytest.mark.slow
def test_the_main_arm_can_learn_by_problems(playbook, tasks, min_support, fixes):
    experiment = conduct(playbook, tasks, by_problems=True, min_support=min_support)
    assert len(promotion.learned(experiment)) == fixes
    assert experiment.arms.get(kind="result").copy.problems.count() == 3
