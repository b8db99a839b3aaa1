"""`filmroom doctor --call-models`, and the schemas that it tries."""

import json
import re

import pytest
from click.testing import CliRunner

from agents import probes
from agents.llm.adapters.strict import BOUNDS, for_strict_mode
from agents.llm.schemas import one_of, record, some, text
from agents.models import ModelCall, ModelPause
from filmroom.cli import main
from playbooks import catalog
from tests.fixtures.model import Refusal, Status
from tests.fixtures.playbooks import ADMIN

COUNT = len(probes.PROBES)


@pytest.fixture
def obedient(db, model):
    model.always("check", lambda asked: json.loads(re.search(r"\{.*\}", asked.user)[0]))
    return model


def doctor(*flags):
    result = CliRunner().invoke(main, ["doctor", *flags])
    return result.exit_code, [line for line in result.stdout.splitlines() if line[8:].startswith("Call")]


def parts(schema):
    yield schema
    nested = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for part in filter(None, [*nested, *schema.get("anyOf", []), schema.get("items")]):
        yield from parts(part)


def assert_is_strict(schema):
    for part in parts(schema):
        assert not part.keys() & {*BOUNDS, "default"}
        assert "type" in part or "anyOf" in part or list(part) == ["$ref"]
        if part.get("type") == "object":
            assert (part["required"], part["additionalProperties"]) == (list(part["properties"]), False)


def test_no_call_is_made_unasked(obedient):
    assert (doctor(), obedient.requests) == ((0, []), [])


def test_each_schema_gets_one_call_and_its_cost_is_told(obedient):
    status, lines = doctor("--call-models")
    assert (status, len(obedient.requests), len(lines)) == (0, COUNT, COUNT + 1)
    assert re.search(r"screen, \$0\.\d{4}: anthropic:claude-haiku-5-5, \d+ tokens in", lines[0])
    total = sum(call.cost for call in ModelCall.objects.all())
    assert total > 0 and lines[-1].endswith(f"{COUNT} made with this shell's settings, for ${total:.4f}")


def test_a_playbooks_own_model_is_tried_and_an_unknown_price_is_not_called_free(playbook, obedient):
    catalog.configure(playbook, ADMIN, models={"reflector": "openai:ours"})
    _, lines = doctor("--call-models")
    assert "reflector, price unknown: openai:ours" in lines[2]
    assert lines[-1].endswith("and 1 have no price")


def test_each_failure_is_told_with_its_cause_and_not_repeated(obedient):
    obedient.script("check", Refusal("reasoning_extraction"), Status(400, "Schema too complex"), "Hello")
    status, lines = doctor("--call-models")
    assert (status, len(obedient.requests)) == (1, COUNT)
    for line, cause in zip(
        lines, ["reasoning_extraction", "Schema too complex", "was invalid"], strict=False
    ):
        assert line.startswith("fault") and cause in line
    assert lines[3].startswith("ok")


def test_a_bad_key_is_tried_once_for_each_model_and_pauses_no_worker(obedient):
    obedient.always("check", Status(401))
    status, lines = doctor("--call-models")
    assert (status, len(obedient.requests), ModelPause.objects.count()) == (1, 2, 0)
    assert "did not accept the API key" in lines[0]


def test_with_no_model_it_says_what_to_set(db):
    status, lines = doctor("--call-models")
    assert status == 1 and "ANTHROPIC_API_KEY" in lines[0] and "0 made" in lines[-1]


def test_every_schema_suits_strict_mode_and_asks_for_no_field_that_claude_refuses(obedient, settings):
    obedient.use("openai")
    settings.FILMROOM_MODEL = "openai:gpt-5"
    assert [result.error for result in probes.run_all()] == [None] * COUNT
    for asked in obedient.requests:
        wanted = asked.body["response_format"]["json_schema"]
        assert wanted["strict"]
        assert_is_strict(wanted["schema"])
        names = {name for part in parts(wanted["schema"]) for name in part.get("properties", {})}
        assert not names & {"reasoning", "thinking", "trace"}


def test_a_narrow_schema_keeps_its_bounds_in_words():
    strict = for_strict_mode(record(format=some({"anyOf": [one_of([1]), one_of(["a"]), text(9)]}, 0, 2)))
    assert_is_strict(strict)
    field = strict["properties"]["format"]
    assert field["description"] == "(minItems: 0, maxItems: 2)"
    assert [part["type"] for part in field["items"]["anyOf"]] == ["integer", "string", "string"]
