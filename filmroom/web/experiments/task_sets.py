"""Task sets: listing, reading, uploading, and making them from runs."""

from collections import Counter

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.experiments import task_sets
from agents.experiments.graders import GRADERS, Grader
from agents.experiments.models import Split, TaskSet
from agents.experiments.task_files import TaskFile, read_tasks
from filmroom.web.experiments.forms import FileTasksForm, RunTasksForm, SplitForm, TasksForm
from filmroom.web.pages import access_of, done, paged, playbook_page, url
from playbooks.actors import Actor
from playbooks.errors import NotFound
from playbooks.limits import clean
from playbooks.models import Playbook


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
    tasks = task_set.tasks.only("task_set", "split", "input", "target").order_by("pk")
    context = {
        "task_set": task_set,
        "page": paged(request, tasks.filter(split=split) if split else tasks),
        "splits": [(name, getattr(task_set, name)) for name in Split.values],
        "split": split,
    }
    return render(request, "experiments/task_set.html", context)


def _preview_or_add(
    request: HttpRequest, playbook: Playbook, actor: Actor, form: TasksForm, grader: Grader, found: TaskFile
) -> HttpResponse:
    sent = form.cleaned_data
    if sent["action"] != "add":
        splits = Counter(task.split for task in found.tasks).items()
        context = {"found": found, "grader": grader, "splits": splits}
        return render(request, "experiments/task_preview.html", context)
    added = task_sets.add_tasks(playbook, sent["name"], found.whole(), actor, grader, sent["instructions"])
    return done(request, url("task_set", playbook, added.task_set.pk), str(added))


@playbook_page("review", tab="experiments", post=True)
def upload(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = FileTasksForm.read(request.POST, request.FILES)
    sent = form.cleaned_data
    grader = task_sets.grader_for(playbook, sent["name"], form.grader_spec())
    found = read_tasks(sent["file"].read(), clean(sent["file"].name), grader, sent["split"])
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
    task_sets.delete_task_set(task_set, actor if task_set.playbook_id else access_of(request).site_admin())
    return done(request, url("task_sets", playbook), f"Deleted {task_set}.")
