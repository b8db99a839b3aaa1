"""Requests to one playbook, each with a deadline, and none for a while after the server fails."""

import json
import os
import re
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

from filmroom_client import threads
from filmroom_client.errors import Refused, Unavailable
from filmroom_client.values import encode

if TYPE_CHECKING:
    import httpx2

DEFAULT_URL = "http://127.0.0.1:8000"
GATEWAY_FAULTS = (502, 503, 504)


def server_url(given: str | None) -> str:
    url = (given or os.environ.get("FILMROOM_URL") or DEFAULT_URL).strip().rstrip("/").removesuffix("/api/v1")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"Filmroom's address must look like {DEFAULT_URL}, not {url!r}.")
    if "@" in parts.netloc:
        raise ValueError("Filmroom's address must not hold a user name or password; it takes a token.")
    return url


class Transport:
    def __init__(self, url: str, playbook: str, token: str, timeout: float, pause: float) -> None:
        if not re.fullmatch(r"[\w-]+", playbook):
            raise ValueError(f"Name the playbook by its slug, such as 'support', not {playbook!r}.")
        if not re.fullmatch(r"[!-~]*", token):
            raise ValueError("The token has spaces or other characters that no Filmroom token has.")
        self.url, self.timeout, self.pause = url, timeout, pause
        self._base = f"{url}/api/v1/playbooks/{playbook}"
        self._token = token
        self._pool: tuple[int, httpx2.Client] | None = None
        self._paused_until = 0.0
        self._cause = ""

    @property
    def paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def ask(
        self, method: str, path: str, body: Any = None, *, expect: str, patience: float | None = None
    ) -> dict[str, Any]:
        """The answer, which has the field `expect`. `patience` is for callers that keep no agent waiting."""
        try:
            answer = self._request(method, path, body, patience)
        except Refused as refusal:
            if refusal.field != "context_id" or not (body and body.get("context_id")):
                raise
            # The context has expired. The request is still worth making without it.
            answer = self._request(method, path, {**body, "context_id": None}, patience)
        if expect not in answer:
            raise Unavailable(f"{self.url} gave an answer that is not Filmroom's; check the address.")
        return answer

    def _request(self, method: str, path: str, body: Any, patience: float | None) -> dict[str, Any]:
        if not self._token:
            raise Refused(401, "No token was given. Set FILMROOM_TOKEN.")
        if patience is None and self.paused:
            raise Unavailable(self._cause)
        seconds = patience or self.timeout
        content = None if method == "GET" else encode(body)
        if method == "GET" and body:
            path += "?" + urlencode({name: value for name, value in body.items() if value is not None})
        try:
            # The library times each read, which bounds neither a name look-up nor a trickling answer.
            answer = threads.start(self._send, method, path, content, seconds).result(seconds)
        except TimeoutError:
            raise self._down(f"{self.url} did not answer within {seconds:g} s.") from None
        except Exception as error:  # Besides the library's own: bad proxy settings, missing certificates.
            cause = str(error).rstrip(".") or type(error).__name__
            raise self._down(f"{self.url} cannot be reached: {cause}.") from error
        if answer.status_code in GATEWAY_FAULTS:
            raise self._down(f"{self.url} answered {answer.status_code} {answer.reason_phrase}.")
        self._paused_until = 0
        return self._read(answer)

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool and pool[0] == os.getpid():
            pool[1].close()

    def _send(self, method: str, path: str, content: bytes | None, seconds: float) -> "httpx2.Response":
        import httpx2  # Here, since Claude Code's SessionEnd hook has little time and sends nothing itself.

        pool = self._pool
        if pool is None or pool[0] != os.getpid():  # A forked worker must not share its parent's sockets.
            pool = self._pool = (os.getpid(), httpx2.Client())
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        return pool[1].request(method, self._base + path, content=content, headers=headers, timeout=seconds)

    def _down(self, cause: str) -> Unavailable:
        self._cause, self._paused_until = cause, time.monotonic() + self.pause
        return Unavailable(cause)

    def _read(self, answer: "httpx2.Response") -> dict[str, Any]:
        status = answer.status_code
        try:
            body = json.loads(answer.content)
        except ValueError:
            body = None
        if answer.is_success and isinstance(body, dict):
            return body
        detail = body.get("detail") if isinstance(body, dict) else None
        if answer.is_client_error and status not in (408, 429) and isinstance(detail, str):
            raise Refused(status, detail, body.get("field"))
        if status == 413:
            raise Refused(status, f"A proxy in front of {self.url} refused the request as too large.")
        if answer.is_redirect:
            detail = f"It redirects to {answer.headers.get('Location')}; check the address."
        elif status < 500 and not detail:
            detail = "That is not an answer of Filmroom's; check the address."
        raise Unavailable(f"{self.url} answered {status} {answer.reason_phrase}. {detail or ''}".strip())
