"""Planning, starting, cancelling, resuming and deleting experiments."""

import math
from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from agents import llm
from agents.experiments import endpoints
from agents.experiments.estimates import estimate
from agents.experiments.models import Arm, Experiment, Mode, Task, TaskSet
from agents.experiments.options import Options, parse_options
from agents.experiments.tasks import task_sets
from agents.llm.profiles import LARGE
from agents.models import ModelCall
from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.models import Playbook
from playbooks.review import releases
from playbooks.text import plural

MODES = (Mode.OFFLINE, Mode.ONLINE, Mode.EVAL)
CAP_MARGIN = 3  # The default cap, in estimates.
Status = Experiment.Status


def get_experiment(playbook: Playbook, pk: int) -> Experiment:
    if (experiment := playbook.experiments.select_related("task_set").filter(pk=pk).first()) is None:
        raise NotFound(f"{playbook.slug} has no experiment {pk}.")
    return experiment


def plan(playbook: Playbook, task_set: TaskSet, mode: str, options: Options, actor: Actor) -> Experiment:
    """An unsaved experiment with every default chosen and its cost estimated. It spends nothing."""
    actor.require("review")
    if mode not in MODES:
        raise Invalid(f"The mode is one of {', '.join(MODES)}, not {mode!r}.")
    options = options.model_copy(update={"arms": list(dict.fromkeys(options.arms))})
    _check(playbook, mode, options)
    experiment = Experiment(playbook=playbook, task_set=task_set, mode=mode, author=actor.name)
    experiment.task_ids = _task_ids(task_set, mode, options)
    if options.warm_from:
        _refuse_seen_tasks(get_experiment(playbook, options.warm_from), experiment.task_ids["test"])
    complete(experiment, options, {task_set.grader})
    return experiment


def complete(
    experiment: Experiment, options: Options, graders: Collection[str], sample: list[int] | None = None
) -> None:
    """Choose the models, the defaults that depend on them, and the cap."""
    playbook = experiment.playbook
    if options.own_agent:
        endpoints.endpoint_of(playbook)
    needed = {
        "generator": not options.own_agent,
        "reflector": experiment.learns,
        "curator": experiment.learns,
        "judge": "judge" in graders,
    }
    try:
        models = {role: llm.model_for(playbook, role) for role, is_needed in needed.items() if is_needed}
    except llm.Paused as reason:
        raise Invalid(str(reason)) from None
    experiment.role_models = {role: str(model) for role, model in models.items()}
    profiles = [model.profile for model in models.values()]
    if options.release is None:
        options.release = playbook.release
    if options.rounds is None:
        options.rounds = min((profile.retry_rounds for profile in profiles), default=LARGE.retry_rounds)
    if options.batch_size is None:
        is_limited = any(profile.parallel_calls for profile in profiles)
        options.batch_size = 1 if is_limited or experiment.mode == Mode.ONLINE else 4
    experiment.options = options.model_dump()
    experiment.estimate = estimate(experiment, list(arms_of(experiment)), sample)
    if (dollars := experiment.estimate["dollars"]) is None:
        _refuse_cap_without_price(experiment, options)
    elif options.cap is None and models:
        experiment.options["cap"] = math.ceil(dollars * CAP_MARGIN) + 1


def _refuse_cap_without_price(experiment: Experiment, options: Options) -> None:
    if options.cap is not None and experiment.estimate["dollars"] is None:
        names = ", ".join(sorted(set(experiment.role_models.values())))
        raise Invalid(
            f"A cap in dollars needs a price for every model ({names}). "
            "Give one in Settings or FILMROOM_PRICES, or cap the number of calls."
        )


