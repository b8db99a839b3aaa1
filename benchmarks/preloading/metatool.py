"""One right tool in 199, and requests that need none."""

import json
import random
from argparse import Namespace

import numpy as np

from agents.gate import reports
from benchmarks.preloading.common import ask, make_playbook, metatool_requests, print_row, read_lines, teach
from playbooks.formats import Item
from playbooks.models import Playbook
from playbooks.serving import candidates
from playbooks.text import embeddings

TOP = 3
Requests = list[tuple[str, str]]


def run(options: Namespace) -> None:
    folder = options.data / "selection"
    tools = json.loads((folder / "metatool_tools.json").read_bytes())
    keys = {name: f"tool-{number:05}" for number, name in enumerate(tools, 1)}
    rows = [(task, keys[tool]) for task, tool in metatool_requests(folder)]
    labelled = read_lines(folder / "metatool_need_tool.jsonl")
    needless = sorted({row["query"] for row in labelled if row["label"] == "negative"})
    random.Random(0).shuffle(needless)
    half = len(needless) // 2
    past = [(task, [key]) for task, key in rows[:2000]]
    told: list[tuple[str, list[str]]] = [(task, []) for task in needless[:100]]
    asked, idle = (
        (rows[2000:3000], needless[100:half]) if options.tuning else (rows[5000:7000], needless[half:])
    )

    items = [Item(text, "Entries", keys[name]) for name, text in tools.items()]
    playbook = make_playbook("metatool", items, selection="preload")
    print(f"\nMetaTool: {len(tools)} entries; {len(asked):,} requests need one, {len(idle)} need none\n")
    print_row("Scorer", "In the top 3", "Loaded, of at most 3", "Abstained", "Calibration error")
    print_row(*["---"] * 5)
    plain_cosine(items, asked, idle)
    measure("Local, no runs", playbook, asked, idle)
    for name, runs in (
        ("Local, 200 runs", past[:200]),
        ("Local, 2,000 runs", past),
        ("Local, 2,000 runs, 100 of them `cited: []`", past[:1900] + told),
    ):
        teach(playbook, runs)
        measure(name, playbook, asked, idle)


def plain_cosine(items: list[Item], asked: Requests, idle: list[str]) -> None:
    """Its cut-off is set on these very requests, to abstain on exactly 80%, which flatters it."""
    wordings = embeddings.embed_all([item.content for item in items])
    best = (embeddings.embed_all(idle) @ wordings.T).max(axis=1)
    cutoff = np.quantile(best, 0.8)
    cosines = embeddings.embed_all([task for task, _ in asked]) @ wordings.T
    place = {item.key: index for index, item in enumerate(items)}
    right = cosines[np.arange(len(asked)), [place[key] for _, key in asked]]
    in_top = (cosines > right[:, None]).sum(axis=1) < TOP
    loaded = in_top & (cosines.max(axis=1) > cutoff)
    print_row("Plain cosine", *(f"{np.mean(each):.1%}" for each in (in_top, loaded, best <= cutoff)), "")


def measure(name: str, playbook: Playbook, asked: Requests, idle: list[str]) -> None:
    in_top, loaded, abstained, said, happened = [], [], [], [], []
    for task, key in [*asked, *((task, "") for task in idle)]:
        given = ask(playbook, task, TOP)
        top = candidates.of_context(given.record)[:TOP]
        said += [row["probability"] for row in top]
        happened += [row["key"] == key for row in top]
        if key:
            in_top.append(any(row["key"] == key for row in top))
            loaded.append(any(entry.key == key for entry in given.served))
        else:
            abstained.append(not given.served)
    _, error = reports.calibration(np.array(said), np.array(happened))
    print_row(name, *(f"{np.mean(each):.1%}" for each in (in_top, loaded, abstained)), f"{error:.3f}")
