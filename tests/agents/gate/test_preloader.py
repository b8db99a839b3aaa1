import random
from dataclasses import replace

import pytest

from agents.gate import modes, preloader
from agents.gate.models import Fetch, GateSettings
from agents.gate.profiles import Profile
from playbooks import catalog
from playbooks.serving import candidates, context, snapshots
from playbooks.serving.selection import SelectionRequest
from playbooks.text import embeddings
from tests.fixtures.api import Api
from tests.fixtures.playbooks import ADMIN, add_entry, fresh
from tests.fixtures.shop import given, loaded

IDLE = "Who painted the Mona Lisa?"


def codes(prepared):
    return {row["key"]: row["code"] for row in candidates.of_context(prepared.record)}


@pytest.mark.parametrize(
    ("task", "name"),
    [("I cannot log in", "password"), ("我要退款", "chinese"), ("My kettle is faulty", "warranty")],
)
def test_only_what_applies_is_loaded_before_any_run(playbook, shop, task, name):
    assert loaded(playbook, task) == [shop[name]]


def test_when_nothing_applies_only_pinned_entries_are_loaded(playbook, shop):
    assert loaded(playbook, IDLE) == loaded(playbook, "") == []
    pinned = add_entry(playbook, "Be kind.", pinned=True).key
    assert loaded(playbook, IDLE) == [pinned]


def test_the_answer_gives_each_probability_and_reason(agent_api, shop):
    answer = agent_api.post("context", {"task": "I forgot my password"})
    first, *rest = answer["candidates"]
    assert (first["key"], first["loaded"], first["code"]) == (shop["password"], True, "cleared")
    assert first["probability"] > answer["threshold"] > rest[0]["probability"]
    assert [(row["loaded"], row["reason"]) for row in rest] == [(False, "Below the threshold")] * 4


def test_the_reason_names_the_limit_that_kept_an_entry_out(playbook, shop):
    task = "Refund my purchase under the warranty on faulty products"
    assert codes(given(playbook, task, budget=80))[shop["warranty"]] == "budget"
    assert "max_entries" in codes(given(playbook, task, max_entries=1)).values()


def test_candidates_are_bounded_and_include_those_withheld(playbook, shop, monkeypatch):
    monkeypatch.setattr(candidates, "LIKELIEST", 1)
    monkeypatch.setattr(candidates, "MOST", 3)
    catalog.configure(playbook, ADMIN, selection="auto", withhold_rate=0.5)
    request = context.make_request(playbook, "My kettle is faulty")
    drawn = context.prepare(request, preloader.choose(request), random.Random(0))
    assert len(codes(drawn)) == 3
    assert [key for key, code in codes(drawn).items() if code == "withheld"] != []
    assert {key for key, code in codes(drawn).items() if code == "withheld"} == {
        e.key for e in drawn.withheld
    }


def test_documents_not_loaded_are_listed_within_the_budget(playbook, shop):
    text = given(playbook, "I forgot my password").text
    assert f"- {shop['warranty']}: The warranty on" in text
    assert "Clause 7" not in text
    assert all(given(playbook, "I forgot my password", budget=n).record.tokens <= n for n in range(5, 110, 7))


@pytest.mark.parametrize("selection", ["auto", "full"])
def test_a_small_playbook_is_served_whole_and_limits_give_the_nearest(playbook, shop, selection):
    catalog.configure(playbook, ADMIN, selection=selection)
    assert given(playbook, IDLE).text == given(playbook, "A refund").text == snapshots.current(playbook).text
    assert loaded(playbook, "I cannot log in", max_entries=1) == [shop["password"]]
    assert len(loaded(playbook, IDLE, max_entries=2)) == 2
    catalog.configure(playbook, ADMIN, withhold_rate=0.5)
    assert given(playbook, IDLE).record.mode == "full"


def test_auto_weighs_the_cache_against_misses(playbook, shop):
    add_entry(playbook, "Terms and conditions. " * 1600, kind="document")
    catalog.configure(playbook, ADMIN, selection="auto")

    def mode(profile, budget=32_000, **limits):
        request = SelectionRequest(playbook, snapshots.current(fresh(playbook)), "", budget, None, **limits)
        return modes.choose_mode(request, GateSettings(), profile).mode

    trained = Profile(miss_rate=0.2, preload_tokens=200)
    assert mode(Profile()) == mode(trained) == "full"
    assert mode(replace(trained, cache_hits=0.1)) == mode(replace(trained, turns=20)) == "preload"
    assert (mode(trained, 5000), mode(Profile(), 5000)) == ("preload", "nearest")
    assert mode(trained, 5000, limits_given=True) == "nearest"
    catalog.configure(playbook, ADMIN, withhold_rate=0.3)
    assert mode(trained) == "preload"
    assert mode(replace(trained, miss_rate=0.6)) == "full"


def test_auto_preloads_a_middling_playbook_once_that_is_cheaper_but_never_a_tiny_one(playbook, shop):
    def mode(profile):
        request = SelectionRequest(playbook, snapshots.current(fresh(playbook)), "", 32_000, None)
        return modes.choose_mode(request, GateSettings(), profile).mode

    flawless = Profile(miss_rate=0, preload_tokens=50)
    catalog.configure(playbook, ADMIN, selection="auto", withhold_rate=0.5)
    assert mode(flawless) == "full"
    add_entry(playbook, "Terms and conditions. " * 600, kind="document")
    assert (mode(Profile()), mode(flawless)) == ("full", "preload")
    catalog.configure(playbook, ADMIN, withhold_rate=0)
    assert mode(flawless) == "full"


def test_without_the_embedding_model_keywords_serve_and_the_gate_says_so(playbook, shop, monkeypatch):
    def unavailable(*args):
        raise OSError("no route to the hub")

    monkeypatch.setattr(embeddings, "_embed", unavailable)
    prepared = given(playbook, "forgotten password")
    assert [entry.key for entry in prepared.served] == [shop["password"]]
    assert "embedding model failed" in prepared.record.detail["fault"]


def test_fetching_what_a_context_lacked_is_one_miss(agent_api, shop):
    context_id = agent_api.post("context", {"task": "I forgot my password"})["context_id"]
    document = agent_api.get(f"documents/{shop['warranty']}?context_id={context_id}")
    assert document["miss"]
    assert document["text"].startswith(f"[{shop['warranty']}] The warranty")
    agent_api.get(f"entries/{shop['warranty']}?context_id={context_id}")
    assert not agent_api.get(f"documents/{shop['password']}?context_id={context_id}")["miss"]
    assert Fetch.objects.get().entry.key == shop["warranty"]
    agent_api.get(f"documents/{shop['warranty']}?context_id=nonsense", expect=422)
    agent_api.get("documents/nothing-00001", expect=404)


def test_reading_a_document_is_a_miss_only_for_an_agent(agent_api, shop):
    Api("reviewer").get(f"entries/{shop['warranty']}")
    Api("viewer").get(f"documents/{shop['warranty']}", expect=403)
    assert not Fetch.objects.exists()
    agent_api.get(f"entries/{shop['warranty']}")
    assert Fetch.objects.count() == 1
