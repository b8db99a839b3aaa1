"""python -m benchmarks.scale.locks [--seeds FOLDER] [--tiny]

Agents keep a steady pace while a person does long work on their playbook. A request's time counts from when
it was due, so a stall shows in every request that it delays.
"""

import argparse
import itertools
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.scale import texts
from benchmarks.scale.context import new_task
from benchmarks.scale.sites import API, NEIGHBOURS, PAGES, SLUG, Site, Visitor, prepared
from benchmarks.scale.timing import Targets, heading, row

PAUSE, TINY_PAUSE = 1 / 15, 1  # Seconds between two requests.
USUAL_SECONDS, RETRIES, ERASED, EXPORTS = 30, 5, 20, 3
SLOWER, ACKNOWLEDGED = 3, 1.0  # The targets: times the usual p95, and seconds.
CONTEXTS = {"here": API, "elsewhere": f"/api/v1/playbooks/{NEIGHBOURS[0]}"}

Span = tuple[float, float]


class Agents:
    """Contexts on the busy playbook and on another, and runs on the busy one: every other one is a turn."""

    def __init__(self, site: Site) -> None:
        self.site, self.stopped = site, threading.Event()
        self.pause = TINY_PAUSE if site.is_tiny else PAUSE
        self.given = Visitor(site).api(f"{API}/context", {"task": new_task(), "max_entries": 10})
        self.sent: list[tuple[str, Future[Span]]] = []

    def work(self) -> None:
        began, kinds = time.monotonic(), itertools.cycle([*CONTEXTS, "run"])
        with ThreadPoolExecutor(200) as pool:
            for number, kind in enumerate(kinds):
                due = began + number * self.pause
                if self.stopped.wait(max(due - time.monotonic(), 0)):
                    return
                self.sent.append((kind, pool.submit(self._send, kind, number, due)))

    def _send(self, kind: str, number: int, due: float) -> Span:
        with Visitor(self.site) as agent:
            if kind == "run":
                turn = {"conversation": f"talk-{number}"} if number % 2 else {}
                told = {"context_id": self.given["context_id"], "messages": texts.messages(1, number)}
                agent.api(f"{API}/runs", told | turn)
            else:
                agent.api(f"{CONTEXTS[kind]}/context", {"task": new_task(), "max_entries": 10})
        return due, time.monotonic()

    def during(self, kind: str, spans: list[Span]) -> list[float]:
        """The seconds taken by each request that overlapped one of these spans."""
        requests = [sent.result() for its_kind, sent in self.sent if its_kind == kind]
        return [end - due for due, end in requests if any(due < b and a < end for a, b in spans)]


def act(site: Site) -> dict[str, list[Span]]:
    """Do each kind of long work. Returns when it was under way."""
    spans: dict[str, list[Span]] = {}

    @contextmanager
    def doing(name: str) -> Iterator[Visitor]:
        began = time.monotonic()
        with Visitor(site) as person:
            yield person
        spans.setdefault(name, []).append((began, time.monotonic()))

    time.sleep(site.rounds(10))  # Every web process and thread has then had a request.
    with doing("Nothing"):
        time.sleep(4 if site.is_tiny else USUAL_SECONDS)
    for _ in range(site.rounds(RETRIES)):
        count = site.inside("locks.fail_runs")
        with doing(f"Retrying {count:,} runs") as person:
            person.page(f"{PAGES}/retry/", {"failed": "1"}, htmx=True)
    lessons = [texts.lesson(10**6 + number) for number in range(site.size * 5)]
    file = "## Imported\n" + "".join(f"- {lesson.content}\n" for lesson in lessons)
    with doing(f"Importing and approving {len(lessons):,} entries") as person:
        person.upload(f"{API}/import?name=rules.md&approve=true", file)
    with doing("Embedding them") as person:
        _until(lambda: not person.api(f"{API}/context", {"task": new_task(), "max_entries": 1})["fallback"])
    for _ in range(site.rounds(EXPORTS)):
        with doing("Exporting the archive") as person:
            person.get(f"{API}/export?format=json")
    with doing(f"Erasing {site.rounds(ERASED)} runs") as person:
        for number in range(site.rounds(ERASED)):
            person.page(f"{PAGES}/erase/run-{number}/", {}, htmx=True)
    return spans


def _until(is_done: Callable[[], bool]) -> None:
    while not is_done():
        time.sleep(1)


def fail_runs() -> int:
    from playbooks.models import Job, Run

    Job.objects.filter(kind="reflect", status="queued").delete()
    return Run.objects.filter(playbook__slug=SLUG, public_id__startswith="run-").update(status="failed")


def report(agents: Agents, spans: dict[str, list[Span]], targets: Targets) -> None:
    columns = ("During", "Seconds each", "Requests", "Context, p95", "Ratio", "Elsewhere, p95", "Ratio")
    title = f"Long work, beside {1 / agents.pause:.0f} requests a second; times in ms"
    heading(title, *columns, "Slowest context", "Slowest run")
    usual = {kind: np.percentile(agents.during(kind, spans["Nothing"]), 95) for kind in CONTEXTS}
    for name, times in spans.items():
        took = {kind: agents.during(kind, times) for kind in (*CONTEXTS, "run")}
        if not all(took.values()):
            row(name, targets.hold(name, "too short to measure", False))
            continue
        cells = []
        for kind in CONTEXTS:
            p95 = np.percentile(took[kind], 95)
            cells += [f"{p95 * 1000:.0f}", targets.at_most(f"{name}, {kind}", p95 / usual[kind], SLOWER)]
        slowest = max(took["run"])
        row(
            name,
            f"{np.mean([end - began for began, end in times]):.1f}",
            sum(map(len, took.values())),
            *cells,
            f"{max(took['here'] + took['elsewhere']) * 1000:.0f}",
            targets.hold(f"{name}, slowest run", f"{slowest * 1000:.0f}", slowest <= ACKNOWLEDGED),
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale.locks")
    parser.add_argument("--seeds", type=Path, help="a folder that keeps the seeded data between runs")
    parser.add_argument("--tiny", action="store_true", help="only check that the benchmark runs")
    options, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory(prefix="filmroom-benchmark-") as scratch:
        site = prepared(100 if options.tiny else 1000, Path(scratch), options)
        print(f"Synthetic data, on {os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f}")
        with site.served(), ThreadPoolExecutor(1) as pool:
            agents = Agents(site)
            working = pool.submit(agents.work)
            try:
                spans = act(site)
            finally:
                agents.stopped.set()
            working.result()
    report(agents, spans, targets)
    targets.finish()


if __name__ == "__main__":
    main()
