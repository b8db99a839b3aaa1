"""Long role-play scripts that each need several of 698 documents. Nothing was tuned on this set."""

from argparse import Namespace
from collections import Counter

import numpy as np

from agents.gate import reports
from benchmarks.preloading.common import ask, make_playbook, print_row, read_lines, teach
from playbooks.formats import Item
from playbooks.serving import candidates, context, snapshots
from playbooks.text.embeddings import embed

FOLDS = 7
Task = tuple[str, list[str]]


def run(options: Namespace) -> None:
    documents = read_lines(options.data / "selection" / "banking_documents.jsonl")
    keys = {row["id"]: f"doc-{number:05}" for number, row in enumerate(documents, 1)}
    items = [Item(row["content"], "Entries", keys[row["id"]], "document", row["title"]) for row in documents]
    tasks = [
        (
            row["user_scenario"]["instructions"],
            [keys[name] for name in dict.fromkeys(row["required_documents"])],
        )
        for row in read_lines(options.data / "selection" / "banking_tasks.jsonl")
    ]
    playbook = make_playbook("banking", items, selection="preload")
    snapshot = snapshots.current(playbook)
    print(f"\nBanking: {len(items)} documents of {snapshot.tokens:,} tokens; {len(tasks)} tasks\n")
    print_row("Scorer", "Recall at 10", "At 30", "Loaded", "Tokens", "Calibration error")
    print_row(*["---"] * 6)
    nearest = [np.argsort(-snapshot.closeness(embed(task)))[:30] for task, _ in tasks]
    print_row(
        "Plain cosine",
        *recalls(tasks, [[snapshot.entries[i].key for i in top] for top in nearest]),
        *[""] * 3,
    )
    report("Local, no runs", tasks, [ask(playbook, task) for task, _ in tasks])

    # Neighbours in the file are often variants of one script, so each fold is a block of it.
    given, popular = [], []
    size = -(-len(tasks) // FOLDS)
    for start in range(0, len(tasks), size):
        past = tasks[:start] + tasks[start + size :]
        teach(playbook, past)
        commonest = [key for key, _ in Counter(key for _, cited in past for key in cited).most_common(30)]
        for task, _ in tasks[start : start + size]:
            given.append(ask(playbook, task))
            popular.append(commonest)
    print_row("The most cited, whatever the task", *recalls(tasks, popular), *[""] * 3)
    report(f"Local, {len(tasks) - size} runs", tasks, given)


def recall(tasks: list[Task], found: list[list[str]]) -> str:
    shares = [
        len(set(keys) & set(needed)) / len(needed) for (_, needed), keys in zip(tasks, found, strict=True)
    ]
    return f"{np.mean(shares):.1%}"


def recalls(tasks: list[Task], ranked: list[list[str]]) -> list[str]:
    return [recall(tasks, [keys[:top] for keys in ranked]) for top in (10, 30)]


def report(name: str, tasks: list[Task], given: list[context.Prepared]) -> None:
    rows = [candidates.of_context(each.record) for each in given]
    pairs = [
        (row["probability"], row["key"] in needed)
        for (_, needed), top in zip(tasks, rows, strict=True)
        for row in top[: reports.CALIBRATED]
    ]
    _, error = reports.calibration(*np.array(pairs).T)
    print_row(
        name,
        *recalls(tasks, [[row["key"] for row in top] for top in rows]),
        recall(tasks, [[entry.key for entry in each.served] for each in given]),
        f"{np.mean([each.record.tokens for each in given]):,.0f}",
        f"{error:.3f}",
    )
