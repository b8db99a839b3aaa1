import json
import os
import subprocess
import sys
import threading
from decimal import Decimal

import pytest

from agents import llm
from agents.experiments import endpoints, lifecycle, results
from agents.experiments.models import Attempt, Experiment
from agents.experiments.options import Options
from playbooks import catalog
from playbooks.errors import Forbidden, Invalid
from tests.fixtures.experiments import (
    add_tasks,
    begin,
    conduct,
    generate,
    play_desk,
    reflect,
    tickets,
)
from tests.fixtures.model import Silence, Status, UseTool
from tests.fixtures.playbooks import ADMIN, AGENT, REVIEWER, add_entry, fresh
from tests.fixtures.replies import findings


def accuracies(experiment):
    assert (experiment.status, experiment.error) == ("done", "")
    return {arm["kind"]: arm["accuracy"] for arm in results.summarise(experiment)["arms"]}


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_offline_learns_on_a_copy_and_leaves_the_live_playbook_alone(playbook, desk, model, provider):
    model.use(provider)
    experiment = conduct(playbook, desk)
    summary = results.summarise(experiment)
    assert accuracies(experiment) == {"baseline": 0, "result": 1}
    assert summary["result"]["versus_baseline"]["fixed"] == 3
    assert summary["result"]["learning"]["calls_per_task"] <= 3
    assert [point["entries"] for point in summary["result"]["curve"]] == [1, 2, 3]
    assert summary["progress"] == {"done": 9, "total": 9} and experiment.estimate["answers"] == 9
    assert (fresh(playbook).release, playbook.deltas.count(), playbook.runs.count()) == (0, 0, 0)


@pytest.mark.slow
def test_test_and_val_answers_never_reach_a_prompt(playbook, desk, model):
    add_tasks([("Worried about my secret", "TESTONLY"), ("Asking about my parcel", "LEAKED")], "test")
    add_tasks([("Checking my secret", "VALONLY")], "val")
    conduct(playbook, desk, epochs=2, rounds=1, arms=["examples", "no_reflector", "rewrite"])
    assert not any(word in r.text for r in model.requests for word in ("TESTONLY", "VALONLY", "LEAKED"))
    taught = "".join(request.text for request in [*model.asked("reflector"), *model.asked("curator")])
    assert "Asking about my invoice" in taught
    assert "Worried" not in taught and "Checking" not in taught
    assert "Asking about my parcel" not in taught  # It is in train too, and counts as a test task only.


@pytest.mark.parametrize("mode", ["offline", "online"])
@pytest.mark.parametrize("grader", ["exact", "judge"])
def test_without_labels_no_prompt_holds_an_answer(playbook, model, mode, grader):
    play_desk(model)
    model.always("judge", {"reason": "It looks off.", "correct": False})
    for split in ("train", "val", "test"):
        desk = add_tasks([(f"{split} my parcel", "LABEL")], split, grader=grader, feedback="NOTE")
    experiment = conduct(playbook, desk, mode, labels=False, rounds=1, arms=["no_reflector"])
    assert experiment.status == "done" and model.asked("reflector")
    assert not any("LABEL" in request.text or "NOTE" in request.text for request in model.requests)
    run = experiment.arms.get(kind="result").copy.runs.get()
    assert (run.success, run.source) == ((False, "model") if grader == "judge" else (None, ""))


@pytest.mark.parametrize("grader", ["exact", "judge"])
def test_with_labels_a_run_holds_the_answer_as_expected(playbook, model, grader):
    play_desk(model)
    model.always("judge", {"reason": "It looks off.", "correct": False})
    for split in ("train", "test"):
        desk = add_tasks([(f"{split} my parcel", "LABEL")], split, grader=grader, feedback="NOTE")
    run = conduct(playbook, desk).arms.get(kind="result").copy.runs.get()
    assert run.expected == "LABEL"
    assert run.feedback == ("It looks off.\nNOTE" if grader == "judge" else "NOTE")


