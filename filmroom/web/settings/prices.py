"""The prices of models that have no list price, without which no cap can hold them back."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest

from agents import llm
from agents.llm import prices, spending
from agents.locks import wait_for_lock
from filmroom.web import versions
from filmroom.web.pages import access_of
from filmroom.web.settings.forms import PriceForm
from playbooks.models import Playbook

NO_PRICE = {"input": None, "output": None}


def shown(playbook: Playbook) -> dict[str, Any]:
    listed = {}
    for model in spending.models_in_use(playbook):
        if (price := prices.stored_price(str(model))) or not prices.has_price(model):
            listed[str(model)] = price or NO_PRICE
    return {"prices": listed, "uncapped": spending.uncapped(playbook)}


def save(request: HttpRequest) -> str:
    """Returns the model's name."""
    actor, form = access_of(request).site_admin(), PriceForm.read(request.POST)
    spec = str(llm.parse_model(form.cleaned_data["model"]))
    with wait_for_lock("prices"), transaction.atomic():
        stored = prices.stored_price(spec)
        price = (stored or form.cleaned_data) | versions.changes(form, stored or NO_PRICE)
        spending.set_price(spec, price["input"], price["output"], actor)
    return spec
