"""What base.html needs: the tabs, the banner and who is looking."""

from functools import cache, partial
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from agents import llm
from filmroom.web import navigation
from playbooks.actors import ROLES
from playbooks.models import Kind
from playbooks.review import queue


def frame(request: HttpRequest) -> dict[str, Any]:
    theme = request.COOKIES.get("theme")
    context: dict[str, Any] = {"theme": theme if theme in ("light", "dark") else ""}
    if visit := getattr(request, "visit", None):
        context |= {"visit": visit, "site_url": partial(site_url, request)}
    if visit and visit.playbook:
        context |= {
            "playbook": visit.playbook,
            "actor": visit.actor,
            "can": dict.fromkeys(ROLES[visit.actor.role], True),
            "kinds": Kind.values,
            # Lazy, so that fragments do not pay for the frame.
            "tabs": partial(navigation.list_tabs, visit.playbook, visit.tab),
            "tab_pages": partial(navigation.list_pages, visit.playbook, visit.actor, visit.tab, request.path),
            "inbox_count": cache(lambda: queue.count_decisions(visit.playbook.deltas.undecided())),
            "why_waiting": SimpleLazyObject(lambda: llm.why_waiting(visit.playbook)),
        }
    return context


def site_url(request: HttpRequest) -> str:
    return settings.FILMROOM_URL or request.build_absolute_uri("/").rstrip("/")
