"""A file's rows as tasks."""

import ast
import json
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from django.utils.text import capfirst

from agents.experiments.models import Split, Task
from agents.experiments.tasks.graders import Grader, is_same
from playbooks.errors import Invalid
from playbooks.limits import clean
from playbooks.text import digest, plural
from playbooks.text.files import Flaw
from playbooks.text.tables import Row, read_rows
from playbooks.traces.messages import normalise_tools

INPUTS = ("input", "question", "context")
TARGETS = ("target", "answer", "expected")
# Other programs' names. Of each list only the first that a file has is read, and only if it lacks ours.
OTHER_INPUTS = ("prompt", "query", "user_input", "problem", "instruction", "task")
OTHER_TARGETS = (
    "expected_output", "expected_answer", "expected_response", "correct_answer", "answer_key",
    "reference_answer", "ground_truth", "ideal",
)  # fmt: skip
# These may hold something else, such as what a model said, so they serve only where an answer is required.
LAST_TARGETS = ("reference", "gold", "label", "output")
MAX_TASK_CHARS = 200_000
_SPLITS = {"training": "train", "validation": "val", "valid": "val", "dev": "val", "testing": "test"}
_CHOICE_COLUMN = re.compile(r"(?:(?:choice|option)_?)?[a-j]|(?:choice|option)_?\d")
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?|sum|average|mean|(?:gesamt)?summe|gesamt|totaal|合计|合計")
# How promptfoo's column `__expected` names a check, and the graders that make the same one.
_CHECK = re.compile(
    r"(?:not-)?(?:is-[a-z-]+$|(?:i?contains[a-z-]*|is-[a-z-]+|equals|regex|starts-with|similar|levenshtein"
    r"|llm-rubric|grade|factuality|model-graded-[a-z]+|answer-relevance|context-[a-z]+|javascript|fn|eval"
    r"|python|file|webhook|rouge-n|bleu|latency|cost)(?:\([\d.]*\))?:)"
)
_SAME_CHECK = {
    "equals:": ("exact", "numeric", "list", "judge"),
    "contains:": ("contains",),
    "icontains:": ("contains",),
    "regex:": ("regex",),
    "llm-rubric:": ("judge",),
    "grade:": ("judge",),
}


@dataclass
class TaskFile:
    tasks: list[Task] = field(default_factory=list)
    problems: list[Flaw] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # What was left out or supposed. They stop nothing.

    def whole(self) -> list[Task]:
        """A set with rows missing would be scored as if it were complete, so one bad row stops them all."""
        if self.problems:
            told = " ".join(f"{capfirst(problem.where)}: {problem.message}" for problem in self.problems[:3])
            raise Invalid(f"Nothing was added, because of {plural(len(self.problems), 'bad row')}. {told}")
        if not self.tasks:
            raise Invalid("There are no tasks to add.")
        return self.tasks


class Layout:
    """What all of a file's rows show together: the columns that count, and how its answers are written."""

    def __init__(self, rows: list[Row], grader: Grader) -> None:
        self.present = {name for row in rows for name in row.values}
        self.filled = {
            name: row.headings.get(name, name)
            for row in rows
            for name, value in row.values.items()
            if value not in (None, "")
        }
        self.inputs = ["context", *self._columns(("input", "question"), OTHER_INPUTS)]
        self.targets = self._columns(
            TARGETS, OTHER_TARGETS + (() if grader.name == "judge" else LAST_TARGETS)
        )
        apart = [name for name in self.filled if _CHOICE_COLUMN.fullmatch(name)]
        self.choices = self._columns((), ("choices", "options")) or (apart if len(apart) > 1 else [])
        answers = [_text(row.first(*self.targets)) for row in rows]
        self.decimal_mark = _decimal_mark(answers) if grader.name == "numeric" else ""
        # An answer may name its choice by letter, by position or by its text.
        listed = [(answer, _choices(row, self.choices)) for answer, row in zip(answers, rows, strict=True)]
        naming = [(answer, choices) for answer, choices in listed if answer and len(choices) > 1]
        self.labels = _labels(naming)
        self.has_stray_answers = not self.labels and not _are_quoted(naming)
        # Columns named `a` and `b` can be anything, so they are choices only if the answers pick from them.
        if self.has_stray_answers and self.choices[:1] == ["a"]:
            self.choices, self.has_stray_answers = [], False

    def _columns(self, ours: tuple[str, ...], others: tuple[str, ...]) -> list[str]:
        if not self.present.isdisjoint(ours):
            return list(ours)
        return [name for name in others if name in self.present][:1]

    def unused(self) -> list[str]:
        used = {*self.inputs, *self.targets, *self.choices, "split", "feedback", "explanation"}
        return [self.filled[name] for name in self.filled if name not in {*used, "tools", "tool_results"}]