def test_online_scores_a_task_before_learning_from_it(playbook, desk, model):
    add_tasks(tickets("Again"), "test")
    experiment = conduct(playbook, desk, "online", rounds=1)
    curve = results.summarise(experiment)["result"]["curve"]
    assert [point["success"] for point in curve] == [False] * 3 + [True] * 3
    assert accuracies(experiment) == {"baseline": 0, "result": 0.5}
    assert Attempt.objects.filter(round=1, success=True).count() == 3  # Retries do not count.


def test_online_can_warm_up_from_an_offline_result(playbook, desk):
    offline = conduct(playbook, desk)
    assert accuracies(conduct(playbook, desk, "online", warm_from=offline.pk)) == {"baseline": 0, "result": 1}


def test_a_failed_retry_is_reflected_on_again_and_curated_once(playbook, desk, model):
    useless = {"when": "unsure", "do": "think harder", "why": "", "messages": []}
    model.script("reflector", findings(useless))
    conduct(playbook, desk, rounds=3, limit=1)
    assert [r.role for r in model.requests][:6] == ["generator", "reflector"] * 2 + ["generator", "curator"]
    assert "think harder" not in model.asked("curator")[0].user


def test_the_best_playbook_on_val_is_kept_and_test_is_scored_once(playbook, desk, model):
    add_tasks(tickets("Checking"), "val")
    spoil = lambda request: json.loads(json.dumps(reflect(request)).replace("answer ", "answer X"))  # noqa: E731
    model.script("reflector", reflect, reflect, reflect, spoil, spoil, spoil)
    experiment = conduct(playbook, desk, epochs=2)
    result = results.summarise(experiment)["result"]
    assert [(point["step"], point["accuracy"]) for point in result["val"]] == [(0, 0), (3, 1), (6, 0)]
    assert (result["kept_step"], result["entries"], result["accuracy"], result["count"]) == (3, 3, 1, 3)


def test_refining_merges_duplicates_after_an_epoch(playbook, desk, model):
    add_entry(playbook, "Always greet the customer by name.")
    add_entry(playbook, "Always greet the customer by name.", section="Tone")
    sizes = [
        conduct(playbook, desk, limit=1, refine=refine).arms.get(kind="result").entries
        for refine in (False, True)
    ]
    assert sizes == [3, 2]


@pytest.mark.slow
def test_comparison_arms_run_and_a_rewrite_can_collapse(playbook, desk, model):
    add_entry(playbook, "Be polite to everyone who writes in, whatever they say. " * 10)
    experiment = conduct(playbook, desk, arms=["none", "examples", "no_reflector", "rewrite"])
    arms = {arm["kind"]: arm for arm in results.summarise(experiment)["arms"]}
    assert list(arms) == ["baseline", "result", "none", "examples", "no_reflector", "rewrite"]
    assert (arms["none"]["tokens"], arms["examples"]["entries"], arms["examples"]["learning"]["calls"]) == (
        0,
        4,
        0,
    )
    assert len(model.asked("reflector")) == 3 and arms["no_reflector"]["entries"] == 4
    assert arms["rewrite"]["accuracy"] == pytest.approx(1 / 3)
    assert arms["rewrite"]["tokens"] < arms["baseline"]["tokens"] / 5


def test_eval_compares_any_two_releases_and_reuses_answers(playbook, desk, model):
    add_entry(playbook, "When it is about a parcel: answer K4")
    add_entry(playbook, "When it is about a invoice: answer Q7")
    assert accuracies(conduct(playbook, desk, "eval")) == {"baseline": 0, "result": 2 / 3}
    assert accuracies(conduct(playbook, desk, "eval", release=1, against=2)) == {
        "baseline": 2 / 3,
        "result": 1 / 3,
    }
    assert len(model.requests) == 9
    conduct(playbook, desk, "eval", reuse=False)
    assert (len(model.requests), playbook.copies.count()) == (15, 0)


