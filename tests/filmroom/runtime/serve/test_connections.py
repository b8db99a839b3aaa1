"""Slow clients, against a real web process."""

import http.client
import json
import select
import socket
import tempfile
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlsplit

import pytest
from waitress import create_server, wasyncore

from filmroom.runtime.serve import connections, requests
from playbooks.limits import MEGABYTE

pytestmark = pytest.mark.slow

HEAD = "POST /api/v1/playbooks HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
HALVES = [
    "",
    "Content-Length: 100000\r\n\r\n{",
    "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n",
    "Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 100000000\r\n\r\n--x",
]


@pytest.fixture
def start(make_site, external_servers):
    def start(**env):
        site = make_site(**external_servers, FILMROOM_WEB_THREADS="1", **env)
        site.token = site.run("token", "create", "bot", "--role", "admin").stdout.strip()
        site.server = site.start("web", "--port", "0")
        site.url = site.server.address()
        assert site.request("GET", "/healthz")[0] == 200
        return site

    with ExitStack() as stack:

        def pause(site, half):
            client = stack.enter_context(
                socket.create_connection(("127.0.0.1", urlsplit(site.url).port), 120)
            )
            client.sendall((HEAD.format(token=site.token) + half).encode())
            return client

        start.pause = pause
        yield start


def answer(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response.status, json.loads(response.read())


def test_forty_paused_clients_block_nobody_and_may_go_on_even_as_the_server_stops(start):
    site = start(FILMROOM_STALL_TIMEOUT="600")
    paused = [start.pause(site, half) for half in HALVES * 10]

    assert site.request("GET", "/healthz")[0] == 200
    assert site.api("POST", "/playbooks", site.token, {"slug": "quick"})[0] == 200
    assert select.select(paused, [], [], 0)[0] == []

    slow = paused.pop(2)
    for client in paused:
        client.close()
    site.server.popen.terminate()
    site.server.wait_for("Handling signal: term")
    slow.sendall(b'f\r\n"slug": "slow"}\r\n0\r\n\r\n')
    status, body = answer(slow)
    assert (status, body["slug"]) == (200, "slow")
    assert site.server.popen.wait(120) == 0


def test_a_paused_client_is_told_why_it_is_dropped(start):
    site = start(FILMROOM_STALL_TIMEOUT="2")

    for client in [start.pause(site, half) for half in HALVES]:
        assert answer(client) == (
            408,
            {"detail": "The request stopped arriving for 2 seconds. Send it again."},
        )
        assert client.recv(1) == b""
    status, text = site.request(
        "POST", "/api/v1/playbooks", b" " * (33 << 20), {"Authorization": f"Bearer {site.token}"}
    )
    assert (status, "32 MB" in text) == (413, True)


def test_a_client_that_trickles_is_told_why_it_is_dropped(start):
    site = start(FILMROOM_STALL_TIMEOUT="4")
    trickling = [start.pause(site, half) for half in ("X-Endless: ", HALVES[1] + " " * 90_000)]

    for _ in range(400):
        for client in select.select(trickling, [], [], 0.2)[0]:
            status, body = answer(client)
            assert (status, "under 1,000 bytes a second" in body["detail"]) == (408, True)
            trickling.remove(client)
        if not trickling:
            break
        for client in trickling:
            client.sendall(b"x")
    assert trickling == []


class Server:
    """It runs in the test's thread, and answers with the size of the body."""

    def __init__(self, stack):
        self.stack, self.watched = stack, {}
        options = {"threads": 1, "recv_bytes": MEGABYTE, "inbuf_overflow": connections.LARGEST_IN_MEMORY}
        server = create_server(self.count, map=self.watched, host="127.0.0.1", port=0, **options)
        server.channel_class = requests.Channel
        self.address, self.channels = server.socket.getsockname(), server.active_channels.values()
        stack.callback(wasyncore.close_all, self.watched)
        stack.callback(server.task_dispatcher.shutdown)

    def count(self, environ, start_response):
        start_response("200 OK", [])
        return [b"%d" % len(environ["wsgi.input"].read())]

    def post(self, head, size=0):
        client = self.stack.enter_context(socket.create_connection(self.address, 120))
        client.sendall(f"POST / HTTP/1.1\r\n{head}".encode())
        for _ in range(size // 16_384):
            client.sendall(b" " * 16_384)
            wasyncore.poll2(0, self.watched)
        return client

    def wait_for_body(self, size):
        while size not in [each.request and each.request.body_bytes_received for each in self.channels]:
            wasyncore.poll2(0.1, self.watched)

    def finish(self, client, rest):
        client.sendall(rest)
        while not select.select([client], [], [], 0)[0]:
            wasyncore.poll2(0.1, self.watched)
        return client


@pytest.fixture
def server():
    with ExitStack() as stack:
        yield Server(stack)


@pytest.mark.parametrize(
    ("pieces", "status"),
    [
        ([(20, 20_000)] * 100, 200),  # Seconds of silence, then bytes.
        ([(25, 1), (4, 30_000)] * 10, 200),
        ([(20, 9_000)] * 3, 408),
        ([(0, 30_000), (20, 1), (20, 1)], 408),
    ],
)
def test_a_slow_upload_may_take_any_time_while_it_keeps_up(server, pieces, status):
    total, sent = sum(size for _, size in pieces) + 1, 0
    client = server.post(f"Content-Length: {total}\r\n\r\n")
    server.wait_for_body(0)
    [channel] = server.channels
    for seconds, size in pieces:
        channel.request.heard_at -= seconds
        client.sendall(b" " * size)
        server.wait_for_body(sent := sent + size)
        connections.drop_stalled([channel])
    assert answer(server.finish(client, b" " if server.channels else b""))[0] == status


@pytest.mark.parametrize(
    ("head", "rest"),
    [
        (f"Content-Length: {4 * MEGABYTE + 1}\r\n\r\n", b" "),
        (f"Transfer-Encoding: chunked\r\n\r\n{4 * MEGABYTE:x}\r\n", b"\r\n0\r\n\r\n"),
    ],
)
def test_a_full_temporary_folder_is_named_and_small_requests_go_on(server, monkeypatch, head, rest):
    monkeypatch.setattr(tempfile, "TemporaryFile", partial(open, "/dev/full"))

    status, body = answer(server.finish(server.post(head, 4 * MEGABYTE), rest))
    assert (status, "temporary folder (No space left on device)" in body["detail"]) == (503, True)
    page = http.client.HTTPResponse(
        server.finish(server.post(f"HX-Request: true\r\n{head}", 4 * MEGABYTE), rest)
    )
    page.begin()
    assert (page.headers.get_content_type(), page.read().decode()) == ("text/plain", body["detail"])
    assert answer(server.finish(server.post("Content-Length: 2\r\n\r\n"), b"{}")) == (200, 2)


def test_the_largest_unfinished_body_gives_way_when_they_do_not_all_fit(server, monkeypatch):
    def all_but_a_byte(size):
        client = server.post(f"Content-Length: {size + 1}\r\n\r\n", size)
        server.wait_for_body(size)
        connections.make_room(list(server.channels))
        return client

    monkeypatch.setattr(connections, "ROOM_FOR_BODIES", 6 * MEGABYTE)
    largest, smallest = all_but_a_byte(4 * MEGABYTE), all_but_a_byte(MEGABYTE)
    assert len(server.channels) == 2
    middling = all_but_a_byte(3 * MEGABYTE)
    status, body = answer(largest)
    assert (status, "Too many large uploads" in body["detail"], len(server.channels)) == (503, True, 2)
    for client, size in ((smallest, MEGABYTE), (middling, 3 * MEGABYTE)):
        assert answer(server.finish(client, b" ")) == (200, size + 1)
