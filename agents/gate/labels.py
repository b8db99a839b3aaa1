"""What runs teach the preloader: which entries each task needed, and which it was offered."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q
from django.db.models.functions import Left
from numpy.typing import NDArray

from agents.gate.models import Fetch
from agents.gate.recall import Ids
from playbooks.models import Evidence, Playbook
from playbooks.serving.context import MAX_TASK_CHARS
from playbooks.text import digest

MAX_TASKS = 5000  # The newest. Each costs every web process about 3 KB.
MAX_REPEATS = 3  # Of one task, so that a busy cron job does not crowd out the rest.
SEARCHED_RUNS = 50_000


@dataclass(frozen=True)
class Label:
    task: str
    needed: Ids
    offered: NDArray[np.uint8]
    none_applied: bool


def collect(playbook: Playbook) -> tuple[Ids, list[Label]]:
    """The ids of the entries that `offered` has a bit for, and the labels, newest first."""
    entries = list(
        playbook.entries.filter(is_field_rule=False).order_by("pk").values_list("pk", "key", "created_at")
    )
    ids = np.array([pk for pk, _, _ in entries], dtype=np.int64)
    by_key = {key: pk for pk, key, _ in entries}
    born = np.array([created.timestamp() for _, _, created in entries])

    fetched: dict[Any, set[int]] = defaultdict(set)
    fetches = Fetch.objects.filter(playbook=playbook).exclude(context=None).order_by("-pk")
    asked_by = {}
    for context_id, entry_id, task in fetches.values_list("context", "entry", "context__task")[:MAX_TASKS]:
        fetched[context_id].add(entry_id)
        asked_by[context_id] = task

    runs = list(_newest_runs(playbook))
    given = Evidence.objects.filter(run__in=[run["pk"] for run in runs if run["release"]], served=True)
    served = {
        pk: np.packbits(np.isin(ids, entry_ids))
        for pk, entry_ids in given.values("run")
        .annotate(ids=ArrayAgg("entry"))
        .values_list("run", "ids")
        .iterator(100)
    }
    labels = []
    for run in runs:
        asked_by.pop(run["context"], None)
        needed = {by_key[key] for key in run["cited"] if key in by_key} | fetched[run["context"]]
        if run["cited"] and not needed:  # It cites keys that this playbook never had.
            continue
        is_needed = np.isin(ids, list(needed))
        is_unknown = not needed and run["success"] is False
        if is_unknown:
            offered = np.packbits(is_needed)  # No entry is labelled.
        elif run["release"] is not None:
            offered = np.packbits(is_needed) | served.get(run["pk"], np.uint8(0))
        else:
            # With no context on record, the agent is taken to have had the playbook of its day. If it
            # cites a later entry, the runs were uploaded before the playbook, and the dates say nothing.
            existed = born <= run["started_at"].timestamp()
            if not existed.any() or (is_needed & ~existed).any():
                existed[:] = True
            offered = np.packbits(existed)
        labels.append(Label(run["text"], ids[is_needed], offered, not needed and not is_unknown))
    for context_id, task in asked_by.items():  # No run says what else these tasks used.
        is_needed = np.isin(ids, list(fetched[context_id]))
        if task.strip():
            labels.append(Label(task, ids[is_needed], np.packbits(is_needed), False))
    return ids, labels if entries else []


def _newest_runs(playbook: Playbook) -> Iterator[dict[str, Any]]:
    told = playbook.runs.exclude(Q(cited=None) | Q(task="")).annotate(text=Left("task", MAX_TASK_CHARS))
    rows: Any = told.order_by("-pk").values(
        "pk", "text", "cited", "success", "context", "release", "started_at"
    )
    repeats: Counter[str] = Counter()
    kept = 0
    for run in rows[:SEARCHED_RUNS].iterator():
        same = digest(run["text"])
        repeats[same] += 1
        if repeats[same] <= MAX_REPEATS:
            yield run
            kept += 1
            if kept == MAX_TASKS:
                return
