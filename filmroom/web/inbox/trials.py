"""Trying deltas out from their card: on past runs, or on a task set."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents import llm
from agents.experiments import lifecycle, results, trials
from agents.experiments.models import Experiment
from agents.experiments.tasks import task_sets
from agents.replays.lifecycle import replay_deltas
from filmroom.web.inbox.forms import SelectionForm
from filmroom.web.pages import playbook_page
from filmroom.web.replays.views import show_panel
from playbooks.actors import Actor
from playbooks.models import Delta, Playbook, Status
from playbooks.review.proposals import versions_of

PANEL = "experiments/trial_panel.html"


def panel(delta: Delta) -> dict[str, Any] | None:
    if delta.rule:
        return None
    trial = delta.trials.order_by("-pk").first()
    if trial is None and not (delta.status == Status.PENDING and _has_tasks(delta.playbook)):
        return None
    source = delta.detail.get("experiment") if delta.origin == "experiment" else None
    return {**_context(delta.playbook, trial, delta.status == Status.PENDING), "source": source}


def batch_panel(playbook: Playbook, pending: list[Delta]) -> dict[str, Any] | None:
    """For the trial of exactly these deltas, as they read now."""
    if not (pending and _has_tasks(playbook)):
        return None
    versions = versions_of(pending)
    return _context(playbook, playbook.experiments.filter(versions=versions).order_by("-pk").first())


def _has_tasks(playbook: Playbook) -> bool:
    return task_sets.usable_by(playbook).exists()


def _context(playbook: Playbook, trial: Experiment | None, pending: bool = True) -> dict[str, Any]:
    if trial is None:
        return {"pending": pending}
    if trial.is_active:
        return {"trial": trial, "progress": results.progress_of(trial)}
    pairs = results.compared(trial)
    changes = {name: [p for p in pairs if p["change"] == name] for name in ("fixed", "broken", "unchanged")}
    return {
        "trial": trial,
        "pending": pending,
        "outdated": pending and not trials.is_current(trial, playbook),
        "count": len(pairs),
        "cost": llm.spent_on(trial.label),
        **changes,
    }


@playbook_page("review", post=True)
def replay(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    ids = list(SelectionForm.read(request.POST).chosen(playbook))
    return show_panel(request, playbook, replay_deltas(playbook, ids, actor))


@playbook_page("review", post=True)
def start(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    trial = trials.start_trial(playbook, list(SelectionForm.read(request.POST).chosen(playbook)), actor)
    return render(request, PANEL, _context(playbook, trial))


@playbook_page()
def refresh(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int) -> HttpResponse:
    return render(request, PANEL, _context(playbook, lifecycle.get_experiment(playbook, pk)))
