import json
from datetime import timedelta

import pytest
from django.utils import timezone

from filmroom.accounts import tokens
from filmroom.accounts.models import Token
from playbooks import catalog
from tests.fixtures.api import Api
from tests.fixtures.playbooks import ADMIN, add_entry

TALK = [{"role": "user", "content": "Refund me"}, {"role": "assistant", "content": "Done [str-00001]"}]


def test_a_lesson_goes_from_proposal_to_context_to_counters(api, agent_api):
    delta = agent_api.post("deltas", {"op": "add", "content": "Check the order."})
    assert agent_api.post("context", {"task": "Refund"})["entries"] == []
    agent_api.post("deltas/approve", {"ids": [delta["id"]]}, expect=403)
    edited = api.patch(f"deltas/{delta['id']}", {"content": "Check the order's date."})
    api.post("deltas/approve", {"ids": [delta["id"]], "versions": [delta["version"]]}, expect=409)
    seen = {str(delta["id"]): edited["version"]}
    assert api.post("deltas/approve", {"ids": [delta["id"]], "versions": seen}) == {"release": 1}
    given = agent_api.post("context", {"task": "Refund"})
    assert "[str-00001] Check the order's date." in given["text"]
    run = agent_api.post("runs", {"id": "a/b 1", "context_id": given["context_id"], "messages": TALK})
    assert (run["id"], run["task"], run["status"]) == ("a/b 1", "Refund me", "queued")
    assert agent_api.get("runs/a/b%201")["messages"] == TALK
    assert agent_api.put("runs/a/b%201/outcome", {"success": True, "source": "check"})["outcome"]["success"]
    entry = api.get("entries/str-00001")
    assert (entry["served"], entry["cited"], entry["effect"]["verdict"]) == (1, 1, "unmeasured")
    assert api.post(f"deltas/{delta['id']}/undo")["status"] == "pending"
    api.get("entries/str-00001", expect=404)
    assert api.post("rollback", {"release": 1}) == {"release": 3}


def test_deltas_merge_reject_delete_and_list_by_status(api):
    a, b, c, d = (api.post("deltas", {"op": "add", "content": f"Lesson {n}."})["id"] for n in "abcd")
    merged = api.post("deltas/merge", {"ids": [a, b], "content": "Both."})["id"]
    api.post("deltas/reject", {"ids": [c], "reason": "Wrong"})
    api.delete(f"deltas/{d}")
    for status, ids in {"pending": [merged], "merged": [a, b], "rejected": [c], "deleted": [d]}.items():
        assert [item["id"] for item in api.get(f"deltas?status={status}")["items"]] == ids
    page = api.get("deltas?limit=2&offset=4")
    assert (len(page["items"]), page["count"]) == (1, 5)


def test_playbooks_are_created_and_changed(api):
    assert api.post("/playbooks", {"slug": "new", "token_budget": 500})["release"] == 0
    api.post("/playbooks", {"slug": "new"}, expect=409)
    assert api.patch("/playbooks/new", {"reflect": False})["token_budget"] == 500
    assert "withhold_rate" in api.patch("/playbooks/new", {"withhold_rate": 2}, expect=422)["detail"]
    assert "finite" in api.patch("/playbooks/new", {"withhold_rate": "NaN"}, expect=422)["detail"]
    assert "slug" in api.post("/playbooks", {"slug": "no spaces"}, expect=422)["detail"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("runs", "{", "not JSON"),
        ("runs", "[" * 100_000, "nested"),
        ("runs", {"cited": []}, "needs a task or messages"),
        ("runs", {"messages": TALK, "outcome": {"success": True, "source": "gut"}}, "outcome.source"),
        ("runs", {"messages": TALK, "context_id": "nope"}, "not a context"),
        ("context", {"task": "x", "budget_tokens": 0}, "at least 1"),
        ("deltas/approve", {"ids": []}, "empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_name_their_cause(api, path, body, cause):
    assert cause in api.post(path, body, expect=422)["detail"]


def test_a_ten_megabyte_run_with_nuls_loads_and_a_huge_body_does_not(api):
    messages = [
        *TALK,
        {"role": "tool", "tool_call_id": "1", "content": "row\x00\ud800 " + "word " * 2_000_000},
    ]
    assert api.post("runs", json.dumps({"messages": messages}))["status"] == "queued"
    assert "32 MB" in api.post("runs", "x" * 34_000_000, expect=413)["detail"]


def test_tokens_are_hashed_scoped_and_can_die(playbook, client):
    other = catalog.create_playbook("other", ADMIN)
    add_entry(other, "Secret.")
    narrow = Api("admin", playbooks=[playbook])
    assert narrow.token not in str(list(Token.objects.values()))
    assert [item["slug"] for item in narrow.get("/playbooks")["items"]] == ["support"]
    narrow.get("/playbooks/other/entries", expect=404)
    narrow.post("/playbooks", {"slug": "mine"}, expect=403)
    assert client.get("/api/v1/playbooks").status_code == 401
    Token.objects.update(expires_at=timezone.now() - timedelta(1))
    assert "expired" in narrow.get("", expect=401)["detail"]
    tokens.revoke(Token.objects.get(), ADMIN)
    assert "revoked" in narrow.get("", expect=401)["detail"]


def test_the_docs_need_nothing_from_elsewhere(client, db):
    page = client.get("/api/v1/docs").content.decode()
    assert "/static/ninja/swagger-ui-bundle.js" in page
    assert "https://" not in page
    assert "/api/v1/playbooks/{slug}/context" in client.get("/api/v1/openapi.json").json()["paths"]
