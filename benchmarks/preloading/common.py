"""Filling a playbook and asking it, through the functions that the API calls."""

import csv
import gzip
import json
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agents.gate import contexts, training
from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.formats import Item, Outline
from playbooks.models import Playbook
from playbooks.review import similarity
from playbooks.runs import record
from playbooks.serving import context
from playbooks.traces import Trace
from playbooks.transfer import imports


def make_playbook(slug: str, items: list[Item], **settings: Any) -> Playbook:
    playbook = catalog.create_playbook(slug, OPERATOR, reflect=False, **settings)
    imports.import_outline(playbook, Outline("json", ["Entries"], items), slug, OPERATOR, approve=True)
    similarity.embed_missing(playbook)
    playbook.refresh_from_db()
    return playbook


def teach(playbook: Playbook, past: Iterable[tuple[str, list[str]]]) -> None:
    """Replace the playbook's runs with ones that hold only a task and the keys cited, and train."""
    playbook.runs.all().delete()
    for task, cited in past:
        record.record_run(playbook, Trace(task=task, messages=[], cited=cited), OPERATOR)
    training.train(playbook)


def ask(playbook: Playbook, task: str, max_entries: int | None = None) -> context.Prepared:
    return contexts.prepare(playbook, task, max_entries=max_entries)


def read_lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def metatool_requests(folder: Path) -> list[tuple[str, str]]:
    """Distinct requests, each with its tool, in a fixed random order."""
    with gzip.open(folder / "metatool_single.csv.gz", "rt", encoding="utf-8", newline="") as file:
        rows = sorted({row["Query"]: row["Tool"] for row in csv.DictReader(file)}.items())
    random.Random(0).shuffle(rows)
    return rows


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
