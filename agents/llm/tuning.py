"""A model's properties as they are in force. Those saved on the page win over the environment's."""

from dataclasses import replace
from typing import Any

from django.conf import settings

from agents import model_properties
from agents.model_properties import Properties
from agents.models import ModelTuning
from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Invalid


def defaults(provider: str, name: str) -> Properties:
    """What holds where nothing is saved: a guess, then the variables for all models, then this model's."""
    if provider == "openai":
        found = model_properties.guess(name, settings.OPENAI_BASE_URL)
    else:
        found = Properties(effort=settings.FILMROOM_EFFORT or "default")
    if settings.FILMROOM_PROMPTS != "auto":
        found = replace(found, size="large" if settings.FILMROOM_PROMPTS == "full" else "small")
    if found.dialect == "local" and settings.FILMROOM_LOCAL_CALLS:
        found = replace(found, parallel_calls=settings.FILMROOM_LOCAL_CALLS)
    return replace(found, **settings.FILMROOM_MODEL_PROPERTIES.get(f"{provider}:{name}", {}))


def saved(spec: str) -> dict[str, Any]:
    return ModelTuning.objects.filter(model=spec).values_list("properties", flat=True).first() or {}


def save(spec: str, values: dict[str, Any], actor: Actor) -> None:
    """Replace what is saved for a model. It holds for every playbook, from the next job on."""
    actor.require("manage")
    try:
        model_properties.check(spec, values)
    except ValueError as error:
        raise Invalid(str(error)) from None
    if values != saved(spec):
        ModelTuning.objects.update_or_create(model=spec, defaults={"properties": values})
        told = ", ".join(f"{key} {value}" for key, value in values.items()) or "its defaults"
        audit.record(None, actor, "configure", f"Set {spec} to {told}")
