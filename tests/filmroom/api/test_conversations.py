"""Conversations, as an agent and a reviewer meet them."""

import uuid

from filmroom.web.pages import url
from playbooks.models import Op
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.runs import conversations
from tests.fixtures.playbooks import ADMIN, add_entry, fresh


def post_turn(api, number, **fields):
    messages = [{"role": "user", "content": f"q{number}"}, {"role": "assistant", "content": f"a{number}"}]
    return api.post("runs", {"id": f"t{number}", "conversation": 77, "messages": messages, **fields})


def test_the_run_answers_to_every_id_and_takes_an_outcome_by_any(api, web, playbook):
    for number in range(2):
        run = post_turn(api, number)
    assert (run["id"], run["conversation"], run["status"]) == ("77", "77", "queued")
    assert "Reflect without waiting" in web.get(url("run", playbook, "t1")).text
    api.put("runs/t0/outcome", {"success": False, "source": "check"})
    for id in ("77", "t0", "t1"):
        found = api.get(f"runs/{id}")
        assert (found["outcome"]["success"], len(found["messages"])) == (False, 4)
    page = web.get(url("run", playbook, "t0")).text
    assert "2 turns" in page and "Reflect without waiting" not in page
    assert api.get("runs")["count"] == 1


def test_the_parts_of_a_split_conversation_link_to_each_other(api, web, playbook, monkeypatch):
    monkeypatch.setattr(conversations, "MAX_TURNS", 1)
    assert [post_turn(api, number)["id"] for number in range(2)] == ["77", "77~2"]
    assert f'href="{url("run", playbook, "77~2")}">part 2' in web.get(url("run", playbook, "t0")).text
    assert f'href="{url("run", playbook, "77~1")}">part 1' in web.get(url("run", playbook, "77")).text


def test_the_quiet_time_is_a_setting(api, web, playbook):
    assert api.get("")["quiet_seconds"] == 300
    assert api.patch("", {"quiet_seconds": 0})["quiet_seconds"] == 0
    for wrong in (-1, 10**12, None):
        assert "quiet_seconds" in api.patch("", {"quiet_seconds": wrong}, expect=422)["detail"]
    web.post(url("settings_save", playbook), {"quiet_seconds": "60"})
    assert fresh(playbook).quiet_seconds == 60


def test_a_context_leaves_out_what_the_agent_still_has(api, playbook):
    kept, reworded = add_entry(playbook, "Kept."), add_entry(playbook, "Old wording.")
    first = api.post("context", {"task": "a", "conversation": 77})
    asked = {"task": "b", "conversation": 77, "earlier": [first["context_id"], str(uuid.uuid4())]}
    assert api.post("context", asked)["text"] == ""
    decisions.change_now(playbook, Draft(Op.REVISE, targets=[reworded.key], content="New wording."), ADMIN)
    second = api.post("context", asked)
    assert "New wording." in second["text"] and "Kept." not in second["text"]
    assert [entry["key"] for entry in second["entries"]] == [kept.key, reworded.key]


def test_the_list_of_documents_is_not_repeated_either(api, playbook):
    add_entry(playbook, "A long policy. " * 400, kind="document", summary="Refunds")
    asked = {"task": "refund", "budget_tokens": 200}
    first = api.post("context", asked)
    assert "Documents not loaded" in first["text"]
    assert api.post("context", {**asked, "earlier": [first["context_id"]]})["text"] == ""
