"""For the client's tests: one real server, a playbook a test, and a line between them that can break."""

import http.client
import itertools
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from filmroom_client import Filmroom
from tests.fixtures.model import StandInModel
from tests.fixtures.site import Site

PATIENT = 120  # A loaded machine must not look like an outage.
_numbers = itertools.count(1)


class Served:
    """A playbook on the shared server, as its admin sees it."""

    def __init__(self, site, slug):
        self.site, self.slug = site, slug
        status, body = site.api("POST", "/playbooks", site.admin, {"slug": slug, "reflect": False})
        assert status == 200, body

    def ask(self, method, path, **body):
        status, answer = self.site.api(method, f"/playbooks/{self.slug}{path}", self.site.admin, body or None)
        assert status == 200, answer
        return answer

    def approve(self, *changes):
        """Each is a lesson's text or a delta's fields. Returns the live keys."""
        changes = [{"content": change} if isinstance(change, str) else change for change in changes]
        ids = [self.ask("POST", "/deltas", **{"op": "add", **change})["id"] for change in changes]
        self.ask("POST", "/deltas/approve", ids=ids)
        return [entry["key"] for entry in self.ask("GET", "/entries")["items"]]

    def drop(self, tool, path):
        self.approve({"op": "field_rule", "tool": tool, "paths": [path], "action": "drop"})

    def runs(self):
        """Oldest first, with their messages."""
        return [self.ask("GET", f"/runs/{run['id']}") for run in reversed(self.ask("GET", "/runs")["items"])]


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        line = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        line.requests.append((self.command, self.path, body))
        fault = line.fault(body) if callable(line.fault) else line.fault
        if fault == "silence":
            line.closing.wait()
        elif isinstance(fault, tuple):
            self.answer(*fault)
        elif fault != "hang up":
            server = http.client.HTTPConnection(line.target, timeout=PATIENT)
            server.request(self.command, self.path, body, dict(self.headers))
            answer = server.getresponse()
            if fault != "lose the answer":
                self.answer(answer.status, answer.read())
            server.close()

    do_GET = do_POST = do_PUT = relay

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="package")
def client_site(tmp_path_factory):
    with StandInModel() as stand_in:
        site = Site(tmp_path_factory.mktemp("client-site"), **stand_in.env())
        try:
            site.model = stand_in
            site.serve()
            site.admin = site.run("token", "create", "admin", "--role", "admin").stdout.strip()
            site.agent = site.run("token", "create", "agent", "--role", "agent").stdout.strip()
            yield site
        finally:
            site.stop()


@pytest.fixture
def served(client_site):
    return Served(client_site, f"book-{next(_numbers)}")


@pytest.fixture
def line(client_site):
    """`line.fault` is "hang up", "silence", "lose the answer", (status, body), or a function of the body."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    server.target, server.url = urlsplit(client_site.url).netloc, f"http://127.0.0.1:{server.server_port}"
    server.fault, server.requests, server.closing = None, [], threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def client_env(client_site, line, tmp_path, monkeypatch):
    monkeypatch.setenv("FILMROOM_URL", line.url)
    monkeypatch.setenv("FILMROOM_TOKEN", client_site.agent)
    monkeypatch.setenv("FILMROOM_CLIENT_HOME", str(tmp_path / "client-home"))
    monkeypatch.setenv("FILMROOM_CLIENT_TIMEOUT", str(PATIENT))
    return os.environ


@pytest.fixture
def connect(served, client_env):
    """Each client stands for a new process: it shares only the disk with the others."""
    rooms = []

    def make(**options):
        rooms.append(Filmroom(served.slug, **{"timeout": PATIENT, "pause": 3600, **options}))
        return rooms[-1]

    yield make
    for room in rooms:
        room.outbox.close(0)
        room.close()


@pytest.fixture
def client_command(client_env):
    def run(*arguments, input="", check=True):
        command = [sys.executable, "-m", "filmroom_client", *map(str, arguments)]
        done = subprocess.run(command, input=input, capture_output=True, text=True, timeout=600)
        assert not check or done.returncode == 0, done.stderr
        return done

    return run
