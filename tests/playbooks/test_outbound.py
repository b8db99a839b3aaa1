"""Addresses are judged as text. The only connections are to the test's own listener."""

import socket
import time
from contextlib import suppress

import pytest

from playbooks import outbound
from playbooks.errors import Invalid


@pytest.mark.parametrize(
    "address",
    [
        *["127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"],
        *["224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"],
        "2002:a00:1::",
    ],
)
def test_inner_addresses_are_not_public(address):
    assert not outbound.is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_outer_addresses_are_public(address):
    assert outbound.is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_loopback_is_refused_before_anything_is_sent(listener, settings, host):
    settings.FILMROOM_ALLOW_PRIVATE_URLS = False
    with pytest.raises(Invalid, match="FILMROOM_ALLOW_PRIVATE_URLS"):
        outbound.post(f"http://{host}:{listener.server_port}/", b"{}")
    assert listener.received == []


@pytest.mark.parametrize(
    "url", ["", "ftp://localhost/", "http://", "http://a:b@localhost/", "http://localhost:x/", "http://[::1/"]
)
def test_malformed_urls_are_refused(listener, url):
    with pytest.raises(Invalid):
        outbound.check_url(url)


def test_it_connects_to_the_address_that_it_checked(listener, monkeypatch):
    real, names = socket.getaddrinfo, []

    def look_up(host, *args, **kwargs):
        names.append(host)
        return real("127.0.0.1", *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    answer = outbound.post(f"http://agent.test:{listener.server_port}/né?a=1", b"[1]", {"X-Key": "k"})
    request = listener.received[0]
    assert names == ["agent.test", "127.0.0.1"]
    assert (answer.status, request.path, request.body) == (200, "/n%C3%A9?a=1", b"[1]")
    assert (request.headers["Host"], request.headers["X-Key"]) == (f"agent.test:{listener.server_port}", "k")


def test_a_redirect_is_not_followed(listener):
    listener.answer = lambda request: (307, b"", ("Location", f"{listener.url}/elsewhere"))
    assert outbound.post(listener.url, b"{}").status == 307
    assert len(listener.received) == 1


def test_a_trickling_answer_is_cut_off(listener):
    def trickle(request):
        with suppress(OSError):
            request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            for _ in range(100):
                request.wfile.write(b" ")
                time.sleep(0.05)

    listener.answer = trickle
    with pytest.raises(outbound.Unreachable, match="did not answer within"):
        outbound.post(listener.url, b"{}", seconds=0.2)


def test_hanging_up_is_not_an_answer(listener):
    listener.answer = lambda request: None
    with pytest.raises(outbound.Unreachable, match="could not be reached"):
        outbound.post(listener.url, b"{}")
