"""`filmroom serve`: start everything, restart what dies, and stop it all on a signal."""

import http.client
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import IO, Any

from filmroom.runtime import places
from filmroom.runtime.errors import SetupError
from filmroom.runtime.leases import Lease, servers
from filmroom.runtime.processes import finish, last_words, python, say, spawn, trim, try_lock
from filmroom.runtime.serve import web

CHILDREN = "filmroom.runtime.children"
WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
STOP_SECONDS = 5  # A model call can take minutes; a job cut short is picked up again after the next start.


class Child:
    def __init__(self, name: str, *descriptors: int) -> None:
        self.name, self.descriptors = name, descriptors
        self.log = places.log_file(name)
        self.pause = 0.0
        self.restart_at: float | None = None
        self.start()

    def start(self) -> None:
        command = python(CHILDREN, self.name, *map(str, self.descriptors))
        self.process = spawn(command, self.log, signal.SIGKILL, pass_fds=self.descriptors)
        self.started = time.monotonic()
        self.restart_at = None

    def tend(self) -> None:
        trim(self.log)
        if self.process.poll() is None:
            return
        now = time.monotonic()
        if self.restart_at is None:
            self.pause = min(self.pause * 2 + 0.5, 30) if now - self.started < 30 else 0
            self.restart_at = now + self.pause
            say(f"The {self.name} process ended with status {self.process.returncode}; restarting it.")
        if now >= self.restart_at:
            self.start()


def _stop(children: list[Child]) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    for child in children:
        child.process.terminate()
    for child in children:
        finish(child.process, max(deadline - time.monotonic(), 0))


def _claim_home() -> IO[str]:
    lock = (places.in_home("locks") / "serve").open("a+")
    deadline = time.monotonic() + 1  # One that was just killed may not have let go yet.
    while not try_lock(lock):
        if time.monotonic() > deadline:
            with lock:
                lock.seek(0)
                raise SetupError(
                    f"Filmroom is already running from {places.home()} (process {lock.read()}). "
                    "Stop it, or give this one another FILMROOM_HOME."
                )
        time.sleep(0.1)
    lock.truncate(0)
    print(os.getpid(), end="", file=lock, flush=True)
    return lock


def _stop_on_signals() -> None:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        numbers.append(signal.SIGHUP)

    def stop(*_: Any) -> None:
        for number in numbers:  # Stopping takes seconds at most, and is not to be cut short.
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, stop)


def _prepare(demo: bool) -> str:
    command = python(CHILDREN, "prepare", *(["demo"] if demo else []))
    with spawn(command, None, signal.SIGKILL, stdout=subprocess.PIPE) as child:
        try:
            output, _ = child.communicate()
        finally:
            child.kill()
    if child.returncode:
        raise SystemExit(1)  # It has said why.
    return output.decode().strip()


def _await_health(host: str, port: int, children: list[Child]) -> None:
    while True:
        for child in children:
            if child.process.poll() is not None:
                raise SetupError(
                    f"The {child.name} process did not start: {last_words(child.log)} (see {child.log})"
                )
        with suppress(OSError), closing(http.client.HTTPConnection(host, port, timeout=1)) as probe:
            probe.request("GET", "/healthz?reads")
            if probe.getresponse().status == 200:
                return
        time.sleep(0.1)


def _watch(leases: list[Lease], children: list[Child]) -> None:
    while True:
        time.sleep(0.5)
        for lease in leases:
            lease.revive()
        for child in children:
            child.tend()


def address_of(listener: socket.socket, host: str) -> str:
    """Where people reach the site. Call it before the settings load: it lets that host name in."""
    public = os.environ.get("FILMROOM_URL", "").rstrip("/")
    allowed = os.environ.get("FILMROOM_ALLOWED_HOSTS", "")
    if host in WILDCARDS and not (public or allowed):
        say("Set FILMROOM_URL to the address that other machines use; until then only localhost is answered.")
    name = WILDCARDS.get(host, host)
    name = f"[{name}]" if ":" in name else name
    os.environ["FILMROOM_ALLOWED_HOSTS"] = f"{allowed},{name}"
    return public or f"http://{name}:{listener.getsockname()[1]}"


def serve(host: str, port: int, demo: bool, announce: Callable[[str, str], None]) -> None:
    """Run until a signal comes. `announce` gets the address and the first admin's path, once ready."""
    _stop_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(_claim_home())
        listener = stack.enter_context(web.listen(host, port))
        address = address_of(listener, host)
        leases = stack.enter_context(servers())
        admin_path = _prepare(demo)
        children = [Child("web", listener.fileno()), Child("worker")]
        stack.callback(_stop, children)
        _await_health(WILDCARDS.get(host, host), listener.getsockname()[1], children)
        announce(address, admin_path)
        _watch(leases, children)
    say("Stopped.")
