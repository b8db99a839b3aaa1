"""A context over HTTP. Every task is new to the server, so each is embedded."""

import itertools
import json
import subprocess
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.scale import texts
from benchmarks.scale.sites import API, SLUG, Site, Visitor
from benchmarks.scale.timing import Targets, heading, medians, row

ROUNDS, WARM_UP = 100, 20
TOP = 10
ASKED = {
    "Default settings": {},
    f"max_entries {TOP}": {"max_entries": TOP},
    "Filling 32,000 tokens": {"budget_tokens": 32_000},
}
# From the clock, since each measurement is a new process and the server remembers its last embeddings.
_numbers = itertools.count(10**7 + time.time_ns() // 10**6 % (8 * 10**7))


def new_task() -> str:
    number = next(_numbers)
    return texts.task(1 + number % 999, number)


def run(small: Site, large: Site, targets: Targets, options: Namespace) -> None:
    heading(
        f"Context, in ms: medians of {large.rounds(ROUNDS)}",
        *("Asked with", "Entries given", f"At {small.size:,}", f"At {large.size:,}", "Ratio"),
        *("Embedding", "Trivial request", "Against their sum"),
    )
    took = {}
    for label, limits in ASKED.items():
        ms, given = large.inside("context.measure", small, large, limits)
        took[label] = ms["large"]
        row(
            label,
            f"{given:.0f}",
            *(f"{ms[name]:.1f}" for name in ("small", "large")),
            targets.at_most(f"{label}, against {small.size:,} entries", ms["large"] / ms["small"], 1.5),
            *(f"{ms[name]:.1f}" for name in ("embedding", "trivial")),
            targets.at_most(
                f"{label}, against the floor", ms["large"] / (ms["embedding"] + ms["trivial"]), 2
            ),
        )
    if options.ace:
        with tempfile.TemporaryDirectory() as folder:
            large.inside("context.export", Path(folder))
            command = [options.ace, "-I", Path(__file__).with_name("rival.py"), folder, str(TOP)]
            name, ms = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        lead = ms / took[f"max_entries {TOP}"]
        shown = targets.hold("Lead over ace-framework (at least 20)", f"{lead:.0f}", lead >= 20)
        print(f"\n{name} took {ms:.0f} ms for its top {TOP}: {shown} times as long.")
    else:
        print("\nNot compared with ace-framework: give --ace.")


def measure(small: Site, large: Site, limits: dict[str, int]) -> tuple[dict[str, float], float]:
    from playbooks.text import embeddings

    few, many = Visitor(small), Visitor(large)
    answers: list[Any] = []
    steps = {
        "small": lambda _: few.api(f"{API}/context", {"task": new_task(), **limits}),
        "large": lambda _: answers.append(many.api(f"{API}/context", {"task": new_task(), **limits})),
        "embedding": lambda _: embeddings.embed(new_task()),
        "trivial": lambda _: many.api(API),
    }
    ms = medians(steps, large.rounds(ROUNDS), large.rounds(WARM_UP))
    if faults := {answer["fallback"] for answer in answers} - {None}:
        raise SystemExit(f"The gate fell back, so these times mean nothing: {faults.pop()}")
    return ms, median(len(answer["entries"]) for answer in answers)


def export(folder: Path) -> None:
    """The live entries and some tasks, with their vectors."""
    from playbooks.models import Revision
    from playbooks.text import embeddings

    live = list(Revision.objects.filter(live_entry__playbook__slug=SLUG).select_related("entry"))
    tasks = [new_task() for _ in range(11)]
    entries = [(each.entry.key, each.section, each.summary, each.content) for each in live]
    (folder / "texts.json").write_text(json.dumps({"entries": entries, "tasks": tasks}))
    np.savez(
        folder / "vectors.npz",
        entries=[np.asarray(each.embedding) for each in live],
        tasks=embeddings.embed_all(tasks),
    )
