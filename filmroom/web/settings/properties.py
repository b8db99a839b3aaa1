"""The page under Settings that shows how each of a playbook's models is called."""

from dataclasses import asdict
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents import llm, model_properties
from agents.llm import tuning
from agents.locks import wait_for_lock
from filmroom.web import versions
from filmroom.web.forms import Form, Text
from filmroom.web.pages import access_of, done, playbook_page, url
from filmroom.web.settings.views import PAGES
from playbooks.actors import Actor
from playbooks.catalog import MODEL_ROLES
from playbooks.errors import Invalid
from playbooks.models import Playbook

LABELS = {"size": "Size", "dialect": "Dialect", "effort": "Thinking effort"}


class PropertiesForm(Form):
    """An empty field means the default."""

    model = Text(required=True, strip=True, max_length=500)
    dialect = Text()
    size = Text()
    parallel_calls = forms.IntegerField(label="Calls at once", required=False)
    effort = Text(label=LABELS["effort"])

    @classmethod
    def shown(cls, model: llm.Model) -> dict[str, Any]:
        return dict.fromkeys([*LABELS, "parallel_calls"]) | tuning.saved(str(model))


@playbook_page("manage", tab="settings")
def page(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    roles: dict[llm.Model, list[str]] = {}
    fault = ""
    for role in MODEL_ROLES:
        try:
            roles.setdefault(llm.parse_model(llm.spec_for(playbook, role)), []).append(role)
        except Invalid as error:  # FILMROOM_MODEL is mistyped.
            fault = str(error)
    context = {
        "pages": PAGES,
        "cards": [_card(model, played) for model, played in roles.items()],
        "fault": fault,
        "may_edit": access_of(request).is_site_admin,
    }
    return render(request, "settings/properties.html", context)


def _card(model: llm.Model, roles: list[str]) -> dict[str, Any]:
    shown, default = PropertiesForm.shown(model), asdict(tuning.defaults(model.provider, model.name))
    choices = model_properties.choices(model.provider)
    menus = [
        {
            "name": name,
            "label": label,
            "values": choices[name],
            "value": shown[name],
            "default": default[name],
        }
        for name, label in LABELS.items()
        if len(choices[name]) > 1
    ]
    return {"model": model, "roles": roles, "shown": shown, "default": default, "menus": menus}


@playbook_page("manage", post=True)
def save(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    admin = access_of(request).site_admin()  # Other playbooks share the model.
    form = PropertiesForm.read(request.POST)
    model = llm.parse_model(form.cleaned_data["model"])
    with wait_for_lock("model-properties"):
        current = PropertiesForm.shown(model)
        values = current | versions.changes(form, current)
        tuning.save(
            str(model), {key: value for key, value in values.items() if value not in (None, "")}, admin
        )
    return done(request, url("model_properties", playbook), f"Saved {model}.")
