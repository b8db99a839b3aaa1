"""The process that keeps one embedded server running for as long as anyone holds a lease on it.

It belongs to no command, so commands may overlap and end in any order. See `leases` for the locks.
"""

import os
import shutil
import signal
import sys
import time

from filmroom.runtime import places
from filmroom.runtime.embedded import SERVERS, Server
from filmroom.runtime.processes import finish, trim, try_lock

POLL_SECONDS = 0.05


def keep(server: Server, keeper_lock: int) -> None:
    users = os.open(server.lock_file("users"), os.O_RDWR)
    log = places.log_file(server.name)
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))

    def wanted() -> bool:
        time.sleep(POLL_SECONDS)
        dismissed = os.fstat(keeper_lock).st_size > 0
        return not (signals or dismissed or try_lock(users))

    while True:
        with server.lock_file("alive").open("a") as alive:
            while not try_lock(alive):  # Processes of an earlier server are still on their way out.
                if not wanted():
                    return
            child = server.launch(alive.fileno())
        while child.poll() is None:
            trim(log)
            if not wanted():
                child.send_signal(server.stop_signal)
                finish(child, timeout=60)
                return
        if child.returncode > 0:  # It refuses to run, which whoever waits for it must hear.
            sys.exit(child.returncode)
        time.sleep(0.5)


if __name__ == "__main__":
    try:
        keep(SERVERS[sys.argv[1]], int(sys.argv[2]))
    finally:
        shutil.rmtree(places.sockets(sys.argv[1]), ignore_errors=True)
