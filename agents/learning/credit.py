"""Counting a problem's runs behind its fix. Callers hold the playbook's lock."""

from collections.abc import Sequence
from typing import Any

from agents.learning.cases import Example
from playbooks.models import Delta, Finding, Problem, Run, Support
from playbooks.problems import findings
from playbooks.review import support


def support_fix(problem: Problem, fix: Delta, fresh: Sequence[Finding]) -> list[Delta]:
    """Count more runs behind a problem's fix, with no model."""
    examples = [Example.of(finding) for finding in fresh]
    fix = support.add(fix, lines_by_run(examples))
    link(fix, problem, examples, was_read=False)
    for example in examples:
        note_fate(example, example.indexes, {"op": "support", "note": "", "delta": fix.pk})
    findings.settle(fresh, Finding.State.DONE)
    return [fix]


def lines_by_run(examples: Sequence[Example]) -> dict[Run, list[int]]:
    lines: dict[Run, list[int]] = {}
    for example in examples:
        cited = [line for lesson in example.lessons for line in lesson["lines"]]
        lines.setdefault(example.run, []).extend(
            [*cited, *(example.finding.lines if example.finding else [])]
        )
    return lines


def link(delta: Delta, problem: Problem | None, examples: Sequence[Example], *, was_read: bool) -> None:
    rows = Support.objects.filter(holder=delta, run__in=[example.run for example in examples])
    rows.filter(problem=None).update(problem=problem)
    if was_read:
        rows.update(was_read=True)


def note_fate(example: Example, indexes: Sequence[int], fate: dict[str, Any]) -> None:
    """Each lesson records what became of it, so that a run which proposed nothing can show why."""
    reflection = example.reflection
    reflection.refresh_from_db(fields=["lessons"])  # Its other lessons may belong to another problem.
    for index in indexes:
        reflection.lessons[index]["fate"] = fate
    reflection.save(update_fields=["lessons"])
