"""An experiment's page, and the answers behind it."""

from typing import Any

from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from agents.experiments import lifecycle, promotion, results, trials
from agents.experiments.models import Attempt, Experiment, Mode, Task
from agents.experiments.options import parse_options
from filmroom.web.experiments.curves import charts_of
from filmroom.web.experiments.forms import ActionForm, ResultsForm
from filmroom.web.experiments.titles import READ_CHARACTERS, titles_of
from filmroom.web.pages import done, is_partial, paged, playbook_page, url
from playbooks.actors import Actor
from playbooks.errors import Invalid, NotFound
from playbooks.models import Change, Playbook, Reflection

SHOWN_LESSONS = 30


@playbook_page(tab="experiments")
def detail(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int) -> HttpResponse:
    experiment = lifecycle.get_experiment(playbook, pk)
    asked = ResultsForm.read(request.GET).cleaned_data
    if is_partial(request):
        if not experiment.is_active:
            return HttpResponseClientRefresh()
        if asked["seen"] == _state(experiment):
            return HttpResponse(status=204)  # With no news, htmx leaves the page as it is.
    summary = results.summarise(experiment)
    context = {
        "experiment": experiment,
        "summary": summary,
        "charts": charts_of(summary),
        "has_learning_costs": any(arm["learning"]["calls"] for arm in summary["arms"]),
        "has_request_costs": any(arm["count"] for arm in summary["arms"]),
        "seen": _state(experiment),
    }
    if is_partial(request):
        return render(request, "experiments/figures.html", context)
    if not experiment.is_active:
        learned = [draft for draft, _ in promotion.learned(experiment)]
        context |= {
            "learned": learned[:SHOWN_LESSONS],
            "learned_count": len(learned),
            **_tasks(request, experiment, asked["arm"]),
        }
    if experiment.mode == Mode.TRIAL:
        context |= {
            "deltas": experiment.deltas.light()[:10],
            "outdated": not trials.is_current(experiment, playbook),
        }
    return render(request, "experiments/detail.html", context)


def _state(experiment: Experiment) -> str:
    return f"{experiment.status}-{results.progress_of(experiment)['done']}-{len(experiment.error)}"


def _tasks(request: HttpRequest, experiment: Experiment, kind: str) -> dict[str, Any]:
    arm = experiment.arms.filter(kind=kind).first() or experiment.arms.get(kind="result")
    page = paged(request, results.compared(experiment, arm.kind), 25)
    ids = [pair["task"] for pair in page]
    tasks = Task.objects.only("target").annotate(start=Left("input", READ_CHARACTERS)).in_bulk(ids)
    titles = dict(zip(tasks, titles_of([task.start for task in tasks.values()]), strict=True))
    given = Attempt.objects.filter(arm__experiment=experiment, phase="test", round=0, task__in=ids)
    said = {(kind, pk): answer for kind, pk, answer in given.values_list("arm__kind", "task", "answer")}
    rows = [
        pair
        | {
            "task": tasks[pk],
            "title": titles[pk],
            "before": said["baseline", pk],
            "after": said[arm.kind, pk],
        }
        for pk, pair in zip(ids, page, strict=True)
    ]
    failed_attempts = Attempt.objects.filter(arm__experiment=experiment).exclude(error="", learning_error="")
    return {
        "page": page,
        "rows": rows,
        "compared": arm,
        "failed_attempts": failed_attempts.select_related("arm").order_by("pk")[:10],
    }


@playbook_page(tab="experiments")
def answers(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int, task: int) -> HttpResponse:
    experiment = lifecycle.get_experiment(playbook, pk)
    found = Attempt.objects.filter(arm__experiment=experiment, task=task).select_related("arm", "task")
    attempts = list(found.defer("task__embedding").order_by("arm_id", "pk")[:60])
    if not attempts:
        raise NotFound(f"{str(experiment).capitalize()} has no answers to task {task}.")
    stored = Reflection.objects.filter(
        run__playbook__parent=playbook, run__public_id__in=[attempt.run_id for attempt in attempts]
    )
    reflections = {reflection.run.public_id: reflection for reflection in stored.select_related("run")}
    cards = [(attempt, _served(attempt), reflections.get(attempt.run_id)) for attempt in attempts]
    context = {"experiment": experiment, "task": attempts[0].task, "cards": cards}
    return render(request, "experiments/answers.html", context)


def _served(attempt: Attempt) -> list[tuple[str, str]]:
    """Cited entries first, with their text for as long as the private copy exists."""
    keys = sorted(attempt.served, key=lambda key: key not in (attempt.cited or []))[:10]
    changes = Change.objects.filter(
        entry__playbook=attempt.arm.copy_id or 0, entry__key__in=keys, release__number__lte=attempt.release
    )
    wording = dict(changes.order_by("release__number").values_list("entry__key", "after__content"))
    return [(key, wording.get(key, "")) for key in keys]


@playbook_page("review", tab="experiments", post=True)
def act(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int) -> HttpResponse:
    experiment = lifecycle.get_experiment(playbook, pk)
    here = url("experiment", playbook, pk)
    sent = ActionForm.read(request.POST).cleaned_data
    match sent["action"]:
        case "cancel":
            lifecycle.cancel(experiment, actor)
            return done(request, here, "Cancelled. What it has done is kept.")
        case "resume":
            caps = parse_options({"cap": sent["cap"], "max_calls": sent["max_calls"]})
            lifecycle.resume(experiment, actor, caps.cap, caps.max_calls)
            return done(request, here)
        case "send":
            batch = promotion.send_to_review(experiment, actor)
            return done(
                request, url("inbox", playbook, batch=batch.pk), "Nothing is live until you approve it."
            )
        case "delete":
            lifecycle.delete(experiment, actor)
            return done(request, url("experiments", playbook), "Deleted.")
    raise Invalid("The action is cancel, resume, send or delete.")


@playbook_page(tab="experiments")
def download(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int) -> HttpResponse:
    table = results.as_csv(lifecycle.get_experiment(playbook, pk))
    headers = {"Content-Disposition": f'attachment; filename="experiment-{pk}.csv"'}
    # The byte order mark tells Excel that this is UTF-8.
    return HttpResponse(table.encode("utf-8-sig"), "text/csv; charset=utf-8", headers=headers)
