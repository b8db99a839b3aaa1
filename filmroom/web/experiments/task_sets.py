"""Task sets: listing, reading, uploading, and making them from runs."""

from collections import Counter

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.experiments import task_sets
from agents.experiments.graders import GRADERS, Grader
from agents.experiments.models import Split, TaskSet
from agents.experiments.task_files import TaskFile, read_tasks
from filmroom.web.pages import access_of, done, paged, playbook_page, text, url
from playbooks.actors import Actor
from playbooks.errors import Invalid, NotFound, TooLarge
from playbooks.limits import MAX_BODY_BYTES, clean, megabytes
from playbooks.models import Playbook

MOST_RUNS = 1000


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
    task_set, split = _get(playbook, pk), text(request.GET, "split")
    tasks = task_set.tasks.only("task_set", "split", "input", "target").order_by("pk")
    context = {
        "task_set": task_set,
        "page": paged(request, tasks.filter(split=split) if split else tasks),
        "splits": [(name, getattr(task_set, name)) for name in Split.values],
        "split": split,
    }
    return render(request, "experiments/task_set.html", context)


def _grader(request: HttpRequest, playbook: Playbook, name: str) -> Grader:
    spec, tolerance = text(request.POST, "grader"), text(request.POST, "tolerance").strip()
    return task_sets.grader_for(playbook, name, f"{spec}:{tolerance}" if tolerance else spec)


def _preview_or_add(
    request: HttpRequest, playbook: Playbook, actor: Actor, name: str, grader: Grader, reading: TaskFile
) -> HttpResponse:
    if request.POST.get("action") != "add":
        splits = Counter(task.split for task in reading.tasks).items()
        context = {"reading": reading, "name": name, "grader": grader, "splits": splits}
        return render(request, "experiments/task_preview.html", context)
    instructions = text(request.POST, "instructions")
    added = task_sets.add_tasks(playbook, name, reading.whole(), actor, grader, instructions)
    return done(request, url("task_set", playbook, added.task_set.pk), str(added))


@playbook_page("review", tab="experiments", post=True)
def upload(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    file = request.FILES.get("file")
    if not isinstance(file, UploadedFile):
        raise Invalid("Choose a file.")
    if (file.size or 0) > MAX_BODY_BYTES:
        raise TooLarge(f"The limit is {megabytes(MAX_BODY_BYTES)}. `filmroom tasks add` takes larger files.")
    name = text(request.POST, "name")
    grader = _grader(request, playbook, name)
    reading = read_tasks(file.read(), clean(file.name or ""), grader, text(request.POST, "split"))
    return _preview_or_add(request, playbook, actor, name, grader, reading)


@playbook_page("review", tab="experiments", post=True)
def from_runs(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    ids = clean(request.POST.getlist("runs"))
    if not 0 < len(ids) <= MOST_RUNS:
        raise Invalid(f"Select 1 to {MOST_RUNS:,} runs.")
    if "name" not in request.POST:
        context = {"ids": ids, "graders": GRADERS, "task_sets": playbook.task_sets.all(), "from_runs": True}
        return render(request, "experiments/from_runs.html", context)
    name = text(request.POST, "name")
    grader = _grader(request, playbook, name)
    runs = playbook.runs.filter(public_id__in=ids).order_by("pk")
    reading = task_sets.from_runs(runs, grader, text(request.POST, "split"))
    return _preview_or_add(request, playbook, actor, name, grader, reading)


@playbook_page("review", tab="experiments", post=True)
def delete(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int) -> HttpResponse:
    task_set = _get(playbook, pk)
    task_sets.delete_task_set(task_set, actor if task_set.playbook_id else access_of(request).site_admin())
    return done(request, url("task_sets", playbook), f"Deleted {task_set}.")