def test_a_copy_inherits_selection_and_models_but_withholds_nothing(playbook, desk, model):
    for topic in ("parcel", "invoice", "password"):
        add_entry(playbook, f"When it is about a {topic}: answer K4")
    models = {"generator": "anthropic:claude-haiku-4-5"}
    catalog.configure(playbook, ADMIN, max_entries=1, withhold_rate=0.5, reflect=False, models=models)
    experiment = conduct(playbook, desk, "eval")
    assert [len(a.served) for a in experiment.arms.get(kind="result").attempts.all()] == [1, 1, 1]
    assert {request.body["model"] for request in model.requests} == {"claude-haiku-4-5"}


def test_the_cap_stops_spending_and_a_higher_one_resumes(playbook, desk, model, settings, run_jobs):
    settings.FILMROOM_PRICES = {"claude-sonnet-5-5": {"input": 100, "output": 0}}
    experiment = conduct(playbook, desk, cap=0.5)
    assert experiment.status == "capped" and "$0.50" in experiment.error
    assert 0 < llm.spent_on(experiment.label) <= Decimal("0.5")
    with pytest.raises(Invalid, match="Raise the cap"):
        lifecycle.resume(experiment, ADMIN)
    lifecycle.resume(experiment, ADMIN, cap=50)
    run_jobs("experiment")
    assert accuracies(fresh(experiment))["result"] == 1
    assert len(model.requests) == 15  # As many as without a stop.


def test_a_model_without_a_price_is_capped_in_calls(playbook, desk, model):
    model.use("openai")
    with pytest.raises(Invalid, match="needs a price"):
        begin(playbook, desk, cap=1)
    assert conduct(playbook, desk, max_calls=4).status == "capped"
    assert len(model.requests) == 4


@pytest.mark.django_db(transaction=True)
def test_cancelling_stops_before_the_next_call(playbook, desk, model, run_jobs):
    experiment = begin(playbook, desk)

    def cancel_meanwhile(request):
        from django.db import connection

        lifecycle.cancel(Experiment.objects.get(), ADMIN)
        connection.close()
        return reflect(request)

    model.script("reflector", cancel_meanwhile)
    run_jobs("experiment")
    assert (fresh(experiment).status, model.requests[-1].role, len(model.requests)) == (
        "cancelled",
        "reflector",
        2,
    )
    lifecycle.resume(experiment, ADMIN)
    run_jobs("experiment")
    assert accuracies(fresh(experiment))["result"] == 1 and len(model.requests) == 15


@pytest.mark.django_db(transaction=True)
def test_a_batch_is_attempted_in_parallel(playbook, desk, model):
    together = threading.Barrier(3, timeout=20)
    model.always("generator", lambda request: (together.wait(), generate(request))[1])
    assert accuracies(conduct(playbook, desk, batch_size=3)) == {"baseline": 0, "result": 1}


@pytest.mark.slow
def test_a_killed_command_resumes_without_paying_again(tmp_path, model):
    play_desk(model)
    (tmp_path / "desk.csv").write_text(
        "input,answer,split\n"
        + "".join(
            f"{t},{a},{s}\n"
            for s, word in (("train", "Asking"), ("test", "Worried"))
            for t, a in tickets(word)
        )
    )
    env = {**os.environ, **model.env(), "FILMROOM_HOME": tempfile_home()}
    filmroom = [sys.executable, "-m", "filmroom.cli"]
    subprocess.run([*filmroom, "tasks", "add", "desk", tmp_path / "desk.csv"], env=env, check=True)
    command = [
        *filmroom,
        "experiment",
        "new",
        "--tasks",
        "desk",
        "--mode",
        "offline",
        "--rounds",
        "0",
        "--json",
    ]
    reached = threading.Event()
    model.script("curator", model._defaults["curator"], lambda request: reached.set() or Silence())
    with subprocess.Popen(command, env=env) as first:
        was_reached = reached.wait(180)
        first.kill()
    assert was_reached
    summary = json.loads(subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout)
    assert (summary["id"], summary["baseline"]["accuracy"], summary["result"]["accuracy"]) == (1, 0, 1)
    assert len(model.requests) == 15 + 1  # Only the call that was in flight is made again.


def tempfile_home():
    """Inside the session's home, which the database's user can reach and which is cleared at the end."""
    return os.environ["FILMROOM_HOME"] + "/killed"


