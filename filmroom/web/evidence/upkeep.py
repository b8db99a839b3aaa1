"""The button that runs upkeep, and its progress."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from agents.jobs.upkeep import STEPS
from filmroom.web.evidence.forms import ProgressForm
from filmroom.web.pages import done, is_partial, playbook_page, url
from playbooks import jobs
from playbooks.actors import Actor
from playbooks.insight import summary
from playbooks.models import Job, Playbook


def state(playbook: Playbook, job: Job | None = None) -> dict[str, Any]:
    job = job or playbook.jobs.filter(kind="upkeep").order_by("pk").last()
    left = [name for name in STEPS if job and name not in job.result]
    return {
        "job": job,
        "busy": bool(job and job.status not in jobs.ENDED),
        "step": left[0] if left and job and job.result else "",
        "done": len(STEPS) - len(left),
        "steps": len(STEPS),
        "computed_at": summary.computed_at(playbook),
    }


@playbook_page("review", post=True)
def start(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    job = jobs.enqueue("upkeep", playbook)
    if not is_partial(request):
        return done(request, url("evidence", playbook))
    return render(request, "evidence/upkeep.html", {"upkeep": state(playbook, job), "asked": True})


@playbook_page()
def progress(request: HttpRequest, playbook: Playbook, actor: Actor, job_id: int) -> HttpResponse:
    now = state(playbook, playbook.jobs.filter(kind="upkeep", pk=job_id).first())
    asked = ProgressForm.read(request.GET).cleaned_data["asked"]
    if asked and not now["busy"]:  # The hourly upkeep must not reload a page that someone is reading.
        return HttpResponseClientRefresh()
    return render(request, "evidence/upkeep.html", {"upkeep": now, "asked": asked, "polled": True})
