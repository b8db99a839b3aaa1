"""The job that takes an experiment from wherever it stands to its end."""

import random
from collections.abc import Iterator, Sequence
from decimal import Decimal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import llm
from agents.experiments import copies, trials
from agents.experiments.answers import ExperimentState, Stopped, copy_of
from agents.experiments.learning.learners import Batch, learn_from
from agents.experiments.models import Arm, Attempt, Experiment, Mode, Task
from agents.models import ModelCall
from agents.refine import propose_merges
from playbooks.models import Job, Playbook
from playbooks.review import releases

# After this many outages with no answer between them, an experiment fails and waits to be resumed.
MOST_OUTAGES = 6
Status = Experiment.Status


def experiment_job(job: Job) -> None:
    if not _unfinished(job).update(status=Status.RUNNING, error=""):
        return
    experiment = Experiment.objects.get(job=job)
    answers = Attempt.objects.filter(arm__experiment=experiment)
    before = answers.count()
    try:
        _run(ExperimentState(experiment))
    except Stopped:
        return
    except llm.CapReached as reason:
        _unfinished(job).update(status=Status.CAPPED, error=str(reason), finished_at=timezone.now())
    except llm.TemporaryFailure as error:
        if answers.count() > before:
            job.attempts = 1
        if job.attempts >= MOST_OUTAGES:
            raise llm.PermanentFailure(f"Gave up after {MOST_OUTAGES} tries. {error}") from error
        raise
    else:
        if _unfinished(job).update(status=Status.DONE, finished_at=timezone.now()):
            ModelCall.objects.filter(label=experiment.label).update(reply="")  # Kept only for resuming.


def show_setback(job: Job) -> None:
    if job.status == Job.Status.FAILED:
        _unfinished(job).update(status=Status.FAILED, error=job.error, finished_at=timezone.now())
    else:
        _unfinished(job).update(status=Status.QUEUED, error=job.error)


def _unfinished(job: Job) -> QuerySet[Experiment]:
    return Experiment.objects.filter(job=job, status__in=[Status.QUEUED, Status.RUNNING])


def _run(state: ExperimentState) -> None:
    experiment = state.experiment
    if experiment.mode == Mode.TRIAL and not experiment.task_ids:
        trials.choose_tasks(experiment)
        state = ExperimentState(experiment)
    arms = list(experiment.arms.all())
    _make_copies(state, arms)
    cap = None if state.options.cap is None else Decimal(str(state.options.cap))
    with llm.scope(label=experiment.label, cap=cap, replay=True, before_call=state.before_call):
        # The arm that learns goes first: if its curve is flat, one can cancel before the rest is paid for.
        for arm in sorted(arms, key=lambda arm: not (experiment.learns and arm.kind == Arm.Kind.RESULT)):
            if not _learns(arm):
                state.answer_all(arm, state.tasks["test"], "test")
            elif experiment.mode == Mode.ONLINE:
                for batch in _batches(state, state.tasks["test"], 0):
                    learn_from(state, arm, batch, "test")
            else:
                _train(state, arm)
                state.answer_all(arm, state.tasks["test"], "test")
            _measure(arm)
            _refuse_empty_success(arm)
    Playbook.objects.filter(pk__in=[arm.copy_id or 0 for arm in arms if not _learns(arm)]).delete()


def _learns(arm: Arm) -> bool:
    return arm.experiment.learns and arm.kind not in (Arm.Kind.BASELINE, Arm.Kind.NONE)


@transaction.atomic
def _make_copies(state: ExperimentState, arms: Sequence[Arm]) -> None:
    """The copies are made together, so that a later change of settings cannot make the arms differ."""
    experiment, options = state.experiment, state.options
    for arm in arms:
        if arm.copy_id is not None:
            continue
        source, number = experiment.playbook, options.release or 0
        if arm.kind == Arm.Kind.NONE:
            number = 0
        elif arm.kind == Arm.Kind.BASELINE and experiment.mode == Mode.EVAL:
            number = options.against
        elif options.warm_from and _learns(arm):
            source = copy_of(Arm.objects.get(experiment=options.warm_from, kind=Arm.Kind.RESULT))
            number = source.release
        arm.copy = copies.make_copy(source, number, experiment.role_models)
        if options.learns_by_problems(arm.kind):
            Playbook.objects.filter(pk=arm.copy.pk).update(min_support=options.min_support)
        if experiment.mode == Mode.TRIAL and arm.kind == Arm.Kind.RESULT:
            trials.apply_deltas(experiment, arm.copy)
        _measure(arm)


def _measure(arm: Arm) -> None:
    copy = copy_of(arm)
    arm.entries, arm.tokens = copy.entry_count, copy.tokens
    arm.save()


def _batches(state: ExperimentState, tasks: Sequence[Task], done: int) -> Iterator[Batch]:
    numbered = list(enumerate(tasks, done + 1))
    for start in range(0, len(numbered), state.batch_size):
        yield numbered[start : start + state.batch_size]


def _train(state: ExperimentState, arm: Arm) -> None:
    if arm.kept_step is not None:
        return
    options, train = state.options, state.tasks["train"]
    val = [] if arm.kind == Arm.Kind.EXAMPLES else state.tasks["val"]
    scores: list[tuple[float, int, int]] = []

    def score(step: int) -> None:
        if attempts := state.answer_all(arm, val, "val", step):
            scores.append((sum(attempt.score for attempt in attempts), step, attempts[0].release))

    step = 0
    score(step)
    for epoch in range(options.epochs):
        # Files are often sorted by label, and a batch should not hold one kind of task only.
        order = sorted(train, key=lambda task: random.Random(f"{epoch}:{task.digest}").random())
        for batch in _batches(state, order, epoch * len(train)):
            learn_from(state, arm, batch, "train")
            step = batch[-1][0]
            if (
                options.refine
                and arm.kind in (Arm.Kind.RESULT, Arm.Kind.PROBLEMS)
                and step == (epoch + 1) * len(train)
            ):
                _refine(arm, step)
            if scores and options.val_every and step - scores[-1][1] >= options.val_every:
                score(step)
        if scores and scores[-1][1] != step:
            score(step)
    with transaction.atomic():
        copy = copy_of(arm)
        # Among equal scores the later step wins, because it has learned from more tasks.
        _, arm.kept_step, release = max(scores, default=(0, step, copy.release))
        if release != copy.release:
            releases.rollback(copy, release, copies.EXPERIMENT, confirm=True)
        arm.save()


def _refine(arm: Arm, step: int) -> None:
    later = arm.attempts.filter(Q(step__gt=step) | Q(phase="val", step=step))
    # Later attempts exist when a resumed experiment passes a point where it has refined already.
    if not later.exists():
        with llm.scope(step=f"{arm.kind}/learn/{step}/refine"):
            propose_merges(copy_of(arm))
        copies.apply_pending(copy_of(arm))


def _refuse_empty_success(arm: Arm) -> None:
    first = arm.attempts.filter(round=0)
    if not first.filter(phase="test", error="").exists():
        cause = first.values_list("error", flat=True).last() or "Its tasks were deleted."
        raise llm.PermanentFailure(f"No test task got an answer in the arm “{arm}”. {cause}")
    taught = first.filter(learned=True, error="")
    if taught.exists() and not taught.filter(learning_error="").exists():
        cause = taught.values_list("learning_error", flat=True).last() or ""
        raise llm.PermanentFailure(f"Learning failed on every task in the arm “{arm}”. {cause}")
