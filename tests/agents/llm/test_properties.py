"""A model's dialect, size, parallelism and effort: their defaults, and what each does to a request."""

from dataclasses import astuple

import pytest

from agents import llm, model_properties
from agents.llm import tuning
from agents.refine.judge import Judge
from agents.refine.wording import draft_merge
from filmroom import options
from filmroom.runtime.errors import SetupError
from tests.fixtures.playbooks import ADMIN, add_entry

OWN = "http://gpu.example:8000/v1"
OPENAI, HOSTED = ("openai", "large", 0), ("hosted", "large", 0)
SMALL, LARGE = ("local", "small", 1), ("local", "large", 4)


@pytest.mark.parametrize(
    ("url", "name", "expected"),
    [
        ("", "gpt-5", OPENAI),
        ("https://eu.api.openai.com/v1", "anything", OPENAI),
        ("https://team.openai.azure.com/openai/v1/", "our-deployment", OPENAI),
        ("https://team.services.ai.azure.com/openai/v1/", "our-deployment", OPENAI),
        ("https://openrouter.ai/api/v1", "openai/gpt-5", HOSTED),
        ("https://openrouter.ai/api/v1", "meta-llama/llama-3.2-3b-instruct:free", ("hosted", "small", 0)),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini-3-flash", HOSTED),
        (OWN, "meta-llama/Llama-3.3-70B-Instruct", LARGE),
        (OWN, "Qwen/Qwen3-235B-A22B", LARGE),
        (OWN, "Mixtral-8x7B", LARGE),
        (OWN, "gpt-oss-120b", LARGE),
        (OWN, "gpt-5-mini", OPENAI),
        (OWN, "claude-sonnet-5-5", HOSTED),
        (OWN, "claude-distill-9b", SMALL),
        (OWN, "Qwen2.5-1.5B-Instruct-32bit", SMALL),
        (OWN, "smollm3", SMALL),
        (OWN, "llama3.3:70b", SMALL),
        ("http://localhost:11434/v1", "llama-70b", SMALL),
        ("https://sandbox.ai/v1", "ours", SMALL),
        ("http://[mistyped", "ours", SMALL),
    ],
)
def test_the_address_and_the_name_give_the_defaults(url, name, expected):
    assert astuple(model_properties.guess(name, url))[:3] == expected


def sent(model, settings, spec, **properties):
    settings.FILMROOM_MODEL, settings.FILMROOM_MODEL_PROPERTIES = spec, {spec: properties}
    model.script("check", {"ready": True})
    assert llm.check_connection(spec)[0]
    return model.requests[-1].body


@pytest.mark.parametrize(
    ("dialect", "fields", "is_strict"),
    [
        ("openai", {"max_completion_tokens"}, True),
        ("hosted", {"max_tokens"}, True),
        ("local", {"max_tokens", "temperature"}, None),
    ],
)
def test_each_dialect_sends_only_what_its_servers_take(db, model, settings, dialect, fields, is_strict):
    body = sent(model, settings, "openai:ours", dialect=dialect)
    assert set(body) == {"model", "messages", "response_format", *fields}
    assert body["response_format"]["json_schema"].get("strict") is is_strict


def test_effort_is_each_models_own(db, model, settings):
    settings.FILMROOM_EFFORT = "high"
    assert sent(model, settings, "anthropic:one")["output_config"]["effort"] == "high"
    assert sent(model, settings, "anthropic:two", effort="low")["output_config"]["effort"] == "low"
    assert "effort" not in sent(model, settings, "anthropic:old", effort="default")["output_config"]
    assert "reasoning_effort" not in sent(model, settings, "openai:ours")
    assert sent(model, settings, "openai:ours", effort="none")["reasoning_effort"] == "none"


def test_what_is_saved_wins_over_the_environment(db, model, settings):
    settings.FILMROOM_PROMPTS, settings.FILMROOM_LOCAL_CALLS = "full", 2
    settings.FILMROOM_MODEL_PROPERTIES = {"openai:ours": {"parallel_calls": 3, "effort": "low"}}
    tuning.save("openai:ours", {"parallel_calls": 0}, ADMIN)
    assert astuple(llm.parse_model("openai:ours").properties) == ("local", "large", 0, "low")
    assert astuple(llm.parse_model("openai:other").properties) == ("local", "large", 2, "default")


def test_a_limit_on_a_hosted_model_takes_no_place_of_a_local_one(db, model):
    queues = [llm.parse_model(spec).queue for spec in ("openai:one", "openai:two", "anthropic:three")]
    assert queues[0] == queues[1] != queues[2]


@pytest.mark.parametrize(
    ("name", "properties", "thinking"),
    [
        ("smollm3", {}, 0),
        ("qwen3:8b", {}, 4000),
        ("qwen3:8b", {"effort": "none"}, 0),
        ("smollm3", {"effort": "low"}, 4000),
    ],
)
def test_a_short_answer_leaves_room_for_thinking(playbook, model, settings, name, properties, thinking):
    assert sent(model, settings, f"openai:{name}", **properties)["max_tokens"] == 800 + thinking
    model.script("judge", {"verdict": "different"})
    model.script("curator", {"content": "Greet and thank."})
    first, second = (add_entry(playbook, text).current for text in ("Greet.", "Thank."))
    Judge(playbook).compare(first, [second])
    draft_merge(playbook, ["Greet.", "Thank."])
    assert model.asked("judge")[0].body["max_tokens"] == 30 + thinking
    assert 800 < model.asked("curator")[0].body["max_tokens"] - thinking < 820


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("large", "must be JSON"),
        ('{"openai:a": "large"}', "must be JSON"),
        ('{"qwen": {}}', "with its provider"),
        ('{"openai:a": {"size": "huge"}}', "one of small, large"),
        ('{"openai:a": {"colour": "red"}}', "no 'colour'"),
        ('{"openai:a": {"parallel_calls": "8"}}', "from 1 to 100"),
        ('{"anthropic:a": {"effort": "none"}}', "low, medium"),
    ],
)
def test_a_mistake_in_the_variable_is_named(monkeypatch, value, advice):
    monkeypatch.setenv("FILMROOM_MODEL_PROPERTIES", value)
    with pytest.raises(SetupError, match=advice):
        options.properties("FILMROOM_MODEL_PROPERTIES")
