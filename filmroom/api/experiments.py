from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from ninja import Field, Query, Router, Schema

from agents.experiments import lifecycle, promotion, results, trials
from agents.experiments.models import Experiment, Task, TaskSet
from agents.experiments.options import Options
from agents.experiments.tasks import task_sets
from agents.experiments.tasks.task_files import tasks_of
from filmroom.api.base import P, Window, enter
from playbooks.actors import Ability, Actor
from playbooks.errors import Forbidden
from playbooks.text.tables import Row

router = Router(tags=["Experiments"])
Json = dict[str, Any]


class NewTasks(Schema):
    tasks: list[Json]
    split: Literal["", "train", "val", "test"] = ""
    grader: str = ""
    instructions: str = ""


class TaskChanges(Schema):
    model_config = {"extra": "forbid"}

    version: int | None = Field(None, ge=0, lt=2**63, description="The one that the changes were made to.")
    input: str | None = None
    target: str | None = None
    split: Literal["train", "val", "test"] | None = None
    feedback: str | None = None


class NewExperiment(Options):
    tasks: str
    mode: Literal["offline", "online", "eval"]


class Caps(Schema):
    cap: float | None = None
    max_calls: int | None = None


class NewTrial(Schema):
    ids: list[int]


@router.get(P + "/task-sets")
def list_task_sets(request: HttpRequest, slug: str, window: Query[Window]) -> Json:
    """The playbook's own, then those that all playbooks share."""
    sets = task_sets.with_counts(task_sets.usable_by(enter(request, slug, "read")[0]))
    fields = ("name", "grader", "instructions", "train", "val", "test")
    return window.of(sets, lambda found: {name: getattr(found, name) for name in fields})


@router.get(P + "/task-sets/{name}/tasks")
def list_tasks(request: HttpRequest, slug: str, name: str, window: Query[Window]) -> Json:
    """For reviewers: an agent under test must not be able to look the answers up."""
    tasks = task_sets.get_task_set(enter(request, slug, "review")[0], name).tasks.current()
    return window.of(tasks.defer("embedding").in_order(), _present_task)


@router.post(P + "/task-sets/{name}/tasks")
def add_tasks(request: HttpRequest, slug: str, name: str, body: NewTasks) -> Json:
    """Each task has the columns of a file's row. All are added, or none."""
    playbook, actor = enter(request, slug, "review")
    grader = task_sets.grader_for(playbook, name, body.grader)
    found = tasks_of([Row.of(n, task, "task") for n, task in enumerate(body.tasks, 1)], grader, body.split)
    added = task_sets.add_tasks(playbook, name, found.whole(), actor, grader, body.instructions)
    return {
        "name": added.task_set.name,
        "added": added.new,
        "repeats": added.repeats,
        "overlap": added.overlap,
        "corrected": added.corrected,
        "warnings": found.warnings,
    }


@router.patch(P + "/task-sets/{name}/tasks/{int:task_id}")
def edit_task(request: HttpRequest, slug: str, name: str, task_id: int, body: TaskChanges) -> Json:
    """Past experiments keep the version that they asked."""
    task_set, actor = _own_set(request, slug, name)
    values = body.model_dump(exclude={"version"}, exclude_none=True)
    return _present_task(task_sets.edit_task(task_set, task_id, values, actor, body.version))


@router.delete(P + "/task-sets/{name}/tasks/{int:task_id}")
def remove_task(request: HttpRequest, slug: str, name: str, task_id: int, version: int | None = None) -> Json:
    task_set, actor = _own_set(request, slug, name)
    task_sets.remove_task(task_set, task_id, actor, version)
    return {"id": task_id}


def _own_set(request: HttpRequest, slug: str, name: str) -> tuple[TaskSet, Actor]:
    playbook, actor = enter(request, slug, "review")
    task_set = task_sets.get_task_set(playbook, name)
    if task_set.playbook_id is None:
        raise Forbidden(f"All playbooks share {task_set}, so only a site admin changes it, on its page.")
    return task_set, actor


def _present_task(task: Task) -> Json:
    fields = {name: getattr(task, name) for name in (*task_sets.EDITABLE, "tools", "tool_results")}
    return {"id": task.number, "version": task.pk, **fields}


def _plan(request: HttpRequest, slug: str, body: NewExperiment) -> tuple[Experiment, Actor]:
    playbook, actor = enter(request, slug, "review")
    options = Options(**body.model_dump(exclude={"tasks", "mode"}))
    task_set = task_sets.get_task_set(playbook, body.tasks)
    return lifecycle.plan(playbook, task_set, body.mode, options, actor), actor


def _find(request: HttpRequest, slug: str, pk: int, ability: Ability) -> tuple[Experiment, Actor]:
    playbook, actor = enter(request, slug, ability)
    return lifecycle.get_experiment(playbook, pk), actor


@router.post(P + "/experiments/estimate")
def estimate_experiment(request: HttpRequest, slug: str, body: NewExperiment) -> Json:
    """What it would cost, and the options that it would run with. Nothing is started."""
    planned, _ = _plan(request, slug, body)
    return {**planned.estimate, "options": planned.options, "models": planned.role_models}


@router.post(P + "/experiments")
def start_experiment(request: HttpRequest, slug: str, body: NewExperiment) -> Json:
    return results.summarise(lifecycle.start(*_plan(request, slug, body)))


@router.get(P + "/experiments")
def list_experiments(request: HttpRequest, slug: str, window: Query[Window]) -> Json:
    """Newest first, trials included."""
    found = enter(request, slug, "read")[0].experiments.order_by("-pk")
    return window.of(found.values("id", "mode", "status", "error", "author", "created_at"), dict)


@router.get(P + "/experiments/{int:id}")
def get_experiment(request: HttpRequest, slug: str, id: int) -> Json:
    """Progress and results: what `filmroom experiment --json` prints, and each test task's change."""
    experiment, _ = _find(request, slug, id, "read")
    return {**results.summarise(experiment), "changes": results.compared(experiment)}


@router.get(P + "/experiments/{int:id}/results.csv")
def export_experiment(request: HttpRequest, slug: str, id: int) -> HttpResponse:
    return HttpResponse(results.as_csv(_find(request, slug, id, "review")[0]), "text/csv; charset=utf-8")


@router.post(P + "/experiments/{int:id}/cancel")
def cancel_experiment(request: HttpRequest, slug: str, id: int) -> Json:
    return results.summarise(lifecycle.cancel(*_find(request, slug, id, "review")))


@router.post(P + "/experiments/{int:id}/resume")
def resume_experiment(request: HttpRequest, slug: str, id: int, body: Caps) -> Json:
    return results.summarise(lifecycle.resume(*_find(request, slug, id, "review"), body.cap, body.max_calls))


@router.post(P + "/experiments/{int:id}/send")
def send_to_review(request: HttpRequest, slug: str, id: int) -> Json:
    """Put what it learned in the inbox, as pending deltas."""
    batch = promotion.send_to_review(*_find(request, slug, id, "review"))
    return {"ids": list(batch.deltas.order_by("pk").values_list("pk", flat=True))}


@router.delete(P + "/experiments/{int:id}")
def delete_experiment(request: HttpRequest, slug: str, id: int) -> Json:
    lifecycle.delete(*_find(request, slug, id, "review"))
    return {}


@router.post(P + "/trials")
def start_trial(request: HttpRequest, slug: str, body: NewTrial) -> Json:
    """Try pending deltas out. A trial is read, cancelled and resumed as an experiment."""
    playbook, actor = enter(request, slug, "review")
    return results.summarise(trials.start_trial(playbook, body.ids, actor))
