"""Share the embedded servers between `serve` and any number of commands.

Each server has three file locks, which the kernel releases however their processes end:

- `users`: shared by everyone who needs the server. Whoever gets it exclusively knows that nobody does.
- `keeper`: held by the one keeper process. Writing into the file dismisses it.
- `alive`: inherited by all the server's processes, so it is free only once the last has gone.
"""

import fcntl
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filmroom.runtime import places
from filmroom.runtime.embedded import SERVERS, Server
from filmroom.runtime.errors import SetupError
from filmroom.runtime.processes import last_words, python, try_lock

START_SECONDS = 300  # Recovery after a crash may replay a long log.


class Lease:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.keeper: subprocess.Popen[bytes] | None = None
        self.pid = os.getpid()
        self.users = server.lock_file("users").open("a")
        fcntl.flock(self.users, fcntl.LOCK_SH)

    def revive(self) -> None:
        """Start a keeper unless one is running."""
        with self.server.lock_file("keeper").open("a") as lock:
            if not try_lock(lock):
                return
            if self.keeper:
                self.keeper.wait()
            lock.truncate(0)
            self.server.prepare()
            self.server.claim_sockets()
            with places.log_file(self.server.name).open("ab") as log:
                self.keeper = subprocess.Popen(
                    python("filmroom.runtime.keeper", self.server.name, str(lock.fileno())),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )

    def wait(self) -> None:
        log = places.log_file(self.server.name)
        deadline = time.monotonic() + START_SECONDS
        while not self.server.answers():
            if (self.keeper and (self.keeper.poll() or 0) > 0) or time.monotonic() > deadline:
                raise SetupError(f"{self.server.title} did not start: {last_words(log)} (see {log})")
            self.revive()
            time.sleep(0.03)

    def release(self) -> None:
        """The last user to leave returns only when the server has stopped."""
        if os.getpid() != self.pid:  # A forked web process unwinds its parent's stack as it exits.
            return
        with self.users, self.server.lock_file("keeper").open("a") as lock:
            if try_lock(self.users):
                print("stop", file=lock, flush=True)
                fcntl.flock(lock, fcntl.LOCK_EX)
                if self.keeper:
                    self.keeper.wait()


@contextmanager
def servers(*wanted: Server) -> Iterator[list[Lease]]:
    """Have the embedded servers (all, by default) running, except where an external one is named."""
    with ExitStack() as stack:
        leases = []
        for server in wanted or SERVERS.values():
            if server.is_embedded():
                lease = Lease(server)
                stack.callback(lease.release)
                lease.revive()
                leases.append(lease)
        for lease in leases:
            lease.wait()
        yield leases