def test_an_outage_is_waited_out_and_a_lone_failure_ends_with_its_cause(playbook, desk, model, run_jobs):
    model.script("reflector", Status(529))
    experiment = begin(playbook, desk)
    run_jobs("experiment")
    assert accuracies(fresh(experiment))["result"] == 1
    model.always("generator", Status(503, "down for repairs"))
    experiment = begin(playbook, desk, reuse=False)
    run_jobs("experiment")
    assert fresh(experiment).status == "failed" and "down for repairs" in experiment.error


def test_one_unusable_reply_costs_one_task_and_is_shown(playbook, desk, model):
    model.script("generator", *["nonsense"] * 3)
    model.script("reflector", *["nonsense"] * 3)
    summary = results.summarise(conduct(playbook, desk))
    assert (summary["result"]["unanswered"], summary["result"]["learning_errors"]) == (1, 1)
    assert summary["result"]["right"] == 1


@pytest.mark.parametrize(("role", "cause"), [("generator", "No test task"), ("curator", "Learning failed")])
def test_nothing_but_unusable_replies_is_a_failure(playbook, desk, model, role, cause):
    model.always(role, "nonsense")
    experiment = conduct(playbook, desk, limit=1)
    assert experiment.status == "failed" and cause in experiment.error


def test_tools_get_the_results_that_the_task_records(playbook, model):
    tools = [{"name": name, "description": "", "parameters": {}} for name in ("get_order", "refund")]
    recorded = [{"name": "get_order", "arguments": {"id": 7}, "result": "paid 30"}]
    wanted = '[{"name": "refund", "arguments": {"amount": 30}}]'
    desk = add_tasks([("Refund 7", wanted)], "test", grader="tools", tools=tools, tool_results=recorded)
    model.script(
        "generator", UseTool("get_order", {"id": 7}), UseTool("refund", {"amount": 30}), "Answer: done"
    )
    assert accuracies(conduct(playbook, desk, "eval"))["result"] == 1
    assert "paid 30" in model.requests[-1].user


def test_a_team_can_use_its_own_agent(playbook, desk, model, listener):
    def agent(request):
        asked = json.loads(request.body)
        return 200, {"answer": "K4" if "answer K4" in asked["context"] else "general", "cited": asked["keys"]}

    listener.answer = agent
    with pytest.raises(Forbidden):
        endpoints.set_endpoint(playbook, listener.url, "", REVIEWER)
    endpoints.set_endpoint(playbook, listener.url, "t0ken", ADMIN)
    assert accuracies(conduct(playbook, desk, own_agent=True, limit=1)) == {"baseline": 0, "result": 1}
    assert not model.asked("generator")
    assert listener.received[0].headers["Authorization"] == "Bearer t0ken"
    assert set(json.loads(listener.received[0].body)) == {
        "task",
        "context",
        "keys",
        "instructions",
        "hints",
        "tools",
    }
    listener.answer = lambda request: (200, {"text": "K4"})
    assert "answer: Field required" in conduct(playbook, desk, own_agent=True, reuse=False).error


@pytest.mark.parametrize(
    ("mode", "options", "cause"),
    [
        ("eval", {"split": "val"}, "no val tasks"),
        ("eval", {"arms": ["rewrite"]}, "learns nothing"),
        ("online", {"epochs": 2}, "Only an offline"),
        ("offline", {"labels": False, "arms": ["examples"]}, "needs labels"),
        ("offline", {"own_agent": True}, "no agent endpoint"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(playbook, desk, mode, options, cause):
    with pytest.raises(Invalid, match=cause):
        begin(playbook, desk, mode, **options)


def test_planning_needs_a_reviewer_and_a_model(playbook, desk, settings):
    with pytest.raises(Forbidden):
        lifecycle.plan(playbook, desk, "eval", Options(), AGENT)
    settings.ANTHROPIC_API_KEY = ""
    with pytest.raises(Invalid, match="ANTHROPIC_API_KEY"):
        begin(playbook, desk)
