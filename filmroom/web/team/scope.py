"""These pages serve one playbook, under its settings, or the whole site."""

import functools
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from filmroom.accounts.access import Access
from filmroom.web.pages import View, playbook_page, site_page, url
from filmroom.web.settings import views
from playbooks.models import Playbook

# URL name, label.
SITE_PAGES = [("site_people", "People"), ("site_tokens", "API tokens"), ("site_audit", "Audit")]


def admin_page(*, post: bool = False) -> Callable[[View], View]:
    """The view gets (request, playbook, actor). Under /site/, for site admins only, playbook is None."""

    def decorate(view: View) -> View:
        for_playbook = playbook_page("manage", tab="settings", post=post)(view)

        @site_page(post=post)
        def for_site(request: HttpRequest, access: Access, **kwargs: Any) -> HttpResponse:
            return view(request, None, access.site_admin(), **kwargs)

        @functools.wraps(view)
        def either(request: HttpRequest, **kwargs: Any) -> HttpResponse:
            if "slug" in kwargs:
                return for_playbook(request, **kwargs)
            return for_site(request, **kwargs)

        return either

    return decorate


def address(name: str, playbook: Playbook | None) -> str:
    return url(name, playbook) if playbook else reverse(f"site_{name}")


def show(request: HttpRequest, playbook: Playbook | None, template: str, **context: Any) -> HttpResponse:
    frame, pages = ("settings/base.html", views.PAGES) if playbook else ("team/site.html", SITE_PAGES)
    return render(request, template, {"frame": frame, "pages": pages, **context})
