"""A refused write to the gate, field rules, experiments or evidence leaves every table as it was."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents.experiments import playground
from tests.fixtures.database import every_row
from tests.fixtures.experiments import conduct
from tests.fixtures.playbooks import ADMIN, add_entry, propose, report

P = "/playbooks/support"


def assert_refused(send, cause):
    before = every_row()
    answer = send()
    assert answer.status_code in (404, 409, 422) and cause in answer.text, answer.text
    assert every_row() == before


@pytest.fixture
def refuses(web):
    def check(path, form, cause):
        assert_refused(lambda: web.post(f"{P}/{path}", form, headers={"HX-Request": "true"}), cause)

    return check


def test_gate_settings(refuses):
    refuses("gate/save/", {"scorer": "jev", "shadow": "on", "field_threshold": "2"}, "Threshold for fields")
    refuses("gate/threshold/", {"preload_threshold": "high"}, "Threshold for entries: Enter a number")


def test_field_rules(playbook, refuses):
    delta = propose(playbook, op="field_rule", tool="get_order", paths=["$.debug"], action="drop")
    save = f"gate/fields/deltas/{delta.pk}/paths/save/"
    refuses("gate/fields/propose/", {"tool": "t", "action": "drop", "paths": "$.a\nb"}, "not a JSONPath")
    refuses(save, {"paths": "$.a"}, "Version")
    refuses(save, {"paths": "$.a\nb", "version": delta.version}, "not a JSONPath")


def test_overruling(playbook, refuses):
    entry = add_entry(playbook, "Greet the customer.")
    run = report(playbook, serve=True)
    refuses(f"evidence/entries/{entry.key}/overrule/", {"run": run.public_id, "verdict": "odd"}, "'odd'")


def test_experiments_and_task_sets(playbook, desk, refuses):
    act = f"experiments/{conduct(playbook, desk, 'eval').pk}/act/"
    file = SimpleUploadedFile("more.csv", b"question,answer\nWhere is it,K4\n")
    upload = {"name": "a/b", "split": "test", "action": "add"}
    refuses("experiments/start/", {"tasks": desk.name, "mode": "offline", "epochs": "0"}, "epochs")
    refuses(act, {"action": "resume", "max_calls": "9"}, "nothing to resume")
    refuses(act, {"action": "send"}, "learned nothing")
    refuses("experiments/endpoint/", {"url": "not an address"}, "http")
    refuses("task-sets/upload/", upload, "Choose a file")
    refuses("task-sets/upload/", {**upload, "file": file}, "no slash")
    refuses("task-sets/from-runs/", upload, "Select 1 to")


def test_a_try_without_a_verdict_is_not_marked_wrong(playbook, desk, refuses, run_jobs):
    job = playground.ask(playbook, "Where is my parcel", ADMIN)
    run_jobs("playground")
    refuses(f"playground/{job.pk}/mark/", {"feedback": "K4"}, "Choose right or wrong")


def test_the_api(playbook, desk, api):
    def refuses(method, path, body, cause):
        api.get("gate")  # A token's use is noted now and then, and is no part of the write.
        url = f"{api.base}/{path}"
        assert_refused(lambda: getattr(api.client, method)(url, body, "application/json"), cause)

    tasks = [{"input": "Where is it", "target": "K4"}, {"target": "K5"}]
    refuses("patch", "gate", {"shadow": True, "input_price": -1}, "input_price")
    refuses("post", "task-sets/new/tasks", {"tasks": tasks, "split": "test"}, "2")
    refuses("post", "experiments", {"tasks": desk.name, "mode": "eval", "epochs": 2}, "offline")
    refuses("post", "trials", {"ids": [404]}, "404")
    refuses("post", "filter", {"tool": "", "payload": {}}, "tool must be")
