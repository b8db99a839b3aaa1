"""What has been spent, and the caps on it."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from agents.llm import pauses
from agents.llm.choice import Model, learning_roles, parse_model, spec_for, what_is_missing
from agents.llm.errors import CapReached
from agents.llm.prices import has_price
from agents.models import ModelBatch, ModelCall, ModelPrice
from playbooks import audit
from playbooks.actors import Actor
from playbooks.catalog import MODEL_ROLES
from playbooks.models import Playbook


def _total(calls: QuerySet[ModelCall]) -> Decimal:
    return calls.aggregate(total=Sum("cost"))["total"] or Decimal(0)


def _dollars(amount: Decimal | float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def spent_on(label: str) -> Decimal:
    return _total(ModelCall.objects.filter(label=label))


def start_of_day() -> datetime:
    """Midnight UTC, when caps and allowances start afresh."""
    return timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)


def spent_today(playbook: Playbook | None = None) -> Decimal:
    """Dollars since midnight UTC, by one playbook or by all."""
    calls = ModelCall.objects.filter(created_at__gte=start_of_day())
    return _total(calls.filter(playbook=playbook) if playbook else calls)


def _daily_caps(playbook: Playbook | None) -> Iterator[tuple[str, Decimal, Decimal, Decimal]]:
    """For each cap that is set: its name, its size, what is spent, and what batches under way may cost."""
    caps: list[tuple[Playbook | None, float | None, str]]
    caps = [(None, settings.FILMROOM_DAILY_CAP, "The daily spending cap (FILMROOM_DAILY_CAP)")]
    if playbook:
        payer = playbook.parent or playbook
        caps.append((payer, payer.daily_cap, "This playbook's daily spending cap"))
    for spender, cap, name in caps:
        if cap is not None:
            batches = ModelBatch.objects.filter(playbook=spender) if spender else ModelBatch.objects.all()
            reserved = batches.aggregate(total=Sum("reserved", default=0))["total"]
            yield name, Decimal(str(cap)), spent_today(spender), reserved


def left_today(playbook: Playbook) -> Decimal | None:
    """Dollars under the tighter of the daily caps. None if there is no cap."""
    return min((cap - spent - reserved for _, cap, spent, reserved in _daily_caps(playbook)), default=None)


def daily_cap_notice(playbook: Playbook | None) -> str:
    for name, cap, spent, reserved in _daily_caps(playbook):
        if spent >= cap:
            return (
                f"{name} of {_dollars(cap)} is reached, with {_dollars(spent)} spent. "
                "Work that needs a model resumes at midnight UTC, or when the cap is raised."
            )
        if spent + reserved >= cap:
            return (
                f"{name} of {_dollars(cap)} is reached: {_dollars(spent)} is spent and {_dollars(reserved)} "
                "set aside for a batch. Work that needs a model waits for its real cost, or for a higher cap."
            )
    return ""


def models_in_use(playbook: Playbook | None) -> list[Model]:
    roles = [role for role in MODEL_ROLES if role != "screen" or (playbook and playbook.screen)]
    specs = {spec_for(playbook, role) for role in roles if not what_is_missing(playbook, role)}
    return sorted({parse_model(spec) for spec in specs}, key=str)


def uncapped(playbook: Playbook | None) -> list[str]:
    """The models that a daily cap is meant to hold back, and cannot, because they have no price."""
    if settings.FILMROOM_DAILY_CAP is None and (playbook is None or playbook.daily_cap is None):
        return []
    return [str(model) for model in models_in_use(playbook) if not has_price(model)]


def uncapped_notice() -> str:
    """For the whole installation; empty if every cap works."""
    playbooks = [None, *Playbook.objects.filter(parent=None)]
    if not (names := sorted({name for playbook in playbooks for name in uncapped(playbook)})):
        return ""
    return (
        f"The daily spending cap does nothing for {', '.join(names)}, whose price is unknown. "
        "Give a price in a playbook's Settings, or in FILMROOM_PRICES."
    )


@transaction.atomic
def set_price(spec: str, input_price: float, output_price: float, actor: Actor) -> None:
    """In dollars per million tokens. Today's calls that had no price get this one, so caps count them."""
    actor.require("manage")
    model = str(parse_model(spec))
    ModelPrice.objects.update_or_create(model=model, defaults={"input": input_price, "output": output_price})
    ended = ModelCall.objects.filter(model=model, created_at__gte=start_of_day(), seconds__isnull=False)
    per_input, per_output = (Decimal(str(price)) / 1_000_000 for price in (input_price, output_price))
    ended.filter(cost=None).update(cost=F("input_tokens") * per_input + F("output_tokens") * per_output)
    summary = f"Priced {model} at ${input_price:g} in and ${output_price:g} out, per million tokens"
    audit.record(None, actor, "settings", summary)


def why_waiting(playbook: Playbook | None = None, *roles: str) -> str:
    """Why work for these roles (by default, those that learn) cannot go on now; empty when it can."""
    return (
        what_is_missing(playbook, *roles)
        or pauses.notice(playbook, roles or learning_roles(playbook))
        or daily_cap_notice(playbook)
    )


def check_hard_cap(label: str, cap: Decimal, next_call: Decimal) -> None:
    """Calls in flight count at their worst case, so parallel calls cannot overshoot together."""
    # Both sums come from one query, because a call that ended between two queries would be in neither.
    sums = ModelCall.objects.filter(label=label).aggregate(
        spent=Sum("cost", default=0), in_flight=Sum("reserved", default=0)
    )
    spent = sums["spent"]
    if spent + sums["in_flight"] + next_call > cap:
        raise CapReached(
            f"Stopped at the spending cap of {_dollars(cap)}: {_dollars(spent)} is spent, "
            f"and the next call could cost {_dollars(next_call)}."
        )
