"""Installs both packages outside the checkout and walks through docs/start.md with them.

It downloads and builds for minutes, so its name keeps it out of a plain `pytest`. It checks the last commit:

    uv run pytest tests/installs/check_installs.py
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.fixtures import site as sites
from tests.fixtures.model import StandInModel, UseTool
from tests.fixtures.replies import LESSON, findings, operation, plan

CHECKOUT = Path(__file__).parents[2]
ADVICE = "Give store credit for an order paid by gift card."


def run(*command, **env):
    done = subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(params=["wheel", "git"])
def packages(request, tmp_path, monkeypatch):
    """What to install for the server and for the client. No source is left for either to lean on."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FILMROOM_CLIENT_TIMEOUT", "120")
    for name in ("VIRTUAL_ENV", "PYTHONPATH", "DJANGO_SETTINGS_MODULE"):
        monkeypatch.delenv(name, raising=False)
    run("git", "clone", "--quiet", CHECKOUT, "clone")
    shutil.copytree("clone/client/examples", "examples")
    if request.param == "git":
        run("git", "clone", "--quiet", "--bare", "clone", "filmroom.git")
        url = f"git+{(tmp_path / 'filmroom.git').as_uri()}"
        found = url, f"{url}#subdirectory=client"
    else:
        for source in ("clone", "clone/client"):
            run("uv", "build", "--quiet", "--out-dir", "dist", source)
        found = [next(tmp_path.glob(f"dist/{name}-*.whl")) for name in ("filmroom", "filmroom_client")]
    shutil.rmtree("clone")
    return found


def install_beside_the_agents_sdk(client):
    def state():
        files = sorted(Path("agent").glob("lib/*/site-packages/agents/**/*.py"))
        assert files
        versions = set(run("uv", "pip", "freeze", "-p", "agent").splitlines())
        return versions, {file: hashlib.sha256(file.read_bytes()).digest() for file in files}

    run("uv", "venv", "--quiet", "-p", sys.executable, "agent")
    run("uv", "pip", "install", "--quiet", "-p", "agent", "openai-agents")
    versions, files = state()
    run("uv", "pip", "install", "--quiet", "-p", "agent", client)
    new_versions, new_files = state()
    assert new_files == files
    assert new_versions > versions
    assert not [line for line in new_versions if re.match(r"(django|filmroom)[ =]", line)]
    assert list(Path("agent").glob("lib/*/site-packages/filmroom_client/py.typed"))
    run("uv", "pip", "check", "-p", "agent")


def test_an_installed_server_and_client_run_the_review_loop(packages, make_site, page, tmp_path, monkeypatch):
    server, client = packages
    folders = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    run("uv", "tool", "install", "--quiet", "-p", sys.executable, server, **folders)
    install_beside_the_agents_sdk(client)
    monkeypatch.setattr(sites, "FILMROOM", [str(tmp_path / "bin" / "filmroom")])
    faults = []
    page.set_default_timeout(120_000)
    page.on("response", lambda answer: answer.status >= 400 and faults.append(answer.url))
    page.on("pageerror", lambda error: faults.append(str(error)))

    with StandInModel() as model:
        model.script("reflector", findings(LESSON))
        model.script("curator", plan(operation(content=ADVICE)))
        model.always("reflector", findings())
        model.script("", UseTool("refund_order", {"order_id": "1002"}), "Refunded.", "Store credit.")
        site = make_site(**model.env()).serve()

        page.goto(site.admin_link)
        page.get_by_label("Username").fill("ada")
        page.get_by_label("Password").fill("correct horse battery")
        page.get_by_role("button", name="Create account").click()
        page.get_by_role("button", name="New playbook").click()
        page.get_by_label("For a first try").check()
        page.locator("#create [name=name]").fill("Support")
        page.get_by_role("button", name="Create", exact=True).click()
        page.wait_for_url("**/playbooks/support/**")
        token = site.run("token", "create", "my-agent", "--role", "agent", "--playbook", "support").stdout
        env = {"FILMROOM_URL": site.url, "FILMROOM_TOKEN": token, "FILMROOM_CLIENT_HOME": str(tmp_path / "c")}
        assert "Connected" in run("agent/bin/filmroom-client", "status", "support", **env)

        def agent():
            run("agent/bin/python", "examples/openai_agents_sdk.py", AGENT_MODEL="x", **env, **model.env())
            return model.asked("")[-1].system

        assert ADVICE not in agent()
        sites.eventually(lambda: site.api("GET", "/playbooks/support/deltas", token.strip())[1]["count"])
        page.goto(f"{site.url}/playbooks/support/inbox/")
        expect(page.locator("main")).to_contain_text(ADVICE)
        with page.expect_response(lambda answer: answer.request.method == "POST"):
            page.keyboard.press("a")
        assert ADVICE in agent()

        tabs = page.locator("nav[aria-label=Playbook] a").evaluate_all("links => links.map(a => a.href)")
        assert len(tabs) >= 5
        for address in tabs:
            page.goto(address)
            rules = page.evaluate("[...document.styleSheets].map(sheet => sheet.cssRules.length)")
            assert len(rules) >= 2 and all(rules), address
    assert not faults
