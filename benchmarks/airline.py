"""The recorded airline runs of tau-bench and tau2, each with the answer key that the product never sees."""

import gzip
import json
import random
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from playbooks.traces import Trace, read_traces

FILES = ("tau-bench_gpt-4o-airline", "tau2_gpt-4.1_airline", "tau2_toolorchestra_airline")


@dataclass(frozen=True)
class Recorded:
    trace: Trace  # Without its outcome.
    task: int
    success: bool
    key: dict[str, Any]  # The user's script and the expected actions.


def load(data: Path, parity: str = "all") -> list[Recorded]:
    """In a fixed random order. `parity` keeps the `even` or the `odd` task ids."""
    runs = []
    for name in FILES:
        path = data / "traces" / f"{name}.json.gz"
        keys = _keys(json.loads(gzip.decompress(path.read_bytes())))
        with path.open("rb") as stream:
            for trace in read_traces(stream, path.name):
                task = int(re.search(r"-task(\d+)-", trace.id)[1])
                success = bool(trace.outcome and trace.outcome.success)
                runs.append(Recorded(replace(trace, outcome=None), task, success, keys[task]))
    random.Random(0).shuffle(runs)
    return [run for run in runs if parity == "all" or run.task % 2 == (parity == "odd")]


def _keys(results: Any) -> dict[int, dict[str, Any]]:
    if isinstance(results, list):
        return {int(run["task_id"]): run["info"]["task"] for run in results}
    tasks = {_criteria(task["evaluation_criteria"]): task for task in results["tasks"]}
    keys = {}
    # In the ToolOrchestra file a run's task id is not its task's, so a task is found by what was checked.
    for run in results["simulations"]:
        graded = run["reward_info"]
        checked = {
            "actions": [check["action"] for check in graded["action_checks"] or []],
            "nl_assertions": [check["nl_assertion"] for check in graded["nl_assertions"] or []],
        }
        task = tasks.get(_criteria(checked))
        wanted = ("user_scenario", "evaluation_criteria")
        keys[int(run["task_id"])] = {name: task[name] for name in wanted} if task else checked
    return keys


def _criteria(criteria: dict[str, Any]) -> tuple[str, ...]:
    actions = [action["action_id"] for action in criteria["actions"] or []]
    return tuple(actions or criteria["nl_assertions"] or [])
