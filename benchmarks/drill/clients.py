"""Agents and a reviewer. They use HTTP only, repeat what gets no answer, and note what is acknowledged."""

import http.client
import itertools
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.drill import script
from benchmarks.drill.ledger import Decision, Ledger, Unanswered
from tests.fixtures.site import Site

AGENTS = 4
PATIENCE = 120  # Seconds for which a request is repeated.
PLAYBOOK = "/playbooks/drill"


class Surprise(Exception):
    pass


class Clients:
    def __init__(self, site: Site, ledger: Ledger) -> None:
        self.site, self.ledger = site, ledger
        self.tokens = {
            role: site.run("token", "create", role, "--role", role).stdout.strip()
            for role in ("agent", "reviewer", "admin")
        }
        self.rush = threading.Event()  # While it is set, nobody pauses between requests.
        self.reviewing = threading.Event()  # While it is clear, decisions pile up.
        self._numbers = itertools.count()
        self._outcomes: defaultdict[int, Iterator[int]] = defaultdict(itertools.count)  # By release.
        self._harmful: int | None = None  # The release under which every run fails.

    def seed(self) -> None:
        self._ask("admin", "POST", "/playbooks", {"slug": "drill"})
        for content in script.SEEDS:
            self._add(content)
        self.ledger.keys = [
            entry["key"] for entry in self._ask("admin", "GET", f"{PLAYBOOK}/entries")["items"]
        ]

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Each finishes the request that it has begun, so the ledger ends with nothing in doubt."""
        done = threading.Event()

        def repeat(step: Callable[[], None], pause: float) -> None:
            while not done.is_set():
                try:
                    step()
                except Exception as error:
                    self.ledger.surprises.append(repr(error))
                self.rush.wait(pause)

        steps = [(self.report, 2)] * AGENTS + [(self.review, 0.2)]
        threads = [threading.Thread(target=repeat, args=step, daemon=True) for step in steps]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
        for thread in threads:
            thread.join()

    def start_canary(self, *, is_harmful: bool) -> None:
        """Half of production gets the newest release, which holds one more entry."""
        self._ask("admin", "PATCH", PLAYBOOK, {"staged": True})
        release = self._add(script.ON_TRIAL[is_harmful])
        rollout = self._ask("admin", "POST", f"{PLAYBOOK}/promote", {"release": release, "share": 0.5})
        if is_harmful:
            self._harmful = release
        else:
            self.ledger.sides = {rollout["production"], release}

    def _add(self, content: str) -> int:
        delta = self._ask("admin", "POST", f"{PLAYBOOK}/deltas", {"op": "add", "content": content})
        return self._ask("admin", "POST", f"{PLAYBOOK}/deltas/approve", {"ids": [delta["id"]]})["release"]

    def report(self) -> list[int]:
        """Returns the release that each turn was served."""
        number = next(self._numbers)
        task, turns = script.task(number), script.turns(number)
        conversation = {"conversation": str(number)} if turns > 1 else {}
        messages: list[dict[str, str]] = []
        releases, served = [], set()
        for turn in range(1, turns + 1):
            given = self._ask("agent", "POST", f"{PLAYBOOK}/context", {"task": task, **conversation})
            releases.append(given["release"])
            served |= {entry["key"] for entry in given["entries"]}
            messages.append({"role": "user", "content": task if turn == 1 else f"And part {turn}?"})
            messages.append({"role": "assistant", "content": f"Part {turn} is done."})
            name = f"{number}-{turn}" if conversation else str(number)
            run = {"id": name, "context_id": given["context_id"], "messages": messages, **conversation}
            if turn == turns:
                run["cited"] = list(script.verdicts(number, self.ledger.keys))
                run["outcome"] = {"success": self._succeeds(given["release"]), "source": "check"}
            for _ in range(2 if number % 10 == 0 else 1):  # As if the first answer had been lost.
                self._ask("agent", "POST", f"{PLAYBOOK}/runs", run)
            self.ledger.runs[number] = sorted(served)
        if self._harmful is None:
            self.ledger.draws[number] = releases
        return releases

    def _succeeds(self, release: int) -> bool:
        """One run in ten fails on each side, so chance cannot halt the harmless canary."""
        return release != self._harmful and next(self._outcomes[release]) % 10 < 9

    def review(self) -> None:
        if self.reviewing.wait(0.2):
            for delta, status in self.decisions_due():
                self._decide(delta, status)

    def decisions_due(self) -> list[tuple[dict[str, Any], str]]:
        pending = self._ask("reviewer", "GET", f"{PLAYBOOK}/deltas?status=pending&limit=1000")["items"]
        taught = [(delta, script.lesson_in(delta["content"])) for delta in pending if delta["op"] == "add"]
        return [(delta, status) for delta, name in taught if name and (status := script.decision(name))]

    def retry(self, number: int) -> None:
        self._ask("admin", "POST", f"{PLAYBOOK}/runs/{number}/retry")

    def is_served(self) -> bool:
        """One try at a context, which must hold the playbook."""
        status, answer = self._send("agent", "POST", f"{PLAYBOOK}/context", {"task": script.SEEDS[0]})
        return status == 200 and script.SEEDS[0] in answer["text"]

    def _decide(self, delta: dict[str, Any], status: str) -> None:
        if delta["id"] in self.ledger.decisions:
            raise Surprise(f"Delta {delta['id']} was {status}, and is pending again.")
        path = f"{PLAYBOOK}/deltas/{'approve' if status == 'approved' else 'reject'}"
        body = {"ids": [delta["id"]], "versions": [delta["version"]]}
        answer = self._ask("reviewer", "POST", path, body, done_already=f"already {status}")
        self.ledger.decisions[delta["id"]] = Decision(status, delta["content"], answer.get("release"))

    def _ask(self, role: str, method: str, path: str, body: Any = None, done_already: str = "") -> Any:
        """`done_already` is how a 409 tells a repeat that an earlier try got through."""
        deadline = time.monotonic() + PATIENCE
        is_repeat = False
        while True:
            sent = time.monotonic()
            status, answer = self._send(role, method, path, body)
            if status != 503 or sent > deadline:
                break
            self.ledger.unanswered.append(Unanswered(path, sent, time.monotonic()))
            is_repeat = True
            time.sleep(0.5)
        if is_repeat and status == 409 and done_already and done_already in answer["detail"]:
            return {}
        if status != 200:
            raise Surprise(f"{method} {path} answered {status}: {answer}")
        return answer

    def _send(self, role: str, method: str, path: str, body: Any) -> tuple[int, Any]:
        """No answer counts as a 503."""
        headers = {"Authorization": f"Bearer {self.tokens[role]}", "Content-Type": "application/json"}
        try:
            status, text = self.site.request(method, f"/api/v1{path}", body and json.dumps(body), headers)
            return status, json.loads(text) if status < 500 else text
        except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
            return 503, repr(error)
