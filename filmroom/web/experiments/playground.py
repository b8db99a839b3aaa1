"""Ask the live playbook one question, mark the answer, and watch what is learned."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.experiments import playground
from agents.locks import wait_for_lock
from filmroom.web import versions
from filmroom.web.experiments.forms import AskForm, MarkForm
from filmroom.web.pages import done, is_partial, playbook_page, url
from playbooks.actors import Actor
from playbooks.models import Entry, Job, Playbook, Reflection, Run


@playbook_page(tab="experiments")
def page(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int | None = None) -> HttpResponse:
    if pk is None:
        chosen = AskForm.read(request.GET).cleaned_data["delta"]
        return render(request, "experiments/playground.html", _choices(playbook, chosen))
    job = playground.get_try(playbook, pk)
    run, result = playground.run_of(job), job.result or {}
    thinking = job.status in (Job.Status.QUEUED, Job.Status.RUNNING)
    learning = bool(run and run.status in (Run.Status.QUEUED, Run.Status.REFLECTING))
    context = {
        "job": job,
        "run": run,
        "cited": _find_cited(job, result),
        "cited_with_deltas": _find_cited(job, result.get("with_deltas", {})),
        "thinking": thinking,
        "learning": learning,
        "reflection": run and Reflection.objects.filter(run=run, version=run.version).first(),
        "deltas": run and playbook.deltas.light().filter(held_support__run=run).distinct(),
    }
    if is_partial(request):
        return render(request, "experiments/try.html", context)
    context |= _choices(playbook, job.args.get("deltas", []))
    return render(request, "experiments/playground.html", context)


def _find_cited(job: Job, answer: dict[str, Any]) -> list[Entry | None]:
    """None stands for an entry that only a delta adds. A later release may give its key to another."""
    if not (keys := answer.get("cited")):
        return []
    known = job.playbook.entries.filter(key__in=keys, changes__release__number__lte=job.result["release"])
    entries = {entry.key: entry for entry in known.worded()}
    return [entries.get(key) for key in keys]


def _choices(playbook: Playbook, chosen: list[int]) -> dict[str, Any]:
    return {"offered": playground.offered(playbook, chosen), "chosen": chosen}


@playbook_page("review", tab="experiments", post=True)
def ask(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    sent = AskForm.read(request.POST).cleaned_data
    job = playground.ask(playbook, sent["task"], actor, sent["delta"])
    return done(request, url("playground_try", playbook, job.pk))


@playbook_page("review", tab="experiments", post=True)
def mark(request: HttpRequest, playbook: Playbook, actor: Actor, pk: int) -> HttpResponse:
    job = playground.get_try(playbook, pk)
    form = MarkForm.read(request.POST)
    sent = form.cleaned_data
    with wait_for_lock(f"mark-form:{job.pk}"):
        if run := playground.run_of(job):
            versions.require_unchanged(form, {"verdict": "right" if run.success else "wrong"})
        playground.mark(job, sent["verdict"] == "right", sent["feedback"], actor, sent["expected"])
    return done(request, url("playground_try", playbook, pk))
