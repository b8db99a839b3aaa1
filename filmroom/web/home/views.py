"""All playbooks, and the way into a new one."""

from typing import Any

from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify

from agents import llm
from filmroom import sample
from filmroom.accounts.access import Access
from filmroom.web.pages import done, playbook_page, site_page, text, url
from playbooks import catalog
from playbooks.actors import Actor
from playbooks.errors import Invalid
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
    # The site's own model, unless every playbook here names its own.
    lacking = not playbooks or any(llm.what_is_missing(playbook) for playbook in playbooks)
    context = {"cards": cards, "why_waiting": llm.what_is_missing() if lacking else ""}
    return render(request, "home/home.html", context)


@site_page(post=True)
def create(request: HttpRequest, access: Access) -> HttpResponse:
    name = text(request.POST, "name").strip()
    slug = text(request.POST, "slug").strip() or slugify(name)[:64]
    if not slug:
        raise Invalid("Give it a short name of Latin letters, digits and hyphens too: agents use it in URLs.")
    return done(request, url("connect", catalog.create_playbook(slug, access.site_admin(), name=name)))


@site_page(post=True)
def load_sample(request: HttpRequest, access: Access) -> HttpResponse:
    return done(request, url("inbox", sample.load_sample(access.site_admin())))


@playbook_page()
def front(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Wherever the work is."""
    if playbook.deltas.undecided().exists():
        return redirect(url("inbox", playbook))
    return redirect(url("entries" if playbook.release or playbook.runs.exists() else "connect", playbook))


@playbook_page(tab="entries")
def connect(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return render(request, "home/connect.html")
