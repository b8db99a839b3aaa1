"""A playbook's settings, and its API tokens."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents import llm
from agents.learning.screening import triage
from filmroom.accounts import tokens
from filmroom.web.pages import access_of, done, playbook_page, url
from filmroom.web.settings import prices
from filmroom.web.settings.forms import DeleteForm, ExposureForm, ModelsForm, PlaybookTokenForm, SettingsForm
from playbooks import catalog
from playbooks.actors import ROLES, Actor
from playbooks.errors import Invalid
from playbooks.models import Playbook
from playbooks.rollout import mentions
from playbooks.serving import exposure

# URL name, label.
PAGES = [
    ("settings", "General"),
    ("model_properties", "Models"),
    ("people", "People"),
    ("tokens", "API tokens"),
    ("webhook", "Webhook"),
    ("audit", "Audit"),
]
# The id of each card on the first of those pages, and its short name.
CARDS = [
    ("serving", "Tasks"),
    ("rollout", "Customers"),
    ("problems", "Problems"),
    ("replays", "Replays"),
    ("outcomes", "Outcomes"),
    ("models", "Spending"),
    ("safeguards", "Safeguards"),
]
SELECTIONS = {
    "auto": "All, or only those likely to apply: whichever should cost less",
    "full": "All, or the most suitable if they do not fit",
    "preload": "Only those likely to apply",
}
PURPOSES = {
    "screen": "checks every run quickly",
    "reflector": "reads a run closely, to find what went wrong",
    "curator": "writes the fixes",
    "generator": "stands in for your agent when a fix is tried",
    "judge": "compares texts and marks answers",
}


@playbook_page("manage", tab="settings")
def general(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return _show_general(request, playbook, saved=False)


def _show_general(request: HttpRequest, playbook: Playbook, *, saved: bool, priced: str = "") -> HttpResponse:
    rate = ExposureForm(request.GET).rate(playbook)
    context = {
        "exposure": exposure.estimate(playbook, rate),
        "exposure_percent": f"{rate * 100:g}",
        "mentions": mentions.find_served(playbook),
        "pages": PAGES,
        "saved": saved,
        "priced": priced,
        **prices.shown(playbook),
        "shown": SettingsForm.shown(playbook),
        "cards": CARDS,
        "selections": SELECTIONS,
        "withhold_percent": f"{playbook.withhold_rate * 100:g}",
        "roles": [
            (role, PURPOSES.get(role), playbook.models.get(role, ""), _default_model(role))
            for role in catalog.MODEL_ROLES
        ],
        "reflections_today": triage.used_today(playbook),
    }
    return render(request, "settings/general.html", context)


def _default_model(role: str) -> str:
    return "" if llm.what_is_missing(None, role) else llm.spec_for(None, role)


@playbook_page("manage", post=True)
def save(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Answers with the whole page. The saved card takes its part of it, and so shows others' changes."""
    form = SettingsForm.read(request.POST)
    # New sections can publish a release, which a refused setting must undo.
    with transaction.atomic(), form.labelled_refusals():
        playbook.lock()
        settings = form.settings(playbook)
        if "sections" in settings:
            catalog.set_sections(playbook, settings.pop("sections").splitlines(), actor)
        catalog.configure(playbook, actor, **settings)
    return _show_general(request, playbook, saved=True)


@playbook_page("manage", post=True)
def save_price(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return _show_general(request, playbook, saved=False, priced=prices.save(request))


@playbook_page("manage", post=True)
def test_model(request: HttpRequest, playbook: Playbook, actor: Actor, role: str) -> HttpResponse:
    """Call the model that is typed in the form, whether or not it has been saved."""
    spec = ModelsForm.read(request.POST).models().get(role)
    if not spec and (missing := llm.what_is_missing(None, role)):
        return render(request, "settings/result.html", {"worked": False, "message": missing})
    worked, message = llm.check_connection(spec or str(llm.model_for(None, role)), playbook)
    return render(request, "settings/result.html", {"worked": worked, "message": message})


@playbook_page("manage", post=True)
def delete(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    if DeleteForm.read(request.POST).cleaned_data["slug"] != playbook.slug:
        raise Invalid(f"Type {playbook.slug} to delete it.")
    catalog.delete_playbook(playbook, actor)
    return done(request, "/", f"Deleted {playbook.name}.")


@playbook_page("manage", tab="settings")
def token_list(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return render(request, "settings/tokens.html", _token_context(request, playbook))


@playbook_page("manage", post=True)
def create_token(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    sent = PlaybookTokenForm.read(request.POST).cleaned_data
    secret = tokens.create_from_playbook(
        playbook, access_of(request), sent["name"], sent["role"], sent["days"], everywhere=sent["everywhere"]
    )
    listed = _token_context(request, playbook) if sent["listed"] else {}
    return render(request, "settings/new_token.html", {"secret": secret, **listed})


@playbook_page("manage", post=True)
def revoke_token(request: HttpRequest, playbook: Playbook, actor: Actor, token_id: int) -> HttpResponse:
    token = tokens.revoke_from_playbook(playbook, access_of(request), token_id)
    return done(request, url("tokens", playbook), f"Revoked the {token}.")


def _token_context(request: HttpRequest, playbook: Playbook) -> dict[str, Any]:
    listed = tokens.listed_for(playbook, access_of(request))
    return {"pages": PAGES, "tokens": listed, "token_roles": list(ROLES)}
