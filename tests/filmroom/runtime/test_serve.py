"""`filmroom serve`, as real processes."""

import os
import signal
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.fixtures.processes import family, first, living
from tests.fixtures.site import eventually

pytestmark = pytest.mark.skipif(not Path("/proc/self").exists(), reason="Reads processes from /proc.")


def test_an_installation_survives_every_kill_and_stops_clean(make_site, model):
    model.always("reflector", {"diagnosis": "It went well.", "lessons": []})
    site = make_site(**model.env()).serve()
    assert site.admin_link.startswith(site.url)
    site.run("user", "create", "ada", "--role", "admin", input="correct horse battery\n")
    token = site.run("token", "create", "bot", "--role", "admin").stdout.strip()
    assert site.api("POST", "/playbooks", token, {"slug": "kept"})[0] in (200, 201)

    second = site.run("serve", "--port", "0", check=False)
    assert second.returncode == 1
    assert "already running" in second.stderr

    parts = ["children web", "children worker", "bin/postgres", "valkey-server"]
    killed = [first(site, part) for part in parts]
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: all(first(site, part) not in (None, *killed) for part in parts))
    eventually(lambda: site.request("GET", "/healthz")[0] == 200)
    site.api(
        "POST", "/playbooks/kept/runs", token, {"id": "1", "messages": [{"role": "user", "content": "Hi"}]}
    )
    eventually(lambda: site.api("GET", "/playbooks/kept/runs/1", token)[1]["status"] == "reflected")

    before = family(site.server.popen.pid)
    site.server.stop(signal.SIGKILL)
    eventually(lambda: not living(before))

    site.serve("--port", urlsplit(site.url).port)
    assert site.api("GET", "/playbooks/kept", token)[0] == 200
    after = family(site.server.popen.pid)
    assert site.server.stop(signal.SIGINT) == 0
    assert living(after) == []
    assert "first admin" not in site.server.output


def test_a_port_in_use_is_reported_before_anything_starts(make_site):
    site = make_site()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = site.run("serve", "--port", port, check=False)
    assert done.returncode == 1
    assert f"port {port}: Address already in use" in done.stderr
    assert not (site.home / "postgres").exists()
