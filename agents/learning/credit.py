"""Counting a problem's runs behind its fix. Callers hold the playbook's lock."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone

from agents.learning.cases import Case, Example
from playbooks import jobs
from playbooks.models import Delta, Finding, Problem, Run, Status, Support
from playbooks.problems import findings
from playbooks.review import support

LONGEST_HOLD = timedelta(minutes=10)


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


def prepare_replay(delta: Delta, case: Case) -> None:
    """Note the successes that the Curator read, and ask for a replay if the playbook wants one."""
    if case.successes:
        read = {*delta.detail.get("successes_read", ()), *(transcript.pk for transcript in case.successes)}
        delta.detail["successes_read"] = sorted(read)
        delta.save(update_fields=["detail"])
    if case.playbook.replay_first and delta.status == Status.PENDING:
        is_new = delta.version == 1 and not delta.refined_version  # Otherwise someone may be reading it.
        if is_new:
            Delta.objects.filter(pk=delta.pk).update(held_until=timezone.now() + LONGEST_HOLD)
        jobs.enqueue("replay_new", case.playbook, str(delta.pk), {"delta": delta.pk})


def note_fate(example: Example, indexes: Sequence[int], fate: dict[str, Any]) -> None:
    """Each lesson records what became of it, so that a run which proposed nothing can show why."""
    reflection = example.reflection
    reflection.refresh_from_db(fields=["lessons"])  # Its other lessons may belong to another problem.
    for index in indexes:
        reflection.lessons[index]["fate"] = fate
    reflection.save(update_fields=["lessons"])
