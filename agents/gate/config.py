"""Reading and changing a playbook's gate settings."""

from dataclasses import asdict
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from agents.gate import profiles
from agents.gate.models import GateSettings
from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Invalid
from playbooks.limits import clean
from playbooks.models import Playbook

NAMES = ("scorer", "preload_threshold", "field_threshold", "shadow", "model", "input_price", "prompt_cache")


def settings_of(playbook: Playbook) -> GateSettings:
    """The defaults, until someone changes one. An experiment's copy follows its parent."""
    owner = playbook.parent_id or playbook.pk
    return GateSettings.objects.filter(pk=owner).first() or GateSettings(playbook_id=owner)


@transaction.atomic
def configure(playbook: Playbook, actor: Actor, **values: Any) -> GateSettings:
    actor.require("manage")
    playbook.lock()
    chosen = settings_of(playbook)
    changed = {}
    for name, value in clean(values).items():
        if name not in NAMES:
            raise Invalid(f"The gate has no setting {name!r}.")
        if value is None and not GateSettings._meta.get_field(name).null:
            raise Invalid(f"{name}: This cannot be null.")
        if value != getattr(chosen, name):
            setattr(chosen, name, value)
            changed[name] = "its default" if value in (None, "") else value
    try:
        chosen.clean_fields()
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise Invalid(f"{name}: {messages[0]}") from None
    if changed:
        chosen.profile = asdict(profiles.measure(playbook, chosen))
        chosen.save()
        told = ", ".join(f"{name} to {value}" for name, value in changed.items())
        audit.record(playbook, actor, "configure", f"Set the gate's {told}")
    return chosen


@transaction.atomic
def refresh_profile(playbook: Playbook) -> None:
    measured = profiles.measure(playbook, settings_of(playbook))
    playbook.lock()
    chosen = settings_of(playbook)
    chosen.profile = asdict(profiles.priced(measured, chosen))  # The settings may have changed meanwhile.
    chosen.save()
