from tests.fixtures.api import Api
from tests.fixtures.experiments import play_desk, tickets


def test_from_tasks_to_pending_deltas(api, model, run_jobs):
    play_desk(model)
    for split, word in (("train", "Asking"), ("test", "=Worried")):
        rows = [{"question": text, "answer": code} for text, code in tickets(word)]
        assert api.post("task-sets/desk/tasks", {"tasks": rows, "split": split})["added"] == 3
    assert api.get("task-sets")["items"][0]["test"] == 3
    asked = {"tasks": "desk", "mode": "offline", "batch_size": 1}
    estimate = api.post("experiments/estimate", asked)
    assert 0 < estimate["dollars"] < estimate["options"]["cap"] and api.get("experiments")["count"] == 0
    path = f"experiments/{api.post('experiments', asked)['id']}"
    assert api.post(f"{path}/cancel")["status"] == "cancelled"
    assert api.post(f"{path}/resume", {})["status"] == "queued"
    run_jobs("experiment")
    found = api.get(path)
    assert (found["baseline"]["accuracy"], found["result"]["accuracy"], found["feedback"]) == (0, 1, "labels")
    assert (
        found["result"]["per_request"]["cost"] < found["result"]["learning"]["cost"] < found["spent"]["cost"]
    )
    assert (
        b",'=Worried about my parcel,K4,K4,True," in api.client.get(f"{api.base}/{path}/results.csv").content
    )
    ids = api.post(f"{path}/send")["ids"]
    assert api.get("deltas?status=pending")["count"] == len(ids) == 3
    assert api.post("trials", {"ids": ids})["mode"] == "trial"
    api.delete(path)
    api.get(path, expect=404)


def test_the_arm_that_learns_by_problems_adds_its_calls_to_the_estimate(api, desk):
    asked = {"tasks": "desk", "mode": "offline"}
    alone, both = (api.post("experiments/estimate", {**asked, "arms": arms}) for arms in ([], ["problems"]))
    assert both["options"]["arms"] == ["problems"]
    assert both["calls"] > 1.5 * alone["calls"]


def test_bad_requests_name_their_cause(api, desk):
    assert "Task 1" in api.post("task-sets/x/tasks", {"tasks": [{"input": "a"}]}, expect=422)["detail"]
    assert "desk" in api.post("experiments", {"tasks": "nope", "mode": "eval"}, expect=404)["detail"]
    assert (
        "epochs"
        in api.post("experiments", {"tasks": "desk", "mode": "eval", "epochs": 0}, expect=422)["detail"]
    )


def test_an_agent_can_neither_spend_nor_read_the_answers(desk):
    agent = Api("agent")
    agent.post("experiments", {"tasks": "desk", "mode": "eval"}, expect=403)
    agent.get("task-sets/desk/tasks", expect=403)


def test_tasks_are_corrected_edited_and_removed(api):
    def add(answer):
        rows = [{"input": "Peru", "answer": answer, "topic": "maps"}]
        return api.post("task-sets/desk/tasks", {"tasks": rows, "split": "test"})

    assert add("Cusco")["warnings"] == ["No task holds what is under topic."]
    [first] = api.get("task-sets/desk/tasks")["items"]
    assert add("Lima")["corrected"] == 1
    path = f"task-sets/desk/tasks/{first['id']}"
    api.patch(path, {"target": "Quito", "version": first["version"]}, expect=409)
    edited = api.patch(path, {"split": "val"})
    assert (edited["id"], edited["target"], edited["split"]) == (first["id"], "Lima", "val")
    api.delete(f"{path}?version={first['version']}", expect=409)
    api.delete(path)
    assert api.get("task-sets/desk/tasks")["items"] == []
