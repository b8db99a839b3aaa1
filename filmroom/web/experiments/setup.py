"""The list of experiments, the form that starts one, and the team's agent endpoint."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.experiments import endpoints, lifecycle
from agents.experiments.models import Arm, Endpoint, Experiment, Mode
from agents.experiments.tasks import task_sets
from agents.locks import wait_for_lock
from filmroom.web import versions
from filmroom.web.experiments.forms import EndpointForm, ExperimentForm
from filmroom.web.pages import done, paged, playbook_page, url
from playbooks.actors import Actor
from playbooks.models import Playbook


@playbook_page(tab="experiments")
def experiment_list(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    page = paged(
        request, playbook.experiments.select_related("task_set").defer("task_ids").order_by("-pk"), 25
    )
    tested = Q(attempts__phase="test", attempts__round=0)
    arms = Arm.objects.filter(
        experiment__in=[one.pk for one in page], kind__in=["baseline", "result"]
    ).annotate(
        count=Count("attempts", filter=tested),
        right=Count("attempts", filter=tested & Q(attempts__success=True)),
    )
    found = {(arm.experiment_id, arm.kind): arm for arm in arms}
    rows = [(one, [found[one.pk, "baseline"], found[one.pk, "result"]]) for one in page]
    context = {
        "page": page,
        "rows": rows,
        "has_tasks": task_sets.usable_by(playbook).exists(),
        "endpoint": Endpoint.objects.filter(playbook=playbook).first(),
    }
    return render(request, "experiments/list.html", context)


@playbook_page("review", tab="experiments")
def new(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    finished = playbook.experiments.filter(mode=Mode.OFFLINE, status=Experiment.Status.DONE)
    context = {
        "task_sets": task_sets.with_counts(task_sets.usable_by(playbook)),
        "chosen_tasks": ExperimentForm.read(request.GET).cleaned_data["tasks"],
        "warm_ups": finished.select_related("task_set").order_by("-pk")[:20],
        "has_endpoint": Endpoint.objects.filter(playbook=playbook).exists(),
    }
    return render(request, "experiments/new.html", context)


def _planned(request: HttpRequest, playbook: Playbook, actor: Actor) -> Experiment:
    form = ExperimentForm.read(request.POST)
    task_set = task_sets.get_task_set(playbook, form.cleaned_data["tasks"])
    return lifecycle.plan(playbook, task_set, form.cleaned_data["mode"], form.options(), actor)


@playbook_page("review", tab="experiments", post=True)
def estimate(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    planned = _planned(request, playbook, actor)
    # The dialog sends the same fields on to `start`, unread.
    fields = [(name, value) for name, values in request.POST.lists() for value in values]
    context = {"planned": planned, "arms": lifecycle.arms_of(planned).values(), "fields": fields}
    return render(request, "experiments/estimate.html", context)


@playbook_page("review", tab="experiments", post=True)
def start(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    experiment = lifecycle.start_once(_planned(request, playbook, actor), actor)
    return done(request, url("experiment", playbook, experiment.pk))


@playbook_page("manage", tab="experiments", post=True)
def save_endpoint(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = EndpointForm.read(request.POST)
    with wait_for_lock(f"endpoint-form:{playbook.pk}"):
        current = Endpoint.objects.filter(playbook=playbook).values_list("url", flat=True).first()
        # A token that was typed for one address must not be sent to another.
        address = versions.changes(form, {"url": current}, stated=["url"])["url"]
        token, takes_replays = form.cleaned_data["token"], form.cleaned_data["takes_replays"]
        saved = endpoints.set_endpoint(playbook, address, token, actor, takes_replays=takes_replays)
    return done(request, url("experiments", playbook), f"The endpoint is {'saved' if saved else 'removed'}.")
