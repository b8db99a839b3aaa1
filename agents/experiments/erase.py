"""Erasing what task sets, experiments and the playground copied from a run."""

from agents.experiments import lifecycle, playground
from agents.experiments.models import Attempt, Check, Experiment, Task
from agents.models import ModelCall
from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.models import Context, Delta, Playbook, Run
from playbooks.runs.erase import erase_text


def forget(run: Run) -> None:
    """Experiments lose their answers to its task, so their scores are of the tasks that remain."""
    playbook = run.playbook
    kind, _, number = run.public_id.partition("-")
    if kind == playground.KIND and number.isdecimal():
        playbook.jobs.filter(kind=kind, pk=int(number)).delete()

    tasks = set(Task.objects.filter(run=run).values_list("pk", flat=True))
    if not tasks:
        return
    # By the tasks that they were given, since a model may have answered one that has no attempt yet.
    for experiment in Experiment.objects.filter(playbook=playbook):
        if tasks.intersection(pk for split in experiment.task_ids.values() for pk in split):
            if experiment.is_active:
                raise Conflict(f"{str(experiment).capitalize()} is using this run's task. Cancel it first.")
            ModelCall.objects.filter(label=experiment.label).exclude(reply="").update(reply="")
    for attempt in Attempt.objects.filter(task__in=tasks).select_related("arm__copy"):
        if attempt.context_id:
            Context.objects.filter(pk=attempt.context_id).update(task="", detail={})
        for copied in Run.objects.filter(playbook=attempt.arm.copy, public_id=attempt.run_id):
            copied.playbook.lock()
            erase_text(copied)
    # The reason for dropping a delta quotes a task that it broke.
    Delta.objects.filter(pk__in=Check.objects.filter(task__in=tasks).values("delta")).update(reason="")
    Task.objects.filter(pk__in=tasks).delete()


def forget_deltas(playbook: Playbook, ids: list[int], actor: Actor) -> None:
    """Delete the trials of erased deltas, and the playground's tries with them."""
    for trial in playbook.experiments.filter(versions__has_any_keys=list(map(str, ids))):
        lifecycle.delete(trial, actor)
    tries = playbook.jobs.filter(kind=playground.KIND)
    tried = tries.filter(args__has_key="deltas").values_list("pk", "args__deltas")
    tries.filter(pk__in=[pk for pk, deltas in tried if set(deltas) & set(ids)]).delete()