def _check(playbook: Playbook, mode: str, options: Options) -> None:
    for number in (options.release, options.against):
        if number:
            releases.get_release(playbook, number)
    if mode != Mode.OFFLINE and (options.epochs > 1 or options.refine):
        raise Invalid("Only an offline experiment has epochs, and refines after them.")
    if mode == Mode.OFFLINE and options.split != "test":
        raise Invalid("An offline experiment is always scored on test.")
    if mode != Mode.EVAL and options.against:
        raise Invalid("Only eval compares with another release.")
    if mode == Mode.EVAL and set(options.arms) - {Arm.Kind.NONE}:
        raise Invalid("Eval learns nothing, so its only comparison arm is none.")
    if mode == Mode.EVAL and (options.by_problems or options.check_successes):
        raise Invalid("Eval learns nothing, so it has no problems to group and no deltas to check.")
    if options.check_successes and not options.labels:
        raise Invalid("The check needs labels, to tell which tasks succeeded.")
    if options.by_problems and Arm.Kind.PROBLEMS in options.arms:
        options.arms.remove("problems")  # It would repeat the main arm.
    if Arm.Kind.EXAMPLES in options.arms and not options.labels:
        raise Invalid("Raw examples show their answers, so that arm needs labels.")
    if options.warm_from:
        earlier = get_experiment(playbook, options.warm_from)
        if mode != Mode.ONLINE or earlier.mode != Mode.OFFLINE or earlier.status != Status.DONE:
            raise Invalid("Only an online experiment warms up, and only from a finished offline one.")
        if options.split != "test":
            raise Invalid("A warmed-up experiment is scored on test: it may have seen the other splits.")
        options.release = earlier.options["release"]


def _refuse_seen_tasks(earlier: Experiment, test: list[int]) -> None:
    """Splits are kept apart within a set, but a warm-up may be of another set, or of this one as it was."""
    seen = Task.objects.filter(pk__in=earlier.task_ids["train"] + earlier.task_ids["val"]).values("digest")
    if count := Task.objects.filter(pk__in=test, digest__in=seen).count():
        raise Invalid(
            f"{str(earlier).capitalize()} has seen {plural(count, 'task')} of this test in train or val, "
            "so it cannot be the warm-up."
        )


def _task_ids(task_set: TaskSet, mode: str, options: Options) -> dict[str, list[int]]:
    ids = {split: found[: options.limit] for split, found in task_sets.split_ids(task_set).items()}
    for split in ("train", "test") if mode == Mode.OFFLINE else (options.split,):
        if not ids[split]:
            raise Invalid(f"{task_set} has no {split} tasks of its own, and this experiment needs some.")
    if mode != Mode.OFFLINE:
        return {"test": ids[options.split]}
    # Choosing the best playbook on val uses labels too, so without labels there is no val.
    return ids if options.labels else {**ids, "val": []}


def arms_of(experiment: Experiment) -> dict[str, str]:
    """Titles by kind, the baseline first."""
    options = Options(**experiment.options)

    def named(number: int | None) -> str:
        return f"Release {number}" if number else str(Arm.Kind.NONE.label)

    baseline = options.against if experiment.mode == Mode.EVAL else options.release
    result = {Mode.EVAL.value: named(options.release), Mode.TRIAL.value: "With the deltas"}
    learner = "ACE by problems" if options.by_problems else "ACE"
    arms = {"baseline": named(baseline), "result": result.get(experiment.mode, learner)}
    return arms | {kind: str(Arm.Kind(kind).label) for kind in options.arms if kind != "none" or baseline}


@transaction.atomic
def start(experiment: Experiment, actor: Actor) -> Experiment:
    actor.require("review")
    experiment.save()
    for kind, title in arms_of(experiment).items():
        experiment.arms.create(kind=kind, title=title)
    _enqueue(experiment)
    audit.record(experiment.playbook, actor, "experiment", f"Started {experiment}")
    return experiment


@transaction.atomic
def start_once(planned: Experiment, actor: Actor) -> Experiment:
    """If its author has started the same experiment and it is unfinished, that one is returned instead."""
    planned.playbook.lock()
    same = {name: getattr(planned, name) for name in ("mode", "options", "task_ids", "role_models", "author")}
    unfinished = planned.playbook.experiments.filter(status__in=[Status.QUEUED, Status.RUNNING], **same)
    return unfinished.first() or start(planned, actor)


