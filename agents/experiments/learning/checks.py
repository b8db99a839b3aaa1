"""Keeping a learned delta only if the nearest tasks that succeeded still succeed with it."""

from collections.abc import Sequence

from agents.experiments import copies, generator, trials
from agents.experiments.answers import ExperimentState, copy_of
from agents.experiments.models import Arm, Attempt, Check, Task
from playbooks.models import Delta, Run, Status
from playbooks.review import decisions
from playbooks.serving.context import Prepared
from playbooks.text import embeddings, excerpt, plural


def apply_harmless(state: ExperimentState, arm: Arm) -> None:
    """Apply what waits in the arm's copy. With the check on, a delta that breaks a task is rejected."""
    if state.options.check_successes:
        deltas = list(copy_of(arm).deltas.filter(status=Status.PENDING).order_by("pk"))
        questions = [question for delta in deltas for question in _questions(state, arm, delta)]
        state.map(lambda question: _check(state, arm, *question), questions)
        for delta in deltas:
            if reason := _why_drop(delta):
                decisions.reject(copy_of(arm), [delta.pk], copies.EXPERIMENT, reason)
    copies.apply_pending(copy_of(arm))


def _questions(state: ExperimentState, arm: Arm, delta: Delta) -> list[tuple[Delta, Task, Prepared]]:
    """The tasks that it has yet to be tried on, each with the context that it would then get."""
    tried = set(arm.checks.filter(delta=delta).values_list("task", flat=True))
    tasks = [task for task in _nearest_successes(state, arm, delta) if task.pk not in tried]
    if not tasks:
        return []
    with copies.with_deltas(copy_of(arm), [delta]) as changed:
        return [
            (delta, task, generator.context_for(changed, state.request(task), state.model)) for task in tasks
        ]


def _nearest_successes(state: ExperimentState, arm: Arm, delta: Delta) -> Sequence[Task]:
    """Of the tasks learned from so far, other than the delta's own, those whose last answer was right."""
    answered = arm.attempts.filter(round=0, step__gt=0).exclude(phase="val").only("arm", "task", "success")
    latest = {attempt.task_id: attempt for attempt in answered.order_by("step")}
    own = set(Run.objects.filter(supports__delta=delta).values_list("public_id", flat=True))
    right = {pk for pk, attempt in latest.items() if attempt.success and attempt.run_id not in own}
    tasks = [task for split in state.tasks.values() for task in split if task.pk in right]
    if not tasks:
        return []
    subjects = embeddings.embed_all(trials.subjects_of(delta))
    nearness = (embeddings.embed_all([state.request(task) for task in tasks]) @ subjects.T).max(axis=1)
    return [tasks[index] for index in (-nearness).argsort(kind="stable")[: state.options.check_successes]]


def _check(state: ExperimentState, arm: Arm, delta: Delta, task: Task, context: Prepared) -> None:
    """A wrong answer is the delta's fault only if today's playbook without it still gets the task right."""

    def answer(side: str, given: Prepared) -> Attempt:
        return state.answer_aside(arm, task, given, f"{arm.kind}/learn/check/{delta.pk}/{task.pk}/{side}")

    after = answer("with", context)
    check = Check(arm=arm, delta=delta, task=task, answer=after.answer or after.error)
    if not after.success:
        before = answer("without", generator.context_for(copy_of(arm), state.request(task), state.model))
        check.answer_without = before.answer or before.error
        check.result = Check.Result.BROKEN if before.success else Check.Result.WRONG_ANYWAY
    check.save()


def _why_drop(delta: Delta) -> str:
    """Later Curators read this, as they do a reviewer's reason."""
    checks = list(Check.objects.filter(delta=delta).select_related("task").order_by("task_id"))
    broken = [check for check in checks if check.result == Check.Result.BROKEN]
    if not broken:
        return ""
    first = broken[0]
    return (
        f"It broke {len(broken)} of {plural(len(checks), 'task')} that had succeeded. "
        f"The right answer “{excerpt(first.answer_without, 400)}” became “{excerpt(first.answer, 400)}” "
        f"in the task that ends: {first.task.input[-1500:]}"
    )
