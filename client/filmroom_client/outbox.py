"""Runs and outcomes that Filmroom has not taken yet: a file each, sent oldest first.

A file goes only after the server has answered, so a crash can send it twice. The server stores a run's
id once, which makes that harmless.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filmroom_client import places
from filmroom_client.errors import FilmroomError, Refused, log
from filmroom_client.transport import Transport
from filmroom_client.values import Receipt, encode

MAX_BYTES = 500 * 1024 * 1024  # A full disk would break the agent, which a lost run does not.
MAX_TRIES = 5
PATIENCE = 60.0
DAMAGED = (ValueError, TypeError)


@dataclass(frozen=True)
class Letter:
    run_id: str
    kind: str  # "run" or "outcome"
    body: dict[str, Any]
    tries: int = 0
    reason: str = ""

    @classmethod
    def read(cls, path: Path) -> "Letter":
        return cls(**json.loads(path.read_bytes()))


class Outbox:
    def __init__(self, folder: Path, transport: Transport) -> None:
        self.folder = folder
        self._transport = transport
        self._sender: threading.Thread | None = None
        self._idle = threading.Event()
        self._closed = threading.Event()

    def waiting(self, run_id: str | None = None) -> list[Path]:
        return self._files("waiting", "*" if run_id is None else places.digest(run_id))

    def refused(self) -> list[Path]:
        return self._files("refused", "*")

    def post(self, letter: Letter) -> Receipt:
        """Send a letter now, or keep it. Never raises."""
        try:
            letter = replace(letter, body=json.loads(encode(letter.body)))
        except Exception as error:  # An object's own serialiser may raise anything.
            return self._lose(letter, f"It cannot be written as JSON: {error}.")
        if self.waiting(letter.run_id):
            return self._keep(letter, "waiting", "An earlier report on this run has yet to be sent.")
        try:
            self._deliver(letter, None)
        except FilmroomError as error:
            # A wrong token or a missing playbook is no fault of the run, and someone will put it right.
            final = isinstance(error, Refused) and error.status not in (401, 404)
            return self._keep(letter, "refused" if final else "waiting", str(error))
        self.wake()
        return Receipt(letter.run_id, "sent")

    def wake(self) -> None:
        """Send in the background whatever waits, until nothing does."""
        if not (self._sender and self._sender.is_alive()) and not self._closed.is_set() and self.waiting():
            self._idle.clear()
            self._sender = threading.Thread(target=self._send_until_empty, name="filmroom", daemon=True)
            with suppress(RuntimeError):  # Python is shutting down; the next process will send them.
                self._sender.start()

    def close(self, seconds: float) -> None:
        """Give a sending that is under way a moment, so that short scripts also empty the outbox."""
        sending = self._sender and self._sender.is_alive() and not self._closed.is_set()
        if sending and not self._transport.paused:
            self._idle.wait(seconds)
        self._closed.set()

    def flush(self, patience: float = PATIENCE) -> int:
        """Try each waiting letter once, and return how many went. Raises if the server is not usable."""
        if not self.waiting():
            return 0
        from filelock import FileLock  # Here, since it is slow to import and seldom needed.

        # One sender at a time among all processes, or an old outcome could overtake its correction.
        with FileLock(self.folder / "sending.lock"):
            sent, stuck = 0, set()
            for path in self.waiting():
                if (run := path.suffixes[-2]) in stuck:
                    continue
                sent += self._send_file(path, patience)
                if path.exists():
                    stuck.add(run)
        if sent:
            log.info("Sent %d kept report(s) to Filmroom.", sent)
        return sent

    def retry_refused(self) -> None:
        for path in self.refused():
            self._move(path, "waiting")

    def _send_file(self, path: Path, patience: float) -> bool:
        try:
            letter = Letter.read(path)
        except DAMAGED:
            log.error("A kept report is damaged. It is now in %s.", self._move(path, "refused"))
            return False
        try:
            self._deliver(letter, patience)
        except FilmroomError as error:
            # If this fails too, the fault is the server's or the token's, and every letter would meet it.
            self._transport.ask("GET", "", expect="slug", patience=self._transport.timeout)
            letter = replace(letter, tries=letter.tries + 1, reason=str(error))
            places.write(path, encode(asdict(letter)))
            if isinstance(error, Refused) or letter.tries >= MAX_TRIES:
                self._announce(letter, self._move(path, "refused"))
            return False
        path.unlink(missing_ok=True)
        return True

    def _deliver(self, letter: Letter, patience: float | None) -> None:
        late = ("PUT", f"/runs/{quote(letter.run_id)}/outcome")
        method, path = ("POST", "/runs") if letter.kind == "run" else late
        answer = self._transport.ask(method, path, letter.body, expect="status", patience=patience)
        for warning in answer.get("warnings", ()):
            log.warning("Filmroom stored the %s %s. %s", *_named(letter), warning)

    def _send_until_empty(self) -> None:
        rest = self._transport.pause if self._transport.paused else 0
        while self.waiting() and not self._closed.wait(rest):
            self._idle.clear()
            try:
                self.flush()
            except (FilmroomError, OSError) as error:
                log.info("Kept reports are still waiting: %s", error)
            self._idle.set()
            rest = max(self._transport.pause, 0.1)
        self._idle.set()

    def _keep(self, letter: Letter, tray: str, reason: str) -> Receipt:
        letter = replace(letter, reason=reason)
        data = encode(asdict(letter))
        # Some clocks tick too coarsely to tell a run from the outcome that follows it.
        earlier = [int(path.name.split(".")[0]) + 1 for path in self.waiting(letter.run_id)]
        path = (
            self.folder / tray / f"{max([time.time_ns(), *earlier]):020}.{places.digest(letter.run_id)}.json"
        )
        try:
            if self._size() + len(data) > MAX_BYTES:
                return self._lose(letter, f"{reason} The outbox in {self.folder} is full.")
            places.write(path, data)
        except OSError as error:
            return self._lose(letter, f"{reason} Set FILMROOM_CLIENT_HOME to a writable folder: {error}.")
        if tray == "refused":
            self._announce(letter, path)
            return Receipt(letter.run_id, "refused", reason)
        log.warning("Filmroom: the %s %s is kept on disk, to be sent later. %s", *_named(letter), reason)
        self.wake()
        return Receipt(letter.run_id, "waiting", reason)

    def _size(self) -> int:
        total = 0
        for path in self.waiting() + self.refused():
            with suppress(FileNotFoundError):  # Just sent.
                total += path.stat().st_size
        return total

    def _files(self, tray: str, run: str) -> list[Path]:
        try:
            return sorted((self.folder / tray).glob(f"[0-9]*.{run}.json"))
        except OSError:
            return []

    def _move(self, path: Path, tray: str) -> Path:
        (self.folder / tray).mkdir(exist_ok=True)
        return path.replace(self.folder / tray / path.name)

    def _announce(self, letter: Letter, path: Path) -> None:
        log.error("Filmroom refused the %s %s. %s It is kept in %s.", *_named(letter), letter.reason, path)

    def _lose(self, letter: Letter, reason: str) -> Receipt:
        log.error("Filmroom: the %s %s is lost. %s", *_named(letter), reason)
        return Receipt(letter.run_id, "lost", reason)


def _named(letter: Letter) -> tuple[str, str]:
    return "run" if letter.kind == "run" else "outcome of run", letter.run_id
