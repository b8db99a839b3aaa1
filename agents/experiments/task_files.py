"""A file's rows as tasks."""

import json
from dataclasses import dataclass, field
from typing import Any

from agents.experiments.graders import Grader
from agents.experiments.models import Split, Task
from playbooks.errors import Invalid
from playbooks.files import Problem
from playbooks.limits import clean
from playbooks.tables import Row, read_rows
from playbooks.text import digest, plural
from playbooks.traces.messages import normalise_tools

INPUTS = ("input", "question", "context")
TARGETS = ("target", "answer", "expected")
MAX_TASK_CHARS = 200_000
_SPLITS = {"training": "train", "validation": "val", "valid": "val", "dev": "val", "testing": "test"}


@dataclass
class Reading:
    tasks: list[Task] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def whole(self) -> list[Task]:
        """A set with rows missing would be scored as if it were complete, so one bad row stops them all."""
        if self.problems:
            told = " ".join(
                f"{problem.where.capitalize()}: {problem.message}" for problem in self.problems[:3]
            )
            raise Invalid(f"Nothing was added, because of {plural(len(self.problems), 'bad row')}. {told}")
        if not self.tasks:
            raise Invalid("There are no tasks to add.")
        return self.tasks


def read_tasks(data: bytes, name: str, grader: Grader, split: str = "") -> Reading:
    """Without a `split`, each row names its own."""
    return tasks_of(read_rows(data, name, columns=[*INPUTS, *TARGETS]), grader, split)


def tasks_of(rows: list[Row | Problem], grader: Grader, split: str = "") -> Reading:
    reading = Reading()
    for row in rows:
        if isinstance(row, Problem):
            reading.problems.append(row)
            continue
        try:
            reading.tasks.append(_task(row, grader, split))
        except Invalid as error:
            reading.problems.append(Problem(row.where, str(error)))
    return reading


def _task(row: Row, grader: Grader, split: str) -> Task:
    # A reading task keeps its passage under `context` and its question beside it. It needs both.
    parts = [_text(row.values.get(name)) for name in ("context", "input", "question")]
    text = "\n\n".join(dict.fromkeys(filter(None, parts)))
    if not text:
        raise Invalid(f"It has nothing under {', '.join(INPUTS[:-1])} or {INPUTS[-1]}.")
    value = row.first(*TARGETS)
    is_list = isinstance(value, list) and grader.name in ("list", "exact")
    target = ", ".join(map(_text, value)) if is_list else _text(value)
    if not target and grader.name != "judge":
        raise Invalid(f"It has nothing under {', '.join(TARGETS[:-1])} or {TARGETS[-1]}.")
    grader.check_target(target)
    if max(len(text), len(target)) > MAX_TASK_CHARS:
        raise Invalid(f"It is longer than {MAX_TASK_CHARS:,} characters.")
    split = split or _text(row.first("split")).lower()
    if (split := _SPLITS.get(split, split)) not in Split.values:
        raise Invalid("Its split must be train, val or test. Choose one for the file, or add a split column.")
    return Task(
        split=split,
        input=text,
        target=target,
        feedback=_text(row.first("feedback")),
        tools=normalise_tools(_structured(row, "tools") or []),
        tool_results=_results(_structured(row, "tool_results") or []),
        digest=digest(text),
    )


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").replace("\r\n", "\n").strip()
    return json.dumps(value, ensure_ascii=False)


def _structured(row: Row, column: str) -> Any:
    value = row.first(column)
    try:
        return clean(json.loads(value)) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise Invalid(f"Its {column} are not JSON.") from None


def _results(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, dict):
        value = [{"name": name, "result": result} for name, result in value.items()]
    if not isinstance(value, list) or not all(
        isinstance(item, dict)
        and {"name", "result"} <= item.keys()
        and isinstance(item.get("arguments", {}), dict)
        for item in value
    ):
        raise Invalid('Write tool_results as [{"name": …, "arguments": {…}, "result": …}].')
    return [{**item, "result": _text(item["result"])} for item in value]
