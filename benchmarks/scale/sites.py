"""The two installations: reaching each over HTTP, and running a function inside it."""

import http.client
import json
import multiprocessing
import os
import re
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from urllib.parse import urlencode

SLUG, NEIGHBOURS = "desk", ("north", "south", "east")
PERSON, PASSWORD = "benchmark", "a throwaway password"
CSRF = "a" * 32
API, PAGES = f"/api/v1/playbooks/{SLUG}", f"/playbooks/{SLUG}"
# No model and no server of the caller's is ever used.
FOREIGN = re.compile(r"DATABASE_URL|REDIS_URL|(FILMROOM_(?!CACHE|EMBEDDING)|ANTHROPIC_|OPENAI_|TYPESAFE_).*")


class Site:
    """An installation with `size` entries in its main playbook."""

    def __init__(self, home: Path, size: int, is_tiny: bool = False) -> None:
        self.home, self.size, self.is_tiny = home, size, is_tiny
        self.env = {name: value for name, value in os.environ.items() if not FOREIGN.fullmatch(name)}
        self.env |= {"FILMROOM_HOME": str(home), "DJANGO_SETTINGS_MODULE": "filmroom.settings"}
        self.address = self.token = self.session = ""
        self.pid = 0

    def rounds(self, usual: int) -> int:
        return min(usual, 2) if self.is_tiny else usual

    def inside(self, function: str, *args: Any) -> Any:
        """Call `module.function` of this package, or any `path:function`, in a process on this site."""
        name = function if ":" in function else f"{__package__}.{function}"
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_call, self.env, name, args).result()

    @contextmanager
    def served(self) -> Iterator["Site"]:
        """`filmroom serve`, with its default settings."""
        log = self.home.with_suffix(".txt")
        command = [sys.executable, "-m", "filmroom.cli", "serve", "--port", "0"]
        with (
            log.open("w") as file,
            subprocess.Popen(command, env=self.env, stdout=file, stderr=file) as serve,
        ):
            try:
                while not (found := re.search(r"running at http://([\w.:]+)\S*\n", log.read_text())):
                    if serve.poll() is not None:
                        raise SystemExit(log.read_text())
                    time.sleep(0.2)
                self.address, self.pid = found[1], serve.pid
                self.token, self.session = self.inside("sites.credentials")
                yield self
            finally:
                serve.terminate()


def prepared(size: int, scratch: Path, options: Namespace) -> Site:
    """A seeded installation in `scratch`. With `--seeds`, it is a copy of one that is kept there."""
    home, folder = scratch / str(size), (options.seeds or scratch).absolute()
    seed, finished = Site(folder / str(size), size), folder / f"{size}.done"
    if not finished.exists():
        if seed.home.exists():
            raise SystemExit(f"{seed.home} holds an unfinished seeding. Delete it, and run this again.")
        print(f"Seeding {size:,} entries", flush=True)
        print(seed.inside("seed.fill", size), flush=True)
        finished.touch()
    if options.seeds:
        subprocess.run(["cp", "-a", seed.home, home], check=True)  # Unlike shutil, it keeps owners.
    return Site(home, size, options.tiny)


class Visitor:
    """One kept-alive connection, as a browser or an agent's client has."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.connection = http.client.HTTPConnection(site.address, timeout=120)

    def __enter__(self) -> "Visitor":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def upload(self, path: str, text: str) -> bytes:
        return self._send(path, text, {"Authorization": f"Bearer {self.site.token}"})

    def api(self, path: str, body: Any = None) -> Any:
        headers = {"Authorization": f"Bearer {self.site.token}", "Content-Type": "application/json"}
        return json.loads(self._send(path, None if body is None else json.dumps(body), headers))

    def page(self, path: str, form: dict[str, Any] | None = None, *, htmx: bool = False) -> str:
        headers = {"Cookie": f"csrftoken={CSRF}; sessionid={self.site.session}", "X-CSRFToken": CSRF}
        headers |= {"Content-Type": "application/x-www-form-urlencoded"}
        headers |= {"HX-Request": "true"} if htmx else {}
        return self._send(path, None if form is None else urlencode(form, doseq=True), headers).decode()

    def get(self, path: str) -> bytes:
        """A page or an answer of the API, unparsed. The playbook's own address only ever redirects."""
        headers = {"Cookie": f"sessionid={self.site.session}", "Authorization": f"Bearer {self.site.token}"}
        return self._send(path, None, headers, 302 if path == f"{PAGES}/dashboard/" else 299)

    def _send(self, path: str, body: str | None, headers: dict[str, str], highest: int = 299) -> bytes:
        self.connection.request("GET" if body is None else "POST", path, body and body.encode(), headers)
        answer = self.connection.getresponse()
        data = answer.read()
        if answer.status > highest:
            raise http.client.HTTPException(f"{path} answered {answer.status}: {data[:300]!r}")
        return data


def signed_in() -> Any:
    """Django's test client, as the benchmark's admin."""
    from django.contrib.auth.models import User
    from django.test import Client

    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.get(username=PERSON))
    return client


def credentials() -> tuple[str, str]:
    from filmroom.accounts import tokens
    from playbooks.actors import OPERATOR

    token = tokens.create_token(f"benchmark-{time.time_ns()}", "admin", OPERATOR)
    return token, signed_in().cookies["sessionid"].value


def _call(env: dict[str, str], function: str, args: tuple[Any, ...]) -> Any:
    os.environ.clear()
    os.environ.update(env)
    from filmroom.runtime.database import migrated

    with migrated():
        return resolve_name(function)(*args)
