"""An outcome's expected answer, by each way in."""

import json

import pytest

from agents.experiments.tasks import task_sets
from agents.experiments.tasks.graders import parse_grader
from playbooks.runs import record
from playbooks.traces import Outcome, generic
from playbooks.traces.outcomes import read_outcomes
from tests.fixtures.playbooks import ADMIN, fresh, report

FAILED = {"success": False, "source": "label"}


@pytest.mark.parametrize(
    ("sent", "stored"), [("D-17", "D-17"), (0, "0"), (False, "false"), (["a", 1], '["a", 1]'), (None, "")]
)
def test_it_is_sent_with_a_run_or_later(playbook, api, sent, stored):
    outcome = {**FAILED, "expected": sent}
    first = api.post("runs", {"id": "a", "task": "Which desk?", "outcome": outcome})
    api.post("runs", {"id": "b", "task": "Which desk?", "outcome": {**FAILED, "expected": "old"}})
    late = api.put("runs/b/outcome", outcome)
    assert first["outcome"]["expected"] == late["outcome"]["expected"] == stored


def test_it_is_redacted(playbook):
    key = "sk-ant-api03-" + "aB3" * 30
    run = record.set_outcome(report(playbook), Outcome(False, expected=f"Use {key}"), ADMIN)
    assert fresh(run).expected.startswith("Use [REDACTED:") and key not in run.expected


def test_files_give_it():
    messages = [{"role": "user", "content": "Which desk?"}]
    for fields in ({"outcome": {**FAILED, "expected": "D-17"}}, {"success": False, "expected": "D-17"}):
        assert generic.read_run({"messages": messages, **fields}).outcome.expected == "D-17"
    [row] = read_outcomes(b"Run ID,Passed,Expected answer\nr1,no,007\n", "outcomes.csv")
    assert row.outcome.expected == "007"
    [row] = read_outcomes(json.dumps([{"id": "r1", "success": False, "expected": 0}]).encode())
    assert row.outcome.expected == "0"


def test_the_run_page_shows_it_and_a_form_without_it_keeps_it(playbook, web):
    run = record.set_outcome(report(playbook), Outcome(False, expected="<b>D-17</b>"), ADMIN)
    assert "&lt;b&gt;D-17&lt;/b&gt;</p>" in web.get(f"/playbooks/{playbook.slug}/runs/{run}/").text
    form = f"/playbooks/{playbook.slug}/feedback/{run}/"
    web.post(form, {"success": "no", "feedback": "Wrong desk."})
    assert (fresh(run).feedback, fresh(run).expected) == ("Wrong desk.", "<b>D-17</b>")
    web.post(form, {"success": "no", "expected": " K4 "})
    assert fresh(run).expected == "K4"


@pytest.mark.parametrize(("source", "targets"), [("check", ["D-17"]), ("model", [])])
def test_a_verified_one_is_the_answer_of_a_task_made_from_the_run(playbook, source, targets):
    run = record.set_outcome(report(playbook), Outcome(False, source, expected="D-17"), ADMIN)
    made = task_sets.from_runs([run], parse_grader("exact"), "train")
    assert [task.target for task in made.tasks] == targets
