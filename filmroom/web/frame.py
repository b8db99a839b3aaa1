"""What base.html needs: the tabs, the banner and who is looking."""

from functools import cache, partial
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from agents import llm
from agents.llm import pauses
from filmroom.web import navigation, tour
from playbooks.actors import ROLES
from playbooks.models import Kind, Playbook
from playbooks.review import queue


def frame(request: HttpRequest) -> dict[str, Any]:
    theme = request.COOKIES.get("theme")
    context: dict[str, Any] = {"theme": theme if theme in ("light", "dark") else ""}
    if visit := getattr(request, "visit", None):
        context |= {"visit": visit, "site_url": partial(site_url, request)}
        seen = [visit.playbook] if visit.playbook else visit.access.playbooks()
        context["model_pauses"] = cache(partial(pauses.shown, seen))
    if visit and visit.playbook:
        context |= {
            "playbook": visit.playbook,
            "actor": visit.actor,
            "can": dict.fromkeys(ROLES[visit.actor.role], True),
            "kinds": Kind.values,
            # Lazy, so that fragments do not pay for the frame.
            "tabs": partial(navigation.list_tabs, visit.playbook, visit.tab),
            "tab_pages": partial(navigation.list_pages, visit.playbook, visit.actor, visit.tab, request.path),
            "inbox_count": cache(lambda: queue.count_decisions(visit.playbook.deltas.undecided().shown())),
            "tour": partial(tour.describe, request, visit.playbook),
            "held_runs": cache(partial(_count_held_runs, visit.playbook)),
            "why_waiting": SimpleLazyObject(lambda: llm.why_waiting(visit.playbook)),
        }
    return context


def _count_held_runs(playbook: Playbook) -> int:
    """The runs that wait because a model is missing or paused, or a cap is reached."""
    is_held = pauses.shown([playbook]) or llm.why_waiting(playbook)
    return playbook.runs.filter(status__in=["queued", "reflecting"]).count() if is_held else 0


def site_url(request: HttpRequest) -> str:
    return settings.FILMROOM_URL or request.build_absolute_uri("/").rstrip("/")
