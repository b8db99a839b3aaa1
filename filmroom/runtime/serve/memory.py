"""Returning memory to the system. Left alone, glibc keeps each thread's peak for ever."""

import ctypes
import gc
import threading
import time
from collections.abc import Callable

M_ARENA_MAX = -8
QUIET_SECONDS = 30
BUSY_SHARE = 0.02  # Of one core. An idle worker's sweeps take less.


def shrink_when_idle(*forgetters: Callable[[], None]) -> None:
    """After each busy spell, call these and give back what is free. Call it before any thread starts."""
    steps: list[Callable[[], object]] = [*forgetters, gc.collect]
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):  # Only glibc has it.
        libc.mallopt(M_ARENA_MAX, 1)  # Only the first arena can be trimmed to its end.
        steps.append(lambda: libc.malloc_trim(0))
    threading.Thread(target=_watch, args=steps, name="shrink", daemon=True).start()


def _watch(*steps: Callable[[], object]) -> None:
    was_busy = True
    while True:
        used = time.process_time()
        time.sleep(QUIET_SECONDS)
        is_busy = time.process_time() - used > QUIET_SECONDS * BUSY_SHARE
        if was_busy and not is_busy:
            for step in steps:
                step()
        was_busy = is_busy
