"""Installs four agent frameworks, and has each chat with a stand-in model through the connect page's snippet.

It downloads for minutes, so its name keeps it out of a plain `pytest`. It needs uv, and Node 22 or later:

    uv run pytest tests/installs/check_frameworks.py

With RECORD=1 it also rewrites recordings/, which the quick tests replay.
"""

import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from bs4 import BeautifulSoup
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from playbooks.intake.telemetry import SETTLE
from tests.fixtures.model import StandInModel, UseTool
from tests.fixtures.site import eventually
from tests.fixtures.telemetry import INSTRUCTIONS, RECORDINGS, TICKET, TURNS, check_run

PROGRAMS = Path(__file__).parent / "programs"
ORDER = {"order_id": "41"}
REPLIES = [
    *(UseTool("get_order", ORDER), "It has shipped."),
    *(UseTool("cancel_order", ORDER), "It is cancelled."),
    "You are welcome.",
]
FRAMEWORKS = r"pydantic-ai|openai-agents|langgraph|langchain|openinference|ai@|@ai-sdk"


def run(*command, env=None):
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_python(name, snippet):
    """Returns the command that runs the chat, and what was installed."""
    run("uv", "venv", "--quiet", "-p", sys.executable, "env")
    run("uv", "pip", "install", "--quiet", "-p", "env", *packages_of(snippet))
    Path("snippet.py").write_text(snippet)
    shutil.copy(PROGRAMS / f"{name}_chat.py", "chat.py")
    return ["env/bin/python", "chat.py"], run("uv", "pip", "freeze", "-p", "env").split()


def install_node(name, snippet):
    packages = [*packages_of(snippet), "zod", "@ai-sdk/openai@4"]
    if name == "vercel_ai_6":  # As the page's note says.
        packages = [package for package in packages if not re.match("ai@|@ai-sdk", package)]
        packages += ["ai@6", "@ai-sdk/openai@3"]
        snippet = re.sub(".*(@ai-sdk/otel|registerTelemetry).*", "", snippet)
    Path("package.json").write_text("{}")
    run("npm", "install", *packages)
    Path("snippet.mjs").write_text(snippet)
    shutil.copy(PROGRAMS / "vercel_ai_chat.mjs", "chat.mjs")
    installed = json.loads(run("npm", "ls", "--json"))["dependencies"]
    return ["node", "chat.mjs"], [f"{package}@{about['version']}" for package, about in installed.items()]


def packages_of(snippet):
    return shlex.split(snippet.splitlines()[0].partition(" install ")[2])


@pytest.fixture
def site(make_site, listener):
    """A real server, behind a relay that keeps what the exporters send."""
    site = make_site().serve()
    site.token = site.run("token", "create", "check", "--role", "admin").stdout.strip()
    site.api("POST", "/playbooks", site.token, {"slug": "support"})

    def relay(request):
        names = ("Authorization", "Content-Type", "Transfer-Encoding")
        headers = {name: request.headers[name] for name in names if name in request.headers}
        body = iter([request.body]) if headers.pop("Transfer-Encoding", "") else request.body
        status, text = site.request("POST", request.path, body, headers)
        return status, text.encode()

    listener.answer = relay
    return site


def record(name, bodies, seen, installed):
    """Stack traces and the resource's attributes describe the machine, so they are left out."""
    requests = [MessageToDict(ExportTraceServiceRequest.FromString(body)) for body in bodies]
    for resource in (resource for request in requests for resource in request["resourceSpans"]):
        del resource["resource"]
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            for event in span.get("events", []):
                event["attributes"] = [a for a in event["attributes"] if a["key"] != "exception.stacktrace"]
    versions = [package for package in installed if re.match(FRAMEWORKS, package)]
    text = json.dumps({"versions": versions, "seen": seen, "requests": requests}, indent=1)
    assert str(Path.cwd()) not in text and "site-packages" not in text
    (RECORDINGS / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


@pytest.mark.parametrize("name", ["pydantic_ai", "openai_agents", "langgraph", "vercel_ai", "vercel_ai_6"])
def test_a_three_turn_chat_becomes_one_run(name, site, listener, web, settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings.ALLOWED_HOSTS = ["127.0.0.1"]
    answer = web.get("/playbooks/support/connect/", headers={"Host": urlsplit(listener.url).netloc})
    page = BeautifulSoup(answer.text, "html.parser")
    exports, snippet = (page.find(id=f"snippet-{id_}").text for id_ in ("exporter", name.removesuffix("_6")))
    assert listener.url in exports
    command, installed = (install_node if "vercel" in name else install_python)(name, snippet)

    token = site.run("token", "create", "agent", "--role", "agent", "--playbook", "support").stdout.strip()
    with StandInModel() as model:
        model.script("", *REPLIES)
        # None of the caller's variables, which could turn on an export to a vendor.
        env = {"PATH": os.environ["PATH"], "FILMROOM_TOKEN": token, **model.env("openai")}
        run("sh", "-c", f"{exports}\n{shlex.join([*command, TICKET, INSTRUCTIONS, *TURNS])}", env=env)

    assert len(model.requests) == len(REPLIES)
    last = model.requests[-1].body
    history = [
        {"role": "system", "content": last.get("instructions")},
        *last.get("input", last.get("messages")),
    ]
    seen = [*history, {"role": "assistant", "content": REPLIES[-1]}]
    if os.environ.get("RECORD"):
        record(name, [request.body for request in listener.received], seen, installed)

    def get(path):
        return site.api("GET", f"/playbooks/support/{path}", site.token)[1]

    eventually(lambda: REPLIES[-1] in str(get(f"runs/{TICKET}")))
    time.sleep(SETTLE.total_seconds())  # Any turn that is still waiting.
    check_run(get, seen)
