"""Locks and child processes that the kernel cleans up, so that `kill -9` leaves nothing stale."""

import ctypes
import fcntl
import functools
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

PR_SET_PDEATHSIG = 1
LOG_BYTES = 20 * 1024 * 1024


def say(message: str) -> None:
    """Progress goes to standard error; standard output is for results."""
    print(message, file=sys.stderr, flush=True)


def python(module: str, *arguments: str) -> list[str]:
    # -P: a folder named `agents` where the user stands must not shadow our package.
    return [sys.executable, "-P", "-m", module, *arguments]


def try_lock(file: IO[Any] | int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def die_with(parent: int, death_signal: signal.Signals) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(death_signal))
    if os.getppid() != parent:
        os._exit(1)


def spawn(
    command: Sequence[str | Path], log: Path | None, death_signal: signal.Signals, **options: Any
) -> "subprocess.Popen[bytes]":
    """Start a child that is sent `death_signal` if this process dies. Call from the main thread."""
    tie = functools.partial(die_with, os.getpid(), death_signal)
    # Its own session keeps Ctrl-C from reaching it: the parent decides the order of stopping.
    options |= {"stdin": subprocess.DEVNULL, "start_new_session": True, "preexec_fn": tie}
    if log is None:
        return subprocess.Popen(command, **options)
    with log.open("ab") as output:
        return subprocess.Popen(command, stdout=output, stderr=output, **options)


def finish(child: "subprocess.Popen[bytes]", timeout: float) -> None:
    """Wait for a child that was asked to stop, and kill it if it does not."""
    try:
        child.wait(timeout)
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def trim(log: Path) -> None:
    """Keep one older generation. Copy and truncate, since a child holds the file open for appending."""
    if log.exists() and log.stat().st_size > LOG_BYTES:
        log.with_suffix(".log.1").write_bytes(log.read_bytes())
        os.truncate(log, 0)


def last_words(log: Path) -> str:
    """The line of a log's end that most likely says why its writer stopped."""
    lines = [line.strip() for line in log.read_text(errors="replace").splitlines()[-8:] if line.strip()]
    fatal = [line for line in lines if "FATAL" in line or "PANIC" in line]
    return (fatal or lines or ["it logged nothing"])[-1]
