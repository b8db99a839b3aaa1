import json
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.gate import config
from agents.gate.fields import payloads, savings
from agents.gate.fields.models import Filtering, Payload
from playbooks import catalog
from tests.fixtures.api import Api
from tests.fixtures.playbooks import ADMIN
from tests.fixtures.tool_payloads import ORDER, add_rule


def send(api, payload=ORDER, **more):
    return api.post("filter", {"tool": "get_order", "payload": payload, **more})


def test_a_small_payload_is_unchanged_without_an_approved_rule(api):
    payload = {"title": "Ship it", "tags": ["a", "b"], "subtasks": [{"name": "x"}, {"name": "y"}]}
    api.post("deltas", {"op": "field_rule", "tool": "get_order", "paths": ["$.tags"], "action": "drop"})
    answer = send(api, payload)
    assert (answer["payload"], answer["omitted"]) == (payload, [])
    assert len(answer["text"]) <= len(json.dumps(payload, separators=(",", ":")))


@pytest.mark.parametrize("rule", [None, ("drop", "$.slugs[*]"), ("drop", "$.slugs[16:]"), ("score", "$..*")])
def test_all_120_list_items_survive(api, playbook, rule):
    payload = {"slugs": [f"post-{n}" for n in range(120)], "total": 120}
    if rule:
        add_rule(playbook, *rule)
    answer = send(api, payload)
    assert answer["payload"] == json.loads(answer["text"]) == payload


def test_an_approved_drop_takes_effect_with_no_past_runs_and_can_be_fetched_back(api, agent_api, playbook):
    add_rule(playbook, "drop", "$.debug", "$.items[*].thumbnail_url")
    answer = send(agent_api, task="Refund the mug in order A-1001")
    assert answer["omitted"] == ["$.items[*].thumbnail_url", "$.debug"]
    assert "debug" not in answer["payload"] and len(answer["payload"]["items"]) == 2
    assert "cdn.example" not in answer["text"]
    assert answer["text"].endswith(
        f'[2 fields omitted: thumbnail_url, debug. To get all: fetch_payload(ref="{answer["ref"]}")]'
    )
    for _ in range(2):
        assert agent_api.get(f"payloads/{answer['ref']}") == {"payload": ORDER}
    (row,) = savings.by_tool(savings.BY_TOOL.read(playbook, timezone.now() - timedelta(days=1)))
    assert (row.calls, row.misses, row.miss_tokens) == (1, 1, answer["tokens_before"])
    assert row.tokens_in - row.lossless_tokens - row.dropped_tokens == answer["tokens"]


def test_a_rule_applies_to_its_own_tool_and_ends_with_a_rollback(api, playbook):
    add_rule(playbook, "protect", "$.status")
    add_rule(playbook, "drop", "$.debug")
    assert send(api, tool="get_invoice")["omitted"] == []
    assert send(api)["omitted"] == ["$.debug"]
    api.post("rollback", {"release": 1, "confirm": True})
    assert send(api)["omitted"] == []


def test_the_task_comes_from_the_context(api, playbook):
    add_rule(playbook, "drop", "$.items[*].thumbnail_url")
    context_id = api.post("context", {"task": "Show me the thumbnails"})["context_id"]
    answer = send(api, context_id=context_id)
    assert answer["omitted"] == []
    assert answer["fields"][0]["reason"] == "the task calls for it"


def test_json_in_a_string_comes_back_as_a_string(api, playbook):
    add_rule(playbook, "drop", "$.debug")
    sent = json.dumps(ORDER, indent=2)
    answer = send(api, sent)
    assert json.loads(answer["payload"]) == {key: value for key, value in ORDER.items() if key != "debug"}
    assert api.get(f"payloads/{answer['ref']}")["payload"] == sent


@pytest.mark.parametrize(
    "text",
    [
        "Error: no such order",
        "",
        "255.0",
        '{"debug": ',
        '{"debug":1,"debug":2}',
        '{"debug":0.12345678901234567890123}',
        "[" * 5000 + "]" * 5000,
    ],
    ids=range(7),
)
def test_text_that_is_not_json_or_that_parsing_would_alter_passes_through(api, playbook, text):
    add_rule(playbook, "drop", "$.debug")
    answer = send(api, text)
    assert (answer["payload"], answer["text"], answer["omitted"]) == (text, text, [])


@pytest.mark.parametrize("payload", [None, 7, True, [], {}])
def test_any_json_value_is_a_payload(api, payload):
    answer = send(api, payload)
    assert (answer["payload"], answer["text"]) == (payload, json.dumps(payload))


def test_a_stored_payload_is_whole(api, playbook):
    add_rule(playbook, "drop", "$.x")
    payload = {
        "z": "a\x00b\ud800",
        "api_key": "sk-ant-" + "a1" * 20,
        "x": {"k\x00\ud800": "é" * 90},
        "n": 2**70,
    }
    answer = api.post("filter", json.dumps({"tool": "get_order", "payload": payload, "task": "Go on"}))
    assert answer["payload"] == {key: value for key, value in payload.items() if key != "x"}
    assert list(api.get(f"payloads/{answer['ref']}")["payload"].items()) == list(payload.items())


def test_a_payload_expires_within_a_day(api, playbook):
    ref = send(api)["ref"]
    assert Payload.objects.get().expires_at < timezone.now() + timedelta(hours=23)
    assert payloads.expire(playbook) == 0
    Payload.objects.update(expires_at=timezone.now())
    assert "expired" in api.get(f"payloads/{ref}", expect=404)["detail"]
    assert payloads.expire(playbook) == 1
    assert Filtering.objects.count() == 1


def test_a_payload_is_closed_to_viewers_and_other_playbooks(api):
    ref = send(api)["ref"]
    catalog.create_playbook("other", ADMIN)
    api.get(f"/playbooks/other/payloads/{ref}", expect=404)
    viewer = Api("viewer")
    viewer.get(f"payloads/{ref}", expect=403)
    viewer.post("filter", {"tool": "t", "payload": 1}, expect=403)


@pytest.mark.parametrize("by_setting", [True, False])
def test_shadow_mode_reports_and_drops_nothing(api, playbook, by_setting):
    add_rule(playbook, "drop", "$.debug")
    config.configure(playbook, ADMIN, shadow=by_setting)
    answer = send(api, shadow=not by_setting)
    assert (answer["payload"], answer["omitted"], answer["would_omit"]) == (ORDER, [], ["$.debug"])
    assert "replica" in answer["text"] and "omitted" not in answer["text"]
    api.get(f"payloads/{answer['ref']}")
    record = Filtering.objects.get()
    assert (record.dropped_tokens, record.missed) == (0, False) and record.shadow_tokens > 0


def test_text_stays_whole_when_the_note_would_outweigh_the_field(api, playbook):
    add_rule(playbook, "drop", "$.v")
    answer = send(api, {"id": 1, "v": 2})
    assert (answer["payload"], answer["text"]) == ({"id": 1}, '{"id":1,"v":2}')


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"tool": "t"}, "payload"),
        ({"tool": "", "payload": 1}, "tool must be"),
        ({"tool": "t", "payload": 1, "tools": [{}]}, "Tool 1 has no name"),
        ({"tool": "t", "payload": 1, "context_id": "nope"}, "context_id"),
    ],
)
def test_a_bad_request_names_its_cause(api, body, cause):
    assert cause in api.post("filter", body, expect=422)["detail"]
