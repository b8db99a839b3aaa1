"""All playbooks, and the way into a new one."""

from typing import Any

from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents import llm
from filmroom import sample
from filmroom.accounts.access import Access
from filmroom.web.home.forms import PlaybookForm
from filmroom.web.pages import done, playbook_page, site_page, url
from playbooks import catalog
from playbooks.actors import Actor
from playbooks.models import Delta, Playbook, Run, Status
from playbooks.review import queue


@site_page()
def home(request: HttpRequest, access: Access) -> HttpResponse:
    playbooks = list(access.playbooks())
    undecided = Delta.objects.undecided().filter(playbook__in=playbooks).values("playbook")
    stale = Count("pk", filter=Q(status=Status.STALE))
    queues: dict[int, Any] = {
        q["playbook"]: q for q in undecided.annotate(**queue.DECISIONS, stale=stale, oldest=Min("created_at"))
    }
    unfinished = Run.objects.filter(playbook__in=playbooks, status__in=["queued", "reflecting", "failed"])
    failed = Q(status="failed")
    counted = unfinished.values("playbook").annotate(
        failed=Count("pk", filter=failed), waiting=Count("pk", filter=~failed)
    )
    runs = {row["playbook"]: row for row in counted}
    cards = [
        {
            "playbook": playbook,
            "queue": queues.get(playbook.pk),
            "decisions": sum(queues.get(playbook.pk, {}).get(name, 0) for name in queue.DECISIONS),
            "runs": runs.get(playbook.pk),
        }
        for playbook in playbooks
    ]
    # The site needs no model of its own if every playbook here names one. The sample needs none.
    learning = [playbook for playbook in playbooks if not playbook.is_sample or playbook.pk in runs]
    lacking = not playbooks or any(llm.what_is_missing(playbook) for playbook in learning)
    context = {
        "cards": cards,
        "why_waiting": llm.what_is_missing() if lacking else "",
        "suggested": catalog.SUGGESTED,
    }
    return render(request, "home/home.html", context)


@site_page(post=True)
def create(request: HttpRequest, access: Access) -> HttpResponse:
    form = PlaybookForm.read(request.POST)
    playbook = catalog.create_playbook(form.cleaned_data["slug"], access.site_admin(), **form.settings())
    return done(request, url("connect", playbook))


@site_page(post=True)
def load_sample(request: HttpRequest, access: Access) -> HttpResponse:
    return done(request, url("playbook", sample.load_sample(access.site_admin())))


@playbook_page(tab="entries")
def connect(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return render(request, "home/connect.html")