def read_tasks(data: bytes, name: str, grader: Grader, split: str = "", *, otherwise: str = "") -> TaskFile:
    """Without a `split`, each row names its own. If no row does, all are in the split `otherwise`."""
    columns = [*INPUTS, *TARGETS, *OTHER_INPUTS, *OTHER_TARGETS, *LAST_TARGETS]
    return tasks_of(read_rows(data, name, columns=columns), grader, split, otherwise=otherwise)


def tasks_of(rows: list[Row | Flaw], grader: Grader, split: str = "", *, otherwise: str = "") -> TaskFile:
    reading, good = TaskFile(), [row for row in rows if isinstance(row, Row)]
    layout, named = Layout(good, grader), {_split_of(row) for row in good} - {""}
    for row in rows:
        if isinstance(row, Flaw):
            reading.problems.append(row)
        elif _is_total(row, layout):
            reading.warnings.append(f"{capfirst(row.where)} is left out: it looks like a row of totals.")
        else:
            try:
                reading.tasks.append(_task(row, layout, grader, split or ("" if named else otherwise)))
            except Invalid as error:
                reading.problems.append(Flaw(row.where, str(error)))
    if unused := layout.unused():
        reading.warnings.append(f"No task holds what is under {', '.join(unused[:20])}.")
    if split and named - {split}:
        reading.warnings.append(
            f"The file names other splits, but all its tasks go in {split}, as you chose."
        )
    if layout.labels and layout.labels[0].isdigit():
        reading.warnings.append(f"Answers are taken as positions among the choices, from {layout.labels[0]}.")
    if layout.has_stray_answers:
        reading.warnings.append("Not every answer names one of its choices, so the choices have no labels.")
    if doubtful := _count_doubtful(reading.tasks):
        reading.warnings.append(f"The file gives more than one answer for {plural(doubtful, 'task')}.")
    return reading


def checked_task(text: str, target: Any, grader: Grader, split: str, decimal_mark: str = "") -> Task:
    """A task whose answer is in the form that its grader compares. Raises Invalid if there can be none."""
    is_list = isinstance(target, list) and grader.name in ("list", "exact")
    answer = ", ".join(map(_text, target)) if is_list else _text(target)
    if not (text := _text(text)):
        raise Invalid("It has no task.")
    if grader.name == "numeric" and isinstance(target, str):
        answer = _plain_number(answer, decimal_mark)
    grader.check_target(answer)
    if max(len(text), len(answer)) > MAX_TASK_CHARS:
        raise Invalid(f"It is longer than {MAX_TASK_CHARS:,} characters.")
    if split not in Split.values:
        raise Invalid("Its split must be train, val or test. Choose one for the file, or add a split column.")
    return Task(split=split, input=text, target=answer, digest=digest(text))