@transaction.atomic
def cancel(experiment: Experiment, actor: Actor) -> Experiment:
    """It stops before its next model call."""
    actor.require("review")
    _lock(experiment)
    if not experiment.is_active:
        raise Conflict(f"{str(experiment).capitalize()} has ended already.")
    experiment.status, experiment.error, experiment.finished_at = Status.CANCELLED, "", timezone.now()
    experiment.save()
    audit.record(experiment.playbook, actor, "experiment", f"Cancelled {experiment}")
    return experiment


@transaction.atomic
def resume(
    experiment: Experiment, actor: Actor, cap: float | None = None, max_calls: int | None = None
) -> Experiment:
    """Go on from where it stopped, under new caps if they are given."""
    actor.require("review")
    _lock(experiment)
    if experiment.is_active or experiment.status == Status.DONE:
        raise Conflict(
            f"{str(experiment).capitalize()} is {experiment.status}, so there is nothing to resume."
        )
    caps = {
        name: value for name, value in (("cap", cap), ("max_calls", max_calls)) if value not in (None, "")
    }
    options = parse_options(experiment.options | caps)
    if experiment.status == Status.CAPPED and options == Options(**experiment.options):
        raise Invalid(f"{experiment.error} Raise the cap to go on.")
    _refuse_cap_without_price(experiment, options)
    if experiment.status == Status.FAILED:
        for arm in experiment.arms.all():
            _clear_unusable_replies(arm)
    experiment.options = options.model_dump()
    experiment.status, experiment.error, experiment.finished_at = Status.QUEUED, "", None
    _enqueue(experiment)
    audit.record(experiment.playbook, actor, "experiment", f"Resumed {experiment}")
    return experiment


def _clear_unusable_replies(arm: Arm) -> None:
    """If all of an arm's replies were unusable, resuming would replay them and fail in the same way."""
    experiment, first = arm.experiment, arm.attempts.filter(round=0)
    test, taught = first.filter(phase="test"), first.filter(learned=True)
    answered = test.count()
    if answered == 0 or answered < len(experiment.task_ids.get("test", [])):
        return
    replies = ModelCall.objects.filter(label=experiment.label, step__startswith=f"{arm.kind}/")
    if taught.exists() and not taught.filter(error="", learning_error="").exists():
        replies.update(reply="")
        arm.attempts.all().delete()
        Playbook.objects.filter(pk=arm.copy_id or 0).delete()
        Arm.objects.filter(pk=arm.pk).update(kept_step=None)
    elif not test.filter(error="").exists():
        replies.update(reply="")
        test.delete()


@transaction.atomic
def delete(experiment: Experiment, actor: Actor) -> None:
    """With its answers and private copies. What it spent stays on record."""
    actor.require("review")
    _lock(experiment)
    if experiment.is_active or (experiment.job and experiment.job.status == "running"):
        raise Conflict(f"{str(experiment).capitalize()} is still running. Cancel it, and let its call end.")
    if warmed := experiment.playbook.experiments.filter(
        options__warm_from=experiment.pk, arms__kind="result", arms__copy=None
    ).first():
        raise Conflict(f"{str(warmed).capitalize()} has yet to warm up from this one.")
    audit.record(experiment.playbook, actor, "experiment", f"Deleted {experiment}")
    ModelCall.objects.filter(label=experiment.label).update(reply="")
    Playbook.objects.filter(pk__in=list(experiment.arms.values_list("copy", flat=True))).delete()
    experiment.delete()


def _lock(experiment: Experiment) -> None:
    experiment.refresh_from_db(from_queryset=Experiment.objects.select_for_update(no_key=True))


def _enqueue(experiment: Experiment) -> None:
    kind = "trial" if experiment.mode == Mode.TRIAL else "experiment"
    experiment.job = jobs.enqueue(kind, experiment.playbook, str(experiment.pk))
    experiment.save()
