"""A problem's status, worked out from its deltas whenever it is read.

It is never stored, so no decision, undo or promotion can leave it behind. This is SQL because the ORM
repeats a subquery wherever it is used, and planning those copies takes longer than the rest of a page.
"""

from typing import Any

from django.db.models import BooleanField, CharField, DateTimeField, Func, IntegerField, QuerySet

from playbooks.models import Problem

# Whether a rollback has reversed one of a delta's changes, and no later one has brought it back. A change
# without a delta puts an entry back as it once was, and revisions are numbered in order. While production
# has the delta, only rollbacks that it has too count.
_IS_ROLLED_BACK = """EXISTS (
    SELECT FROM playbooks_change change JOIN playbooks_release made ON made.id = change.release_id
    WHERE change.delta_id = delta.id AND (
        SELECT back.after_id <= change.before_id
            OR (change.after_id IS NOT NULL AND back.after_id IS NULL AND back.merged_into_id IS NULL)
        FROM playbooks_change back JOIN playbooks_release later ON later.id = back.release_id
        WHERE back.entry_id = change.entry_id AND back.delta_id IS NULL AND later.number > made.number
            AND (NOT book.staged OR later.number <= book.promoted OR book.promoted < made.number)
        ORDER BY later.number DESC LIMIT 1
    )
)"""
_IS_ITS_FIX = "delta.id IN (SELECT holder_id FROM playbooks_support WHERE problem_id = problem.id)"
# A person who marks it fixed has the last word over the deltas that were waiting then.
_IS_WAITING = f"""EXISTS (
    SELECT FROM playbooks_delta delta WHERE {_IS_ITS_FIX} AND delta.status IN ('pending', 'stale')
        AND (problem.marked <> 'fixed' OR delta.created_at > problem.marked_at)
)"""
_LAST_FIX = "greatest(approval.created_at, CASE WHEN problem.marked = 'fixed' THEN problem.marked_at END)"
_FIXED_AT = f"""CASE WHEN problem.marked = 'open' AND problem.marked_at > {_LAST_FIX} THEN NULL
    ELSE {_LAST_FIX} END"""
_IS_STAGED = f"""CASE WHEN problem.marked = 'fixed' AND problem.marked_at = {_FIXED_AT} THEN false
    ELSE (book.staged AND approval.number > book.promoted AND {_FIXED_AT} IS NOT NULL) IS TRUE END"""
_IS_MEASURED = f"(canary.release >= approval.number AND {_FIXED_AT} IS NOT NULL) IS TRUE"
_STATUS = f"""CASE
    WHEN problem.marked = 'ignored' THEN 'ignored'
    WHEN problem.returned_at > {_FIXED_AT} THEN 'returned'
    WHEN {_IS_WAITING} THEN 'fixing'
    WHEN {_IS_MEASURED} AND canary.status = 'running' THEN 'fixed'
    WHEN {_IS_STAGED} THEN 'fixing'
    WHEN {_FIXED_AT} IS NOT NULL THEN 'fixed'
    ELSE 'open'
END"""


class _Fact(Func):
    """Evaluates `fact` for a problem, beside the newest approval of a fix that still stands."""

    template = f"""(
        SELECT %(fact)s FROM playbooks_problem problem
        JOIN playbooks_playbook book ON book.id = problem.playbook_id
        LEFT JOIN playbooks_canary canary ON canary.id = problem.confirmed_by_id
        LEFT JOIN LATERAL (
            SELECT decision.created_at, release.number FROM playbooks_delta delta
            LEFT JOIN playbooks_event decision ON decision.id = delta.decision_id
            LEFT JOIN playbooks_release release ON release.id = decision.release_id
            WHERE {_IS_ITS_FIX} AND delta.status = 'approved' AND NOT {_IS_ROLLED_BACK}
            ORDER BY delta.decision_id DESC LIMIT 1
        ) approval ON true
        WHERE problem.id = %(expressions)s
    )"""


def with_status(problems: QuerySet[Problem]) -> QuerySet[Any]:
    return problems.annotate(status=_Fact("pk", fact=_STATUS, output_field=CharField()))


def with_fix(problems: QuerySet[Problem]) -> QuerySet[Any]:
    """Adds `fixed_at`, `fix_release`, `is_fix_staged` (not yet in production) and `is_fix_measured`."""
    return problems.annotate(
        fixed_at=_Fact("pk", fact=_FIXED_AT, output_field=DateTimeField()),
        fix_release=_Fact("pk", fact="approval.number", output_field=IntegerField()),
        is_fix_staged=_Fact("pk", fact=_IS_STAGED, output_field=BooleanField()),
        is_fix_measured=_Fact("pk", fact=_IS_MEASURED, output_field=BooleanField()),
    )
