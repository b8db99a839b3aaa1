"""Claude through Bedrock and Vertex. Each test names a loopback address and dummy credentials."""

import pytest

from agents import llm
from agents.llm import batches, choice
from agents.llm.conversation import Ready
from agents.models import ModelCall
from tests.fixtures.model import UseTool, Verbatim

pytestmark = pytest.mark.django_db
BEDROCK, VERTEX = "bedrock:global.anthropic.claude-sonnet-5-5", "vertex:claude-sonnet-5-5"
both_clouds = pytest.mark.parametrize("spec", [BEDROCK, VERTEX])


@pytest.fixture(autouse=True)
def clouds(model, settings, monkeypatch, tmp_path):
    settings.ANTHROPIC_API_KEY = ""
    settings.AWS_REGION, settings.ANTHROPIC_BEDROCK_BASE_URL = "eu-west-1", model.url
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    settings.CLOUD_ML_REGION, settings.ANTHROPIC_VERTEX_PROJECT_ID = "europe-west1", "shop"
    settings.ANTHROPIC_VERTEX_BASE_URL, settings.FILMROOM_VERTEX_TOKEN = f"{model.url}/v1", "dummy-token"
    # Google's library looks no further when this variable names a file, even a missing one.
    for name in ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    model.always("check", {"ready": True})


@pytest.mark.parametrize(
    ("spec", "path", "authorization"),
    [
        (
            BEDROCK,
            "/model/global.anthropic.claude-sonnet-5-5/invoke",
            "AWS4-HMAC-SHA256 Credential=dummy-id/",
        ),
        (
            VERTEX,
            "/v1/projects/shop/locations/europe-west1/publishers/anthropic/models/claude-sonnet-5-5:rawPredict",
            "Bearer dummy-token",
        ),
    ],
)
def test_a_call_is_addressed_signed_and_priced(model, spec, path, authorization):
    assert llm.check_connection(spec)[0]
    (asked,) = model.requests
    assert asked.path == path
    assert asked.headers["Authorization"].startswith(authorization)
    assert asked.body["output_config"]["format"]["schema"]["required"] == ["ready"]
    assert ModelCall.objects.get().cost > 0
    assert not batches.are_offered(llm.parse_model(spec))


@both_clouds
def test_a_conversation_with_tools_is_cached_at_its_last_block_only(model, spec):
    model.script("generator", UseTool("price"), "2")
    tools = [llm.Tool("price", "", {"type": "object"})]
    conversation = llm.Conversation("generator", "", tools=tools, model=llm.usable_model(spec))
    conversation.say("Tea?")
    conversation.give_result(conversation.reply().tool_calls[0], "2")
    conversation.reply()
    body = model.requests[1].body
    assert "cache_control" not in body
    assert ["cache_control" in message["content"][-1] for message in body["messages"]] == [False, False, True]


def test_bedrocks_own_form_of_error_is_read(model, settings):
    settings.FILMROOM_MODEL = BEDROCK
    model.script("judge", Verbatim({"message": "Input is too long for requested model."}, 400))
    with pytest.raises(llm.ContextOverflow, match="400: Input is too long"):
        llm.ask("judge", "", "Ready?", Ready)


def test_credentials_that_cannot_be_read_pause_the_model(playbook, model, settings):
    settings.FILMROOM_MODEL, settings.FILMROOM_VERTEX_TOKEN = VERTEX, ""
    with pytest.raises(llm.Paused, match=r"no usable credentials.*none was not found"):
        llm.ask("judge", "", "Ready?", Ready, playbook=playbook)
    assert not model.requests


def test_it_says_what_a_cloud_lacks(settings, monkeypatch):
    settings.FILMROOM_MODEL, settings.ANTHROPIC_VERTEX_PROJECT_ID = VERTEX, ""
    assert llm.what_is_missing() == f"Set ANTHROPIC_VERTEX_PROJECT_ID to use {VERTEX}."
    settings.FILMROOM_MODEL = BEDROCK
    assert llm.what_is_missing() == ""
    monkeypatch.setitem(choice.CLOUDS, "bedrock", ("not-installed", []))
    assert "the extra “bedrock”" in llm.what_is_missing()


@pytest.mark.parametrize("workspace", ["wrkspc_1", ""])
def test_a_workspace_id_is_sent_if_there_is_one(model, settings, workspace):
    model.use("anthropic")
    settings.ANTHROPIC_WORKSPACE_ID = workspace
    assert llm.check_connection("anthropic:claude-sonnet-5-5")[0]
    assert model.requests[0].headers["anthropic-workspace-id"] == (workspace or None)