def _task(row: Row, layout: Layout, grader: Grader, split: str) -> Task:
    # A reading task keeps its passage under `context` and its question beside it. It needs both.
    parts = list(dict.fromkeys(filter(None, (_text(row.values.get(name)) for name in layout.inputs))))
    if not parts:
        raise Invalid(f"It has nothing under {', '.join(INPUTS[:-1])} or {INPUTS[-1]}.")
    if choices := _choices(row, layout.choices):
        parts.append(_list_choices(choices, layout.labels))
    target = row.first(*layout.targets)
    if not _text(target) and grader.name != "judge":
        raise Invalid(f"It has nothing under {', '.join(TARGETS[:-1])} or {TARGETS[-1]}.")
    if isinstance(target, str) and row.headings.get("expected") == "__expected":
        target = _without_check(target, grader)
    task = checked_task("\n\n".join(parts), target, grader, split or _split_of(row), layout.decimal_mark)
    task.feedback = _text(row.first("feedback", "explanation"))
    task.tools = normalise_tools(_structured(row, "tools") or [])
    task.tool_results = _results(_structured(row, "tool_results") or [])
    return task


def _split_of(row: Row) -> str:
    """From its column or, failing that, from the name of its sheet."""
    named, sheet = (
        _SPLITS.get(name.lower(), name.lower()) for name in (_text(row.first("split")), row.sheet)
    )
    return named or (sheet if sheet in Split.values else "")


def _is_total(row: Row, layout: Layout) -> bool:
    """Only spreadsheets have such rows. The answer has no letters, unlike a translation of the word."""
    label = _text(row.first(*layout.inputs)).casefold().strip(": ")
    is_labelled = row.unit in ("line", "row") and _TOTAL.fullmatch(label)
    return bool(is_labelled) and not any(map(str.isalpha, _text(row.first(*layout.targets))))


def _without_check(target: str, grader: Grader) -> str:
    check = _CHECK.match(target)
    if not check:
        return target
    graders = _SAME_CHECK.get(check[0], ())
    if grader.name not in graders:
        advice = f"Choose the grader {graders[0]}" if graders else "Write the right answer in its place"
        raise Invalid(
            f"{target[:60]!r} is a promptfoo check, which the grader {grader} does not make. {advice}."
        )
    return target[check.end() :]


def _choices(row: Row, columns: list[str]) -> list[str]:
    """From a column each, or from one that holds a list. Text in no known form stays as it is."""
    if len(columns) != 1:
        cells = [_text(row.values.get(name)) for name in columns]
        while cells and not cells[-1]:
            cells.pop()
        return cells
    written = value = row.first(*columns)
    if isinstance(written, str) and len(written) <= MAX_TASK_CHARS:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = ast.literal_eval(written)  # This reads JSON's lists of strings as well as Python's.
    if (
        isinstance(value, list)
        and len(value) > 1
        and all(isinstance(one, (str, int, float)) for one in value)
    ):
        return [clean(_text(choice)) for choice in value]
    return [_text(written)] if written else []


def _are_quoted(naming: list[tuple[str, list[str]]]) -> bool:
    return all(any(is_same(choice, answer) for choice in choices) for answer, choices in naming)


def _labels(naming: list[tuple[str, list[str]]]) -> list[str]:
    """The letters or numbers by which answers name their choices. There are none if they give the text."""
    if _are_quoted(naming):
        return []
    answers, most = {answer.upper() for answer, _ in naming}, max(len(choices) for _, choices in naming)
    if most <= len(ascii_uppercase) and answers <= set(ascii_uppercase[:most]):
        return list(ascii_uppercase)
    for first in (0, 1):
        labels = [str(number) for number in range(first, first + most)]
        if _are_quoted([(answer, labels[: len(choices)]) for answer, choices in naming]):
            return labels
    return []


def _list_choices(choices: list[str], labels: list[str]) -> str:
    if not labels or len(choices) == 1:
        return "Choices:\n" + "\n".join(choices)
    lines = "".join(f"{label}. {choice}\n" for label, choice in zip(labels, choices, strict=False))
    return f"Choices:\n{lines}\nAnswer with the choice's {'number' if labels[0].isdigit() else 'letter'}."


def _count_doubtful(tasks: list[Task]) -> int:
    answers = defaultdict(set)
    for task in tasks:
        answers[task.digest, json.dumps(task.tool_results)].add(task.target)
    return sum(len(given) > 1 for given in answers.values())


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
