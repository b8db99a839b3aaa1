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
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from bs4 import BeautifulSoup
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.traces import decode_spans
from tests.fixtures.model import StandInModel, UseTool
from tests.fixtures.site import Site, eventually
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


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    try:
        site.serve()
        site.admin, site.agent = (
            site.run("token", "create", role, "--role", role).stdout.strip() for role in ("admin", "agent")
        )
        yield site
    finally:
        site.stop()


@pytest.fixture
def relay(site, listener):
    """It stands before the real server, and keeps what the exporters send."""

    def forward(request):
        names = ("Authorization", "Content-Type", "Transfer-Encoding")
        headers = {name: request.headers[name] for name in names if name in request.headers}
        body = iter([request.body]) if headers.pop("Transfer-Encoding", "") else request.body
        status, text = site.request("POST", request.path, body, headers)
        return status, text.encode()

    listener.answer = forward
    return listener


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
def test_a_three_turn_chat_becomes_one_run(name, site, relay, web, settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings.ALLOWED_HOSTS = ["127.0.0.1"]
    slug = name.replace("_", "-")
    site.api("POST", "/playbooks", site.admin, {"slug": slug})
    catalog.create_playbook(slug, OPERATOR)  # The page is read in this process.
    answer = web.get(f"/playbooks/{slug}/connect/", headers={"Host": urlsplit(relay.url).netloc})
    page = BeautifulSoup(answer.text, "html.parser")
    exports, snippet = (page.find(id=f"snippet-{id_}").text for id_ in ("exporter", name.removesuffix("_6")))
    assert relay.url in exports
    command, installed = (install_node if "vercel" in name else install_python)(name, snippet)

    with StandInModel() as model:
        model.script("", *REPLIES)
        # None of the caller's variables, which could turn on an export to a vendor.
        env = {"PATH": os.environ["PATH"], "FILMROOM_TOKEN": site.agent, **model.env("openai")}
        run("sh", "-c", f"{exports}\n{shlex.join([*command, TICKET, INSTRUCTIONS, *TURNS])}", env=env)

    assert len(model.requests) == len(REPLIES)
    last = model.requests[-1].body
    history = [
        {"role": "system", "content": last.get("instructions")},
        *last.get("input", last.get("messages")),
    ]
    seen = [*history, {"role": "assistant", "content": REPLIES[-1]}]
    if os.environ.get("RECORD"):
        record(name, [request.body for request in relay.received], seen, installed)

    def get(path):
        return site.api("GET", f"/playbooks/{slug}/{path}", site.admin)[1]

    # A turn that is still waiting has no run to answer to its trace's id.
    spans = [
        span for request in relay.received for span in decode_spans(request.body, "application/x-protobuf")
    ]
    traces = {span["trace_id"] for span in spans}
    assert len(traces) == len(TURNS)
    eventually(lambda: all("messages" in get(f"runs/{trace_id}") for trace_id in traces))
    check_run(get, seen)
