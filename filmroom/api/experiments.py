from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Schema

from agents.experiments import lifecycle, promotion, results, task_sets, trials
from agents.experiments.models import Experiment
from agents.experiments.options import Options
from agents.experiments.task_files import tasks_of
from filmroom.api.base import P, Window, enter
from playbooks.actors import Ability, Actor
from playbooks.text.tables import Row, column_name

router = Router(tags=["Experiments"])
Json = dict[str, Any]


class NewTasks(Schema):
    tasks: list[Json]
    split: Literal["", "train", "val", "test"] = ""
    grader: str = ""
    instructions: str = ""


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
    tasks = task_sets.get_task_set(enter(request, slug, "review")[0], name).tasks.order_by("pk")
    return window.of(
        tasks.values("id", "split", "input", "target", "feedback", "tools", "tool_results"), dict
    )


@router.post(P + "/task-sets/{name}/tasks")
def add_tasks(request: HttpRequest, slug: str, name: str, body: NewTasks) -> Json:
    """Each task has the columns of a file's row. All are added, or none."""
    playbook, actor = enter(request, slug, "review")
    grader = task_sets.grader_for(playbook, name, body.grader)
    rows = (
        Row(n, {column_name(k): v for k, v in task.items()}, "task") for n, task in enumerate(body.tasks, 1)
    )
    tasks = tasks_of(list(rows), grader, body.split).whole()
    added = task_sets.add_tasks(playbook, name, tasks, actor, grader, body.instructions)
    return {
        "name": added.task_set.name,
        "added": added.new,
        "repeats": added.repeats,
        "overlap": added.overlap,
    }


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
