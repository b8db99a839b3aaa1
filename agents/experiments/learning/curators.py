"""The Curator's calls for one batch: one after another, or all at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from django.db import transaction

from agents.experiments.answers import UNUSABLE, ExperimentState, calls_for, copy_of
from agents.experiments.learning import checks
from agents.experiments.models import Arm, Attempt
from agents.learning import curator
from agents.learning.cases import Case
from playbooks.review import similarity


@dataclass(frozen=True)
class Subject:
    """A task or a problem that may need the Curator."""

    attempt: Attempt  # The calls are counted as this attempt's.
    read_case: Callable[[], Case | None]  # None if there is nothing to ask.
    give_up: Callable[[Exception], None]


def curate_all(state: ExperimentState, arm: Arm, subjects: Sequence[Subject]) -> None:
    """Each Curator sees the playbook with all that was kept before it started."""
    waiting = list(subjects)
    while waiting:
        checks.apply_harmless(state, arm)  # This includes deltas that were left pending by a crash.
        count = len(waiting) if state.options.parallel_curators else 1
        waiting = [*_curate_together(state, arm, waiting[:count]), *waiting[count:]]
    checks.apply_harmless(state, arm)


def _curate_together(state: ExperimentState, arm: Arm, subjects: Sequence[Subject]) -> list[Subject]:
    """Returns those to ask again, because an earlier one changes the same entry."""

    def ask(item: tuple[Subject, Case]) -> curator.Plan | Exception:
        try:
            with calls_for(item[0].attempt, "learn"):
                return curator.plan_for(item[1])
        except UNUSABLE as error:
            return error

    due = [(subject, case) for subject in subjects if (case := subject.read_case())]
    if len(due) > 1:
        similarity.embed_missing(copy_of(arm))  # Otherwise every thread would.
    plans = state.map(ask, due)
    again = []
    changed: set[str] = set()
    # In the subjects' order, so that the same replies always give the same playbook.
    with transaction.atomic():
        for (subject, _), plan in zip(due, plans, strict=True):
            if isinstance(plan, Exception):
                subject.give_up(plan)
            elif changed & plan.changed_keys:
                again.append(subject)
            else:
                changed |= plan.changed_keys
                curator.carry_out(plan)
    return again
