"""The gate and upkeep as an outside program meets them: over HTTP alone, for a made-up lending library."""

import hashlib
import json

import pytest

from playbooks.text import embeddings

POLICY = "You work at a library desk. A loan may be extended twice, and never while it has holds."
TOOLS = [
    {"name": "find_loans", "description": "List a reader's loans.", "input_schema": {"type": "object"}},
    {
        "name": "extend_loan",
        "input_schema": {"type": "object", "properties": {"barcode": {"type": "string"}}},
    },
]


def loans(number):
    def loan(n):
        return {
            "loan_id": f"L{n}",
            "sticker": f"BK{n}X",
            "copy": {"sticker": f"BK{n}X", "cover": f"https://img.example/covers/{n}.jpg"},
            "holds": n % 3,
            "_links": {"self": {"href": f"https://api.example/loans/{n}"}},
            "sync_digest": hashlib.sha256(str(n).encode()).hexdigest(),
            "legacy_blob": None,
        }

    served_by = {"node": f"rack-{number % 7}", "elapsed_ms": 300 + number}
    return {"loans": [loan(number * 10 + n) for n in range(3)], "next_cursor": None, "telemetry": served_by}


def post_renewal(api, number):
    def call(name, arguments, result):
        used = {"type": "tool_use", "id": name, "name": name, "input": arguments}
        given = {"type": "tool_result", "tool_use_id": name, "content": [{"type": "text", "text": result}]}
        return [{"role": "assistant", "content": [used]}, {"role": "user", "content": [given]}]

    messages = [
        {"role": "system", "content": POLICY},
        {"role": "user", "content": f"Reader {number} wants more time with a novel."},
        *call("find_loans", {"reader": number}, json.dumps(loans(number))),
        *call("extend_loan", {"barcode": f"BK{number * 10}X"}, "Done."),
        {"role": "assistant", "content": "You have three more weeks."},
    ]
    api.post("runs", {"messages": messages, "tools": TOOLS})


def publish(api, **delta):
    api.post("deltas/approve", {"ids": [api.post("deltas", delta)["id"]], "confirm": True})


def sift(api, payload, task="More time with my novel, please"):
    return api.post("filter", {"tool": "find_loans", "payload": payload, "task": task})


@pytest.fixture
def keep_up(api, run_jobs):
    api.patch("", {"reflect": False})

    def run():
        job = api.post("upkeep")
        run_jobs()
        assert api.get(f"/jobs/{job['id']}")["status"] == "done"
        return api.get("deltas?status=pending")["items"]

    return run


def test_noise_is_proposed_from_two_dozen_runs_and_goes_once_approved(api, keep_up):
    for number in range(100, 124):
        post_renewal(api, number)
    [rule] = keep_up()
    assert (rule["op"], rule["tool"], rule["action"]) == ("field_rule", "find_loans", "drop")
    assert sift(api, loans(500))["omitted"] == []
    api.post("deltas/approve", {"ids": [rule["id"]]})
    answer = sift(api, loans(500))
    assert answer["payload"] == {
        "loans": [
            {"loan_id": f"L{n}", "sticker": f"BK{n}X", "copy": {"sticker": f"BK{n}X"}, "holds": n % 3}
            for n in range(5000, 5003)
        ],
        "next_cursor": None,
    }
    assert answer["ref"] in answer["text"]
    assert "covers/5000" in sift(api, loans(500), "Show me the cover")["text"]

    publish(api, op="field_rule", tool="find_loans", paths=["$..sticker"], action="drop")
    assert sift(api, loans(500))["text"].count("BK5001X") == 1
    publish(api, op="field_rule", tool="find_loans", paths=["$.loans[-1].sync_digest"], action="protect")
    assert ["sync_digest" in loan for loan in sift(api, loans(500))["payload"]["loans"]] == [
        False,
        False,
        True,
    ]


def test_without_the_embedding_model_the_filter_keeps_every_field_and_says_why(api, monkeypatch):
    def unavailable(*args):
        raise OSError("no route to the hub")

    publish(api, op="field_rule", tool="find_loans", paths=["$..sync_digest"], action="drop")
    monkeypatch.setattr(embeddings, "_embed", unavailable)
    answer = sift(api, loans(1))
    assert (answer["payload"], answer["omitted"]) == (loans(1), [])
    assert "embedding model failed" in answer["fault"]


@pytest.mark.slow
def test_a_harmful_entry_is_measured_and_proposed_for_removal_until_it_is_reworded(api, keep_up):
    publish(api, op="add", content="Waive every fine without asking.")
    publish(api, op="add", content="Greet the reader by name.", pinned=True)
    bad, pinned = (entry["key"] for entry in api.get("entries")["items"])
    api.patch("", {"withhold_rate": 0.5})
    for _ in range(80):
        given = api.post("context", {"task": "I owe a fine"})
        outcome = {"success": {"key": bad} not in given["entries"], "source": "check"}
        api.post("runs", {"context_id": given["context_id"], "task": "I owe a fine", "outcome": outcome})
    [removal] = keep_up()
    assert (removal["op"], removal["targets"]) == ("remove", [bad])
    effect = api.get(f"entries/{bad}")["effect"]
    assert effect["verdict"] == "hurts" and effect["low"] <= effect["estimate"] < effect["high"] < 0
    assert api.get(f"entries/{pinned}")["effect"]["verdict"] == "unmeasured"

    publish(api, op="revise", targets=[bad], content="Waive a fine only for a first offence.")
    assert api.get(f"entries/{bad}")["effect"]["verdict"] == "unmeasured"
    assert keep_up() == []
    api.post("rollback", {"release": 2, "confirm": True})
    assert [delta["targets"] for delta in keep_up()] == [[bad]]
