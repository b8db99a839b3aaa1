"""Reading a request: how well its client keeps up, and what happens if its body cannot be stored."""

import json
import logging
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from django.conf import settings
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser

from filmroom.runtime.errors import upload_not_stored

log = logging.getLogger(__name__)

SLOWEST_RATE = 1000  # Bytes a second.


class Refusal:
    """An answer that is given without Django, in the form of waitress's own errors."""

    def __init__(self, request: HTTPRequestParser, status: HTTPStatus, cause: str) -> None:
        self.status, self.cause = status, cause
        self.is_for_page = "HX_REQUEST" in request.headers  # A page shows plain text beside its form.

    def to_response(self, ident: str | None = None) -> tuple[str, list[tuple[str, str]], bytes]:
        kind, body = "application/json", json.dumps({"detail": self.cause})
        if self.is_for_page:
            kind, body = "text/plain; charset=utf-8", self.cause
        return f"{self.status.value} {self.status.phrase}", [("Content-Type", kind)], body.encode()


class Body(OverflowableBuffer):
    """After a write fails, the rest is read and discarded: most clients read no answer until all is sent."""

    failure = ""

    def append(self, data: bytes) -> None:
        if self.failure:
            return
        try:
            super().append(data)
        except OSError as error:
            self.failure = str(upload_not_stored(error))
            log.error(self.failure)
            with suppress(OSError):  # Closing tries the write again, and frees the space all the same.
                self.close()


class Request(HTTPRequestParser):
    def __init__(self, adjustments: Any) -> None:
        super().__init__(adjustments)
        self.heard_at = time.monotonic()
        # How far the client lags behind the slowest rate. Being ahead earns nothing for later.
        self.seconds_behind = 0.0

    def parse_header(self, header: bytes) -> None:
        super().parse_header(header)
        if self.body_rcv is not None:
            self.body_rcv.buf = Body(self.adj.inbuf_overflow)

    def received(self, data: bytes) -> int:
        now = time.monotonic()
        # A longer gap that did not end the connection was the server's: it was busy with an earlier request.
        gap = min(now - self.heard_at, settings.FILMROOM_STALL_TIMEOUT)
        self.heard_at, self.seconds_behind = now, max(self.seconds_behind + gap - len(data) / SLOWEST_RATE, 0)
        used: int = super().received(data)
        if self.completed and self.body_rcv is not None and (cause := self.body_rcv.buf.failure):
            self.error = Refusal(self, HTTPStatus.SERVICE_UNAVAILABLE, cause)
        return used


class Channel(HTTPChannel):
    parser_class = Request
