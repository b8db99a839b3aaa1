"""32 agents at once. Each fetches a context and reports a run, without pause, and keeps its own count."""

import http.client
import time
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from benchmarks.scale import texts
from benchmarks.scale.context import new_task
from benchmarks.scale.sites import API, SLUG, Site, Visitor
from benchmarks.scale.timing import Targets, heading, row

AGENTS, SECONDS = 32, 15
REVIEW_PAUSE = 3  # Seconds.


@dataclass
class Ledger:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # By counter and key.
    contexts: list[float] = field(default_factory=list)  # Seconds.
    runs: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def run(small: Site, large: Site, targets: Targets, options: Namespace) -> None:
    lasting = large.rounds(SECONDS)
    heading(
        f"{AGENTS} agents for {lasting} s at {large.size:,} entries; times in ms",
        *(
            "",
            "Requests a second",
            "Context, median",
            "p99",
            "Run, median",
            "p99",
            "Errors",
            "Wrong counters",
        ),
    )
    for label, is_reviewed in (("Alone", False), (f"With an approval every {REVIEW_PAUSE} s", True)):
        before, ledger = large.inside("agents.counted"), Ledger()
        started = time.monotonic()
        with ThreadPoolExecutor(AGENTS + 1) as pool:
            reviewer = pool.submit(_review, large, started + lasting * is_reviewed)
            for own in pool.map(_work, [large] * AGENTS, [started + lasting] * AGENTS):
                for name, value in vars(own).items():
                    setattr(ledger, name, getattr(ledger, name) + value)
            reviewer.result()
        seconds = time.monotonic() - started
        expected, after = before + ledger.counts, large.inside("agents.counted")
        wrong = len((expected - after) + (after - expected))
        row(
            label,
            f"{(len(ledger.contexts) + len(ledger.runs)) / seconds:.0f}",
            *(
                f"{np.percentile(each, p) * 1000:.0f}"
                for each in (ledger.contexts, ledger.runs)
                for p in (50, 99)
            ),
            targets.hold(f"{label}, errors {ledger.errors[:1]}", str(len(ledger.errors)), not ledger.errors),
            targets.hold(f"{label}, counters", f"{wrong} of {len(ledger.counts):,}", not wrong),
        )


def _work(site: Site, until: float) -> Ledger:
    agent, ledger = Visitor(site), Ledger()
    while (started := time.monotonic()) < until:
        try:
            task = new_task()
            given = agent.api(f"{API}/context", {"task": task, "max_entries": 10})
            ledger.contexts.append((middle := time.monotonic()) - started)
            keys = [entry["key"] for entry in given["entries"]]
            told = {"task": task, "context_id": given["context_id"], "cited": keys[:2]}
            outcome = {"success": True, "source": "check"}
            messages = texts.messages(1, len(ledger.runs))
            agent.api(f"{API}/runs", {**told, "messages": messages, "outcome": outcome})
            ledger.runs.append(time.monotonic() - middle)
        except (OSError, http.client.HTTPException) as error:
            ledger.errors.append(repr(error))
            agent = Visitor(site)
            continue
        ledger.counts.update([("runs", ""), *(("served", key) for key in keys)])
        ledger.counts.update(("cited", key) for key in keys[:2])
    return ledger


def _review(site: Site, until: float) -> None:
    reviewer = Visitor(site)
    waiting = iter(reviewer.api(f"{API}/deltas?status=pending&limit=200")["items"])
    while time.monotonic() < until:
        chosen = next(delta for delta in waiting if delta["op"] == "add")
        reviewer.api(f"{API}/deltas/approve", {"ids": [chosen["id"]]})
        time.sleep(REVIEW_PAUSE)


def counted() -> Counter[tuple[str, str]]:
    from playbooks.models import Playbook

    playbook = Playbook.objects.get(slug=SLUG)
    counts = Counter({("runs", ""): playbook.runs.count()})
    for key, served, cited in playbook.entries.values_list("key", "served", "cited"):
        counts.update({("served", key): served, ("cited", key): cited})
    return counts
