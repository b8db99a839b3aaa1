"""The examples as a reader runs them. Only the models, the agent's and the server's, are stand-ins."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.client.conftest import Served
from tests.fixtures.model import StandInModel, UseTool
from tests.fixtures.replies import LESSON, findings, operation, plan
from tests.fixtures.site import eventually

CLIENT = Path(__file__).parents[2] / "client"
ADVICE = "Give store credit for an order paid by gift card."


@pytest.fixture(scope="module")
def support(client_site):
    served = Served(client_site, "support")
    served.ask("PATCH", "", selection="full")
    served.approve("Greet the customer.")
    served.drop("get_order", "$.warehouse_log")
    return served


@pytest.fixture
def agents_sdk_python(tmp_path):
    """The SDK's package is named `agents`, like the server's, so it needs an environment of its own."""
    if not (uv := shutil.which("uv")):
        pytest.skip("uv is needed to make an environment for the OpenAI Agents SDK.")
    folder = tmp_path / "env"
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, folder], check=True, cwd=tmp_path)
    install = [uv, "pip", "install", "-q", "-p", folder]
    done = subprocess.run([*install, "openai-agents"], capture_output=True, text=True, cwd=tmp_path)
    if done.returncode:
        pytest.skip(f"The OpenAI Agents SDK cannot be installed here: {done.stderr}")
    subprocess.run([*install, CLIENT], check=True, cwd=tmp_path)
    return folder / "bin" / "python"


def run_example(python, name, env):
    """The model looks the order up, fetches the omitted fields back, and wrongly refunds it."""
    with StandInModel() as model:
        model.script(
            "",
            UseTool("get_order", {"order_id": "1002"}),
            lambda asked: UseTool("fetch_payload", {"ref": re.search('ref="(.+?)"', asked.user)[1]}),
            UseTool("refund_order", {"order_id": "1002"}),
            "Refunded.",
        )
        command = [python, CLIENT / "examples" / name, "Refund order 1002"]
        done = subprocess.run(
            command, env={**env, **model.env()}, capture_output=True, text=True, timeout=600
        )
    assert (done.returncode, done.stdout) == (0, "Refunded.\n"), done.stderr
    assert "gift card" in model.requests[1].user and "dock-7" not in model.requests[1].user
    assert "dock-7" in model.requests[2].user
    return model.requests


def check_reported(run):
    assert (run["task"], run["outcome"]["success"]) == ("Refund order 1002", False)
    assert run["context_id"] and "store credit" in run["outcome"]["feedback"]
    used = [message["name"] for message in run["messages"] if message["role"] == "tool"]
    assert used == ["get_order", "fetch_payload", "refund_order"]
    assert "Greet the customer." in run["messages"][0]["content"]
    assert len(run["tools"]) == 4


def test_the_anthropic_loop_learns_a_lesson_without_disturbing_its_cached_prefix(support, client_env):
    support.ask("PATCH", "", reflect=True)
    support.site.model.script("reflector", findings(LESSON))
    support.site.model.script("curator", plan(operation(content=ADVICE)))
    before = run_example(sys.executable, "anthropic_loop.py", client_env)
    check_reported(support.runs()[-1])
    [delta] = eventually(lambda: support.ask("GET", "/deltas?status=pending")["items"])
    support.ask("PATCH", "", reflect=False)
    support.ask("POST", "/deltas/approve", ids=[delta["id"]])

    after = run_example(sys.executable, "anthropic_loop.py", client_env)
    assert ADVICE not in before[0].system and ADVICE in after[0].body["system"][1]["text"]
    first = before[0].body
    assert first["system"][0]["cache_control"] == {"type": "ephemeral"}
    for request in before + after:
        assert (request.body["tools"], request.body["system"][0]) == (first["tools"], first["system"][0])
    assert after[-1].body["messages"][:3] == after[1].body["messages"]


def test_the_openai_agents_sdk_runs_beside_the_client(support, client_env, agents_sdk_python):
    requests = run_example(
        agents_sdk_python, "openai_agents_sdk.py", {**client_env, "AGENT_MODEL": "stand-in"}
    )
    assert "Greet the customer." in requests[0].system
    check_reported(support.runs()[-1])
