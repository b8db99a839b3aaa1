"""A playbook's settings, and its API tokens."""

from collections.abc import Callable
from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from agents import llm
from filmroom.accounts import tokens
from filmroom.accounts.models import Token
from filmroom.web.pages import access_of, done, integer, playbook_page, text, url
from playbooks import catalog
from playbooks.actors import ROLES, Actor
from playbooks.errors import Invalid, NotFound
from playbooks.models import Playbook

# URL name, label.
PAGES = [
    ("settings", "General"),
    ("people", "People"),
    ("tokens", "API tokens"),
    ("webhook", "Webhook"),
    ("audit", "Audit"),
]

_READERS: dict[str, Callable[[str], Any]] = {
    "name": str.strip,
    "description": str.strip,
    "guidance": str.strip,
    "selection": str,
    "token_budget": int,
    "max_entries": lambda value: int(value) if value else None,
    "withhold_rate": lambda percent: float(percent or 0) / 100,
    "daily_cap": lambda value: float(value) if value else None,
    "retention_days": lambda value: int(value) if value else None,
    "reflect": bool,
    "forbid_self_approval": bool,
    "redact_personal": bool,
}


@playbook_page("manage", tab="settings")
def general(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    context = {
        "pages": PAGES,
        "selections": Playbook.Selection.values,
        "withhold_percent": f"{playbook.withhold_rate * 100:g}",
        "roles": [(role, playbook.models.get(role, "")) for role in catalog.MODEL_ROLES],
        "default_model": "" if llm.what_is_missing() else str(llm.model_for(None, "reflector")),
    }
    return render(request, "settings/general.html", context)


@playbook_page("manage", post=True)
def save(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Each card is a form, and changes only the fields that it sends."""
    form, settings = request.POST, {}
    for name in _READERS.keys() & form.keys():
        try:
            settings[name] = _READERS[name](text(form, name))
        except ValueError:
            raise Invalid(f"{name}: {form[name]!r} is not a number.") from None
    if "model_reflector" in form:
        named = {role: text(form, f"model_{role}").strip() for role in catalog.MODEL_ROLES}
        settings["models"] = {role: spec for role, spec in named.items() if spec}
    if "sections" in form:
        catalog.set_sections(playbook, text(form, "sections").splitlines(), actor)
    catalog.configure(playbook, actor, **settings)
    return render(request, "settings/result.html", {"worked": True, "message": "Saved."})


@playbook_page("manage", post=True)
def test_model(request: HttpRequest, playbook: Playbook, actor: Actor, role: str) -> HttpResponse:
    """Tries what is typed, saved or not."""
    spec = text(request.POST, f"model_{role}").strip()
    if not spec and (missing := llm.what_is_missing(None, role)):
        return render(request, "settings/result.html", {"worked": False, "message": missing})
    worked, message = llm.check_connection(spec or str(llm.model_for(None, role)), playbook)
    return render(request, "settings/result.html", {"worked": worked, "message": message})


@playbook_page("manage", post=True)
def delete(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    if text(request.POST, "slug").strip() != playbook.slug:
        raise Invalid(f"Type {playbook.slug} to delete it.")
    catalog.delete_playbook(playbook, actor)
    return done(request, "/", f"Deleted {playbook.name}.")


@playbook_page("manage", tab="settings")
def token_list(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return render(request, "settings/tokens.html", _token_context(request, playbook))


@playbook_page("manage", post=True)
def create_token(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = request.POST
    everywhere = "everywhere" in form
    secret = tokens.create_token(
        text(form, "name"),
        text(form, "role"),
        access_of(request).site_admin() if everywhere else actor,
        [] if everywhere else [playbook],
        integer(text(form, "days"), "Days") if text(form, "days") else None,
    )
    listed = _token_context(request, playbook) if "listed" in form else {}
    return render(request, "settings/new_token.html", {"secret": secret, **listed})


@playbook_page("manage", post=True)
def revoke_token(request: HttpRequest, playbook: Playbook, actor: Actor, token_id: int) -> HttpResponse:
    token = _tokens(request, playbook).filter(pk=token_id).first()
    if token is None:
        raise NotFound("This playbook has no such token.")
    reaches_others = not token.narrowed or token.playbooks.exclude(pk=playbook.pk).exists()
    tokens.revoke(token, access_of(request).site_admin() if reaches_others else actor)
    return done(request, url("tokens", playbook), f"Revoked the {token}.")


def _tokens(request: HttpRequest, playbook: Playbook) -> QuerySet[Token]:
    own = Q(pk__in=playbook.api_tokens.values("pk"))
    return Token.objects.filter(own | Q(narrowed=False) if access_of(request).is_site_admin else own)


def _token_context(request: HttpRequest, playbook: Playbook) -> dict[str, Any]:
    listed = _tokens(request, playbook).order_by("-revoked_at", "-pk")
    return {"pages": PAGES, "tokens": listed, "token_roles": list(ROLES), "now": timezone.now()}
