"""A web process. One thread tends every connection, so a slow client never holds a request thread.

gunicorn starts and watches the processes, and waitress speaks HTTP in each.
"""

import socket
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from gunicorn.workers.base import Worker
from waitress import create_server, wasyncore

from filmroom.runtime.serve.requests import SLOWEST_RATE, Channel, Refusal
from playbooks.limits import MEGABYTE

IDLE_SECONDS = 75  # Longer than clients and proxies keep theirs, so we never close one being reused.
LARGEST_BODY = 1100 * MEGABYTE  # An upload of traces. Django holds each route to its own limit.
LARGEST_IN_MEMORY = 2 * MEGABYTE  # A larger body waits in a temporary file.
# A body is read before anyone knows who sent it, so all that a process holds at once share this much room.
ROOM_FOR_BODIES = 2 * LARGEST_BODY
LARGEST_UNSENT = 16 * MEGABYTE  # A request's thread waits for its client only beyond this.
# Python lets a computing thread run for 5 ms before another gets a turn, and a context needs dozens of turns.
# Shorter turns cost throughput, so they are used only beside a long request, such as an import.
USUAL_TURN, SHORT_TURN, LONG_REQUEST = sys.getswitchinterval(), 0.0001, 0.3  # Seconds.


class WebProcess(Worker):
    def run(self) -> None:
        self.started: dict[int, float] = {}  # When each thread took up its request.
        watched: dict[int, Any] = {}
        server = create_server(
            self.respond,
            map=watched,
            sockets=[socket.socket(fileno=self.sockets[0].detach())],
            threads=settings.FILMROOM_WEB_THREADS,
            ident="Filmroom",
            backlog=2048,
            connection_limit=1000,
            channel_timeout=max(IDLE_SECONDS, settings.FILMROOM_STALL_TIMEOUT + 1),  # It drops stalls too.
            recv_bytes=MEGABYTE // 4,
            inbuf_overflow=LARGEST_IN_MEMORY,
            max_request_body_size=LARGEST_BODY,
            outbuf_high_watermark=LARGEST_UNSENT,
            outbuf_overflow=16 * LARGEST_UNSENT,  # Answers stay in memory, so that they need no free disk.
            clear_untrusted_proxy_headers=False,  # The settings say which of them to believe.
            log_socket_errors=False,
        )
        server.channel_class = Channel
        channels = server.active_channels.values()
        checked = 0.0
        while self.alive:
            wasyncore.poll2(0.1 if self.started else 0.5, watched)
            has_long = any(time.monotonic() - at > LONG_REQUEST for at in list(self.started.values()))
            sys.setswitchinterval(SHORT_TURN if has_long else USUAL_TURN)
            if time.monotonic() - checked > 0.5:
                checked = time.monotonic()
                self.notify()
                drop_stalled(list(channels))
                make_room(list(channels))
        server.accepting = False
        deadline = time.monotonic() + self.cfg.graceful_timeout
        while time.monotonic() < deadline and any(map(_is_busy, channels)):
            wasyncore.poll2(0.1, watched)

    def respond(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        is_trusted = {environ["REMOTE_ADDR"], "*"} & set(self.cfg.forwarded_allow_ips)  # Loopback by default.
        if is_trusted and environ.get("HTTP_X_FORWARDED_PROTO") == "https":
            environ["wsgi.url_scheme"] = "https"
        self.started[threading.get_ident()] = time.monotonic()
        try:
            return self.wsgi(environ, start_response)
        finally:
            del self.started[threading.get_ident()]


def _is_busy(channel: Any) -> bool:
    return bool(channel.request or channel.requests or channel.total_outbufs_len)


def drop_stalled(channels: list[Any]) -> None:
    """Close each connection whose client trickles a request, or has stopped in a request or an answer."""
    seconds = settings.FILMROOM_STALL_TIMEOUT
    stopped = f"The request stopped arriving for {seconds} seconds. Send it again."
    trickled = f"The request arrived at under {SLOWEST_RATE:,} bytes a second for too long. Send it again."
    for channel in channels:
        with channel.outbuf_lock:  # Or a slow request's answer could be caught just before it is sent.
            is_silent = time.time() - channel.last_activity >= seconds
            if channel.total_outbufs_len:
                if is_silent:
                    channel.handle_close()
            elif _is_arriving(channel) and (is_silent or channel.request.seconds_behind > seconds):
                _turn_away(channel, HTTPStatus.REQUEST_TIMEOUT, stopped if is_silent else trickled)


def make_room(channels: list[Any]) -> None:
    """Close the connections with the largest unfinished bodies, until the rest fit."""
    held = sum(request.body_bytes_received for channel in channels for request in list(channel.requests))
    cause = "Too many large uploads are arriving at once. Send it again shortly."
    for channel in sorted(filter(_is_arriving, channels), key=lambda each: each.request.body_bytes_received):
        size = channel.request.body_bytes_received
        held += size
        if held > ROOM_FOR_BODIES and size >= LARGEST_IN_MEMORY:
            _turn_away(channel, HTTPStatus.SERVICE_UNAVAILABLE, cause)


def _is_arriving(channel: Any) -> bool:
    return bool(channel.request and not channel.requests)


def _turn_away(channel: Any, status: HTTPStatus, cause: str) -> None:
    line, headers, body = Refusal(channel.request, status, cause).to_response()
    headers += [("Connection", "close"), ("Content-Length", str(len(body)))]
    head = "".join(f"{name}: {value}\r\n" for name, value in headers)
    with suppress(OSError):
        channel.socket.send(f"HTTP/1.1 {line}\r\n{head}\r\n".encode() + body)
    channel.handle_close()
