"""What every view shares: signing in, reaching a playbook, answering a form and paging a list."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.template.loader import render_to_string
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect, reswap, retarget

from filmroom.accounts.access import Access
from filmroom.accounts.tokens import Unauthenticated
from filmroom.web.forms import PageForm
from filmroom.web.repeats import once
from playbooks.actors import Ability, Actor
from playbooks.limits import clean
from playbooks.models import Playbook

View = Callable[..., HttpResponse]
COUNTED = 1000


@dataclass
class Visit:
    """Who is looking at what. Templates see it as `visit`, `playbook` and `actor`."""

    access: Access
    playbook: Playbook | None = None
    actor: Actor | None = None
    tab: str = ""


def is_partial(request: HttpRequest) -> bool:
    """Whether htmx wants a fragment. Restoring history, it wants the whole page."""
    return "HX-Request" in request.headers and "HX-History-Restore-Request" not in request.headers


def site_page(*, post: bool = False) -> Callable[[View], View]:
    """The view gets (request, access). It accepts only GET or, if `post`, only POST, and that once."""

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
            if not isinstance(request.user, User):
                if is_partial(request):  # A redirect would lose what was typed.
                    raise Unauthenticated("You are signed out. Sign in again in another tab, then retry.")
                return redirect_to_login(request.get_full_path())
            allowed = ["POST"] if post else ["GET", "HEAD"]
            if request.method not in allowed:
                return HttpResponseNotAllowed(allowed)
            access = Access.of_user(request.user)
            request.visit = Visit(access)  # type: ignore[attr-defined]
            return once(view)(request, access, **clean(kwargs))

        return guarded

    return decorate


def playbook_page(ability: Ability = "read", *, tab: str = "", post: bool = False) -> Callable[[View], View]:
    """The view gets (request, playbook, actor) in place of the URL's slug."""

    def decorate(view: View) -> View:
        @site_page(post=post)
        @functools.wraps(view)
        def guarded(request: HttpRequest, access: Access, slug: str, **kwargs: Any) -> HttpResponse:
            playbook, actor = access.enter(slug, "read")
            request.visit = Visit(access, playbook, actor, tab)  # type: ignore[attr-defined]
            actor.require(ability)
            return view(request, playbook, actor, **kwargs)

        return guarded

    return decorate


def access_of(request: HttpRequest) -> Access:
    return request.visit.access  # type: ignore[attr-defined]


def url(name: str, playbook: Playbook, *args: Any, **query: Any) -> str:
    return reverse(name, args=[playbook.slug, *args], query={k: v for k, v in query.items() if v} or None)


def done(request: HttpRequest, to: str, message: str = "") -> HttpResponse:
    """Redirect after a form that succeeded, whether htmx or the browser sent it."""
    if message:
        messages.success(request, message)
    return HttpResponseClientRedirect(to) if is_partial(request) else HttpResponseRedirect(to)


def into_dialog(response: HttpResponse) -> HttpResponse:
    """Have htmx show this answer in the page's dialog, whatever the form asked for."""
    return reswap(retarget(response, "#dialog"), "innerHTML")


def render_panel(request: HttpRequest, template: str, context: dict[str, Any] | None) -> str:
    """A part of a page that another page family fills. With no context it is left out."""
    return "" if context is None else render_to_string(template, context, request)


def paged(
    request: HttpRequest, rows: QuerySet[Any] | Sequence[Any], size: int = 50, *, count: int | None = None
) -> Page[Any]:
    """For `parts/pager.html`. Give the `count` if it is known."""
    paginator = Paginator(rows, size)
    if count is not None:
        paginator.count = count
    return paginator.get_page(PageForm(request.GET).number())


def reach(request: HttpRequest, size: int = 50) -> int:
    """How far to count a list that may be very long: through the page asked for, and at least `COUNTED`."""
    return max(COUNTED, PageForm(request.GET).number() * size)


def paged_so_far(request: HttpRequest, rows: QuerySet[Any] | Sequence[Any], size: int = 50) -> Page[Any]:
    """Counts no further than `reach`. If there are more, the pager says "over"."""
    most = reach(request, size)
    head = rows[: most + 1]
    count = head.count() if isinstance(head, QuerySet) else len(head)
    page = paged(request, rows, size, count=count)
    page.over = most if count > most else 0  # type: ignore[attr-defined]
    return page
