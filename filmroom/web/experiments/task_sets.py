"""Task sets: listing, reading, uploading, making them from runs, and editing their tasks."""

from collections import Counter

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.experiments.models import Split, Task, TaskSet
from agents.experiments.tasks import task_sets
from agents.experiments.tasks.graders import GRADERS, Grader, parse_grader
from agents.experiments.tasks.task_files import TaskFile, read_tasks
from filmroom.web.experiments.forms import (
    FileTasksForm,
    RunTasksForm,
    SplitForm,
    TaskForm,
    TasksForm,
    TaskVersionForm,
)
from filmroom.web.experiments.titles import titles_of
from filmroom.web.forms import PageForm
from filmroom.web.pages import access_of, done, paged, playbook_page, url
from playbooks.actors import Actor
from playbooks.errors import NotFound
from playbooks.limits import clean
from playbooks.models import Playbook

PREVIEWED = 5  # Tasks shown before a file is added.


@playbook_page(tab="experiments")
def task_set_list(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    context = {"task_sets": task_sets.with_counts(task_sets.usable_by(playbook)), "graders": GRADERS}
    return render(request, "experiments/task_sets.html", context)


def _get(playbook: Playbook, pk: int) -> TaskSet:
    if (task_set := task_sets.with_counts(task_sets.usable_by(playbook)).filter(pk=pk).first()) is None:
        raise NotFound("There is no such task set.")
    return task_set


@playbook_page(tab="experiments")
def detail(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int) -> HttpResponse:
    task_set = _get(playbook, pk)
    split = SplitForm.read(request.GET).cleaned_data["split"]
    tasks = task_set.tasks.current().only("task_set", "first_version", "split", "input", "target").in_order()
    page = paged(request, tasks.filter(split=split) if split else tasks)
    context = {
        "task_set": task_set,
        "page": page,
        "tasks": _titled(list(page)),
        "splits": [(name, getattr(task_set, name)) for name in Split.values],
        "split": split,
        "may_edit": actor.can("review") and (task_set.playbook_id or access_of(request).is_site_admin),
    }
    return render(request, "experiments/task_set.html", context)


def _titled(tasks: list[Task]) -> list[tuple[Task, str]]:
    return list(zip(tasks, titles_of([task.input for task in tasks]), strict=True))


def _preview_or_add(
    request: HttpRequest, playbook: Playbook, actor: Actor, form: TasksForm, grader: Grader, found: TaskFile
) -> HttpResponse:
    sent = form.cleaned_data
    if sent["action"] != "add":
        splits = Counter(task.split for task in found.tasks).items()
        plan = task_sets.plan_tasks(playbook, sent["name"], found.tasks, grader)
        context = {"found": found, "grader": grader, "splits": splits, "plan": plan}
        context["tasks"] = _titled(found.tasks[:PREVIEWED])
        return render(request, "experiments/task_preview.html", context)
    added = task_sets.add_tasks(
        playbook,
        sent["name"],
        found.whole(),
        actor,
        grader,
        sent["instructions"],
        previewed=sent["previewed"],
    )
    return done(
        request, url("task_set", playbook, added.task_set.pk), " ".join([str(added), *found.warnings[:5]])
    )


@playbook_page("review", tab="experiments", post=True)
def upload(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = FileTasksForm.read(request.POST, request.FILES)
    sent = form.cleaned_data
    grader = task_sets.grader_for(playbook, sent["name"], form.grader_spec())
    found = read_tasks(
        sent["file"].read(), clean(sent["file"].name), grader, sent["split"], otherwise=Split.TRAIN
    )
    return _preview_or_add(request, playbook, actor, form, grader, found)


@playbook_page("review", tab="experiments", post=True)
def from_runs(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = RunTasksForm.read(request.POST)
    sent = form.cleaned_data
    if "name" not in form.data:  # The list of runs sends only its ticked boxes, to open the dialog.
        context = {"ids": sent["runs"], "graders": GRADERS, "task_sets": playbook.task_sets.all()}
        return render(request, "experiments/from_runs.html", context)
    grader = task_sets.grader_for(playbook, sent["name"], form.grader_spec())
    runs = playbook.runs.filter(public_id__in=sent["runs"]).order_by("pk")
    found = task_sets.from_runs(runs, grader, sent["split"])
    return _preview_or_add(request, playbook, actor, form, grader, found)


@playbook_page("review", tab="experiments", post=True)
def delete(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int) -> HttpResponse:
    task_set = _get(playbook, pk)
    task_sets.delete_task_set(task_set, _writer(request, task_set, actor))
    return done(request, url("task_sets", playbook), f"Deleted {task_set}.")


@playbook_page("review", tab="experiments")
def task_form(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int, task: int) -> HttpResponse:
    task_set = _get(playbook, pk)
    context = {
        "task_set": task_set,
        "task": task_sets.get_task(task_set, task),
        "splits": Split.values,
        "grading": GRADERS[parse_grader(task_set.grader).name],
    }
    return render(request, "experiments/task_form.html", context)


@playbook_page("review", tab="experiments", post=True)
def save_task(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int, task: int) -> HttpResponse:
    task_set, form = _get(playbook, pk), TaskForm.read(request.POST)
    writer = _writer(request, task_set, actor)
    task_sets.edit_task(task_set, task, form.values(), writer, form.cleaned_data["version"])
    return _back_to_list(request, playbook, pk, "Saved. Past experiments keep the task as they asked it.")


@playbook_page("review", tab="experiments", post=True)
def remove_task(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int, task: int) -> HttpResponse:
    task_set, version = _get(playbook, pk), TaskVersionForm.read(request.POST).cleaned_data["version"]
    task_sets.remove_task(task_set, task, _writer(request, task_set, actor), version)
    return _back_to_list(request, playbook, pk, "Removed. Past experiments keep their answers to it.")


def _writer(request: HttpRequest, task_set: TaskSet, actor: Actor) -> Actor:
    """A set that all playbooks share is the site admin's to change."""
    return actor if task_set.playbook_id else access_of(request).site_admin()


def _back_to_list(request: HttpRequest, playbook: Playbook, pk: int, message: str) -> HttpResponse:
    split, page = SplitForm.read(request.GET).cleaned_data["split"], PageForm(request.GET).number()
    return done(request, url("task_set", playbook, pk, split=split, page=page if page > 1 else None), message)
