"""How to prepare, launch and probe each embedded server."""

import os
import pwd
import shutil
import signal
import stat
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from filmroom.runtime import places, programs
from filmroom.runtime.errors import SetupError
from filmroom.runtime.processes import say, spawn


class Server(ABC):
    name: str
    title: str
    variable: str  # Names an external server to use instead.
    stop_signal: signal.Signals

    def is_embedded(self) -> bool:
        return not os.environ.get(self.variable)

    def lock_file(self, role: str) -> Path:
        return places.in_home("locks") / f"{self.name}.{role}"

    def claim_sockets(self) -> Path:
        folder = places.sockets(self.name)
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
            raise SetupError(f"{folder} belongs to someone else, so {self.title} cannot listen there.")
        return folder

    @abstractmethod
    def prepare(self) -> None:
        """Whatever is slow or can fail, done where the user sees it."""

    @abstractmethod
    def launch(self, alive: int) -> "subprocess.Popen[bytes]":
        """Start the server, which must inherit the descriptor `alive`. No earlier one is running."""

    @abstractmethod
    def answers(self) -> bool: ...


class Postgres(Server):
    name, title, variable = "postgres", "PostgreSQL", "DATABASE_URL"
    stop_signal = signal.SIGINT  # "Fast" shutdown: it does not wait for clients.

    @property
    def data(self) -> Path:
        return places.in_home() / "postgres"

    @property
    def account(self) -> pwd.struct_passwd:
        """PostgreSQL refuses to run as root."""
        return pwd.getpwnam("nobody") if places.is_root() else pwd.getpwuid(os.geteuid())

    def _inside(self, folder: Path) -> dict[str, Any]:
        """Options for a process that works on a data folder."""
        options: dict[str, Any] = {"cwd": folder, "env": {"PGDATA": str(folder), "PATH": os.defpath}}
        if places.is_root():
            options |= {"user": self.account.pw_uid, "group": self.account.pw_gid, "extra_groups": []}
            if sys.platform == "linux":
                # The child enters the folder while it is still root. Naming it through /proc then
                # needs no right to its parents, so a home under a private folder stays private.
                options["env"]["PGDATA"] = "/proc/self/cwd"
        return options

    def _run(self, folder: Path, name: str, *arguments: str, sql: str = "") -> None:
        command: list[str | Path] = [programs.program(name), *arguments]
        try:
            done = subprocess.run(command, input=sql, capture_output=True, text=True, **self._inside(folder))
        except PermissionError as error:
            raise SetupError(
                f"PostgreSQL runs as `{self.account.pw_name}`, who cannot run programs in {places.cache()}. "
                "Set FILMROOM_CACHE to a folder that every user can reach, such as /var/cache/filmroom."
            ) from error
        if done.returncode:
            raise SetupError(f"Could not create the database: {' '.join(done.stderr.split())}")

    def _make_folder(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        os.chown(folder, self.account.pw_uid, self.account.pw_gid if places.is_root() else -1)

    def prepare(self) -> None:
        programs.program("postgres")
        if not self.data.exists():
            self._create()
        if (owner := self.data.stat().st_uid) != self.account.pw_uid:
            raise SetupError(
                f"{self.data} belongs to user {owner}. Run Filmroom as the user who made it, "
                f"or hand it over: chown -R {self.account.pw_name} '{self.data}'"
            )

    def _create(self) -> None:
        say(f"Creating the database in {places.home()}")
        draft = self.data.with_suffix(".new")  # An interrupted first start leaves no half-made database.
        self._make_folder(draft)
        # The built-in provider folds the case of every script, and no upgrade of libc reorders its indexes.
        locale = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
        self._run(
            draft,
            "initdb",
            *("--username", places.DATABASE, "--auth=reject", "--encoding=UTF8", "--locale", locale),
            *("--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
            *(["--no-sync"] if _throwaway() else []),
        )
        self._run(draft, "postgres", "--single", "postgres", sql=f"CREATE DATABASE {places.DATABASE}\n")
        draft.rename(self.data)

    def launch(self, alive: int) -> "subprocess.Popen[bytes]":
        folder = self.claim_sockets()
        folder.chmod(0o711)
        self._make_folder(folder / "socket")
        # Only our own user gets in: not even other processes that run as `nobody`.
        rules = {
            "hba": "local all all peer map=owner\n",
            "ident": f'owner "{pwd.getpwuid(os.geteuid()).pw_name}" {places.DATABASE}\n',
        }
        for name, text in rules.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o644)
        # PostgreSQL would trust this file if its number had since gone to another process.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        options = {
            "listen_addresses": "",
            "port": 5432,
            "unix_socket_directories": folder / "socket",
            "hba_file": folder / "hba",
            "ident_file": folder / "ident",
            "jit": "off",  # Compiling costs more than any of our queries takes.
            "random_page_cost": 1.1,
            "dynamic_shared_memory_type": "mmap",  # Containers give /dev/shm only 64 MB.
            "log_checkpoints": "off",
        }
        if _throwaway():
            options |= {"fsync": "off", "full_page_writes": "off"}
        return spawn(
            [programs.program("postgres"), *(f"--{key}={value}" for key, value in options.items())],
            places.log_file(self.name),
            self.stop_signal,
            pass_fds=[alive],
            **self._inside(self.data),
        )

    def answers(self) -> bool:
        from psycopg import pq

        return pq.PGconn.ping(f"{places.database_url()}?connect_timeout=2".encode()) == pq.Ping.OK


class Valkey(Server):
    name, title, variable = "valkey", "Valkey", "REDIS_URL"
    stop_signal = signal.SIGTERM

    def prepare(self) -> None:
        programs.program("valkey-server")

    def launch(self, alive: int) -> "subprocess.Popen[bytes]":
        folder = self.claim_sockets()
        # It only wakes workers, so nothing is saved.
        options = ["--port", "0", "--unixsocket", str(folder / "socket"), "--save", ""]
        return spawn(
            [programs.program("valkey-server"), *options],
            places.log_file(self.name),
            self.stop_signal,
            pass_fds=[alive],
            cwd=folder,
            env={},
        )

    def answers(self) -> bool:
        import socket

        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(places.sockets(self.name) / "socket")) == 0


def _throwaway() -> bool:
    return os.environ.get("FILMROOM_UNSAFE_NO_FSYNC") == "1"


POSTGRES, VALKEY = Postgres(), Valkey()
SERVERS = {server.name: server for server in (POSTGRES, VALKEY)}
