"""A file's rows as tasks."""

import json
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from agents.experiments.graders import Grader
from agents.experiments.models import Split, Task
from playbooks.errors import Invalid
from playbooks.limits import clean
from playbooks.text import digest, plural
from playbooks.text.files import Problem
from playbooks.text.tables import Row, read_rows
from playbooks.traces.messages import normalise_tools

INPUTS = ("input", "question", "context")
TARGETS = ("target", "answer", "expected")
MAX_TASK_CHARS = 200_000
_SPLITS = {"training": "train", "validation": "val", "valid": "val", "dev": "val", "testing": "test"}


@dataclass
class TaskFile:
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


def read_tasks(data: bytes, name: str, grader: Grader, split: str = "") -> TaskFile:
    """Without a `split`, each row names its own."""
    return tasks_of(read_rows(data, name, columns=[*INPUTS, *TARGETS]), grader, split)


def tasks_of(rows: list[Row | Problem], grader: Grader, split: str = "") -> TaskFile:
    reading = TaskFile()
    answers = [_text(row.first(*TARGETS)) for row in rows if isinstance(row, Row)]
    mark = _decimal_mark(answers) if grader.name == "numeric" else ""
    for row in rows:
        if isinstance(row, Problem):
            reading.problems.append(row)
            continue
        try:
            reading.tasks.append(_task(row, grader, split, mark))
        except Invalid as error:
            reading.problems.append(Problem(row.where, str(error)))
    return reading


def _task(row: Row, grader: Grader, split: str, mark: str) -> Task:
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
    if grader.name == "numeric" and isinstance(value, str):
        target = _plain_number(target, mark)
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
        feedback=_text(row.first("feedback", "explanation")),
        tools=normalise_tools(_structured(row, "tools") or []),
        tool_results=_results(_structured(row, "tool_results") or []),
        digest=digest(text),
    )


def _decimal_mark(answers: list[str]) -> str:
    """The mark that the file's unambiguous numbers use; empty if they use none, or both."""
    marks = {found[1] for text in answers if (found := re.search(r"\d([.,])(?:\d\d?|\d{4,})\D*$", text))}
    return marks.pop() if len(marks) == 1 else ""


def _plain_number(text: str, mark: str) -> str:
    """A number as a spreadsheet writes it, such as `(1.234,50 €)`, in the form that graders compare."""
    plain = re.sub(r"[\s'’$€£¥+]", "", unicodedata.normalize("NFKC", text)).replace("−", "-").lower()
    if negative := re.fullmatch(r"\((.+)\)|(.+)-", plain):
        plain = f"-{negative[1] or negative[2]}"
    if not mark and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}%?", plain):
        raise Invalid(f"The answer {text} is ambiguous. Use a decimal point, or no comma.")
    group = "." if mark == "," else ","
    if re.match(rf"-?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?!\d)", plain):
        plain = plain.replace(group, "")
    return plain.replace(",", ".")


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
