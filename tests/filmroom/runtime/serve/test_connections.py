"""Slow clients, against a real web process."""

import http.client
import json
import select
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from waitress import create_server, wasyncore

from filmroom.runtime.serve import connections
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


def test_the_largest_unfinished_body_gives_way_when_they_do_not_all_fit(monkeypatch):
    def count(environ, start_response):
        start_response("200 OK", [])
        return [b"%d" % len(environ["wsgi.input"].read())]

    monkeypatch.setattr(connections, "ROOM_FOR_BODIES", 6 * MEGABYTE)
    watched = {}
    server = create_server(count, map=watched, host="127.0.0.1", port=0, threads=1, recv_bytes=MEGABYTE)
    channels = server.active_channels.values()
    with ExitStack() as stack:
        stack.callback(wasyncore.close_all, watched)
        stack.callback(server.task_dispatcher.shutdown)

        def all_but_a_byte(size):
            client = stack.enter_context(socket.create_connection(server.socket.getsockname(), 120))
            client.sendall(b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (size + 1))
            for _ in range(size // 16_384):
                client.sendall(b" " * 16_384)
                wasyncore.poll2(0, watched)
            while size not in [each.request and each.request.body_bytes_received for each in channels]:
                wasyncore.poll2(0.1, watched)
            connections.make_room(list(channels))
            return client

        largest, smallest = all_but_a_byte(4 * MEGABYTE), all_but_a_byte(MEGABYTE)
        assert len(channels) == 2
        middling = all_but_a_byte(3 * MEGABYTE)
        status, body = answer(largest)
        assert (status, "Too many large uploads" in body["detail"], len(channels)) == (503, True, 2)
        for client, size in ((smallest, MEGABYTE), (middling, 3 * MEGABYTE)):
            client.sendall(b" ")
            while not select.select([client], [], [], 0)[0]:
                wasyncore.poll2(0.1, watched)
            assert answer(client) == (200, size + 1)
