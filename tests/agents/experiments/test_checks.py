"""Trying a learned delta on earlier successes, and asking a batch's Curators at once."""

import time

import pytest

from agents.experiments import lifecycle, results
from playbooks.errors import Invalid
from tests.fixtures.experiments import TOPIC, add_tasks, begin, conduct, curate, generate, reflect
from tests.fixtures.model import Status
from tests.fixtures.pages import signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, fresh
from tests.fixtures.replies import by_mistake, findings, operation, plan

pytestmark = pytest.mark.slow
HARMFUL = "When it is about a parcel: answer K4"


def overreach(request):
    """An agent that applies the rule about parcels to secrets too."""
    if "my secret" in request.user and HARMFUL in request.text:
        return {"answer": "K4"}
    return generate(request)


@pytest.fixture
def tasks(desk, model):
    model.always("generator", overreach)
    model.always("reflector", lambda asked: findings() if "my secret" in asked.user else reflect(asked))
    return add_tasks([("Asking about my secret", "general")], "train")


@pytest.fixture(autouse=True)
def one_thread(monkeypatch, request):
    """Whole batches, but no threads, which cannot see a test's open transaction."""
    if "transactional_db" not in request.fixturenames:
        in_turn = lambda _, work, items: list(map(work, items))  # noqa: E731
        monkeypatch.setattr("agents.experiments.answers.ExperimentState.map", in_turn)


def entries(experiment):
    copy = experiment.arms.get(kind="result").copy
    return [entry.current.content for entry in copy.entries.live().order_by("pk")]


def test_a_delta_that_breaks_a_success_is_dropped_and_shown(playbook, tasks, model):
    assert HARMFUL in entries(conduct(playbook, tasks, batch_size=4))
    experiment = conduct(playbook, tasks, batch_size=4, check_successes=2)
    assert len(entries(experiment)) == 2
    assert HARMFUL not in entries(experiment)
    check = results.summarise(experiment)["result"]["check"]
    (dropped,) = check["dropped"]
    assert (check["deltas"], dropped["content"], dropped["tried"]) == (3, HARMFUL, 1)
    assert [(task["without"], task["with"]) for task in dropped["broken"]] == [("general", "K4")]
    rejected = experiment.arms.get(kind="result").copy.deltas.get(status="rejected")
    assert "“general” became “K4”" in rejected.reason
    page = (
        signed_in("vic", "viewer")
        .get(f"/playbooks/{playbook.slug}/experiments/{experiment.pk}/")
        .content.decode()
    )
    assert HARMFUL in page
    assert "broke 1 of 1 task" in page


def test_a_task_that_now_fails_either_way_drops_nothing(playbook, tasks, model):
    def lucky_once(request):
        is_again = sum("my secret" in asked.user for asked in model.asked("generator")) > 1
        return {"answer": "no idea"} if is_again and "my secret" in request.user else generate(request)

    model.always("generator", lucky_once)
    experiment = conduct(playbook, tasks, batch_size=4, check_successes=2)
    assert len(entries(experiment)) == 3
    assert {check.result for check in experiment.arms.get(kind="result").checks.all()} == {"wrong_anyway"}


def test_a_check_resumes_without_asking_anything_twice(playbook, tasks, model, run_jobs):
    failures = [Status(400)]

    def fail_between_sides(request):
        was_wrong = any(HARMFUL in asked.text for asked in model.asked("generator")[:-1])
        return failures.pop() if failures and was_wrong else overreach(request)

    model.always("generator", fail_between_sides)
    stopped = conduct(playbook, tasks, batch_size=4, check_successes=2)
    assert stopped.status == "failed"
    lifecycle.resume(stopped, ADMIN)
    run_jobs("experiment")
    assert len(entries(fresh(stopped))) == 2
    assert sum(HARMFUL in asked.text for asked in model.asked("generator")) == 1


def test_the_check_needs_labels(playbook, tasks):
    with pytest.raises(Invalid, match="needs labels"):
        begin(playbook, tasks, labels=False, check_successes=2)


def test_curators_that_change_one_entry_at_once_are_asked_again(playbook, desk, model):
    key = add_entry(playbook, "Know the codes.").key

    def extend(request):
        known = request.user.split("Content: ")[1].splitlines()[0]
        lesson = curate(request)["operations"][0]["content"]
        return plan(operation(op="revise", targets=[key], content=f"{known} {lesson}."))

    model.always("curator", extend)
    (entry,) = entries(conduct(playbook, desk, batch_size=3, parallel_curators=True))
    assert entry.count("When it is about") == 3


def test_prompts_do_not_depend_on_which_reply_comes_first(transactional_db, playbook, desk, model):
    model.always("grouper", by_mistake)

    def requests_when_late(topic):
        def late(request):
            time.sleep(0.5 * (TOPIC.findall(request.user)[-1] == topic))
            return reflect(request)

        model.always("reflector", late)
        model.requests.clear()
        options = {"by_problems": True, "parallel_curators": True, "batch_size": 3, "reuse": False}
        assert conduct(playbook, desk, **options).status == "done"
        return sorted(request.text for request in model.requests)

    assert requests_when_late("parcel") == requests_when_late("invoice")
    assert model.asked("grouper")
