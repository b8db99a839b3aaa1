from datetime import datetime, timedelta
from typing import Any, Literal

from django.http import HttpRequest
from django.utils import timezone
from ninja import Field, Query, Router, Schema

from agents.gate import config, economics, profiles
from filmroom.api.base import P, enter

router = Router(tags=["Gate"])


class GateSettings(Schema):
    model_config = {"extra": "forbid"}

    scorer: Literal["local", "jev"] = "local"
    preload_threshold: float | None = Field(
        None, allow_inf_nan=False, description="Null: the calibrated one."
    )
    field_threshold: float | None = Field(None, allow_inf_nan=False, description="Null: the calibrated one.")
    shadow: bool = Field(False, description="The filter reports what it would drop, and drops nothing.")
    model: str = Field("", description="The agent's own, for pricing.")
    input_price: float | None = Field(None, allow_inf_nan=False, description="Dollars per million tokens.")
    prompt_cache: bool = True


class Line(Schema):
    name: str
    calls: int
    tokens: float
    saved: float
    lost_cache: float
    misses: int
    miss_cost: float
    scorer_cost: float
    net: float
    faults: int


class Ledger(Schema):
    mechanisms: list[Line]
    tools: list[Line]
    total: Line
    break_even: float | None
    stored_until: datetime | None = Field(description="What is older counts as upkeep last summed it.")


@router.get(P + "/gate", response=GateSettings)
def get_settings(request: HttpRequest, slug: str) -> Any:
    playbook, _ = enter(request, slug, "read")
    return _present(config.settings_of(playbook))


@router.patch(P + "/gate", response=GateSettings)
def change_settings(request: HttpRequest, slug: str, body: GateSettings) -> Any:
    playbook, actor = enter(request, slug, "manage")
    return _present(config.configure(playbook, actor, **body.model_dump(exclude_unset=True)))


@router.get(P + "/gate/savings", response=Ledger)
def get_savings(request: HttpRequest, slug: str, days: int = Query(30, ge=1, le=3650)) -> economics.Ledger:
    """Estimated, in tokens and US dollars, as on the gate page."""
    playbook, _ = enter(request, slug, "read")
    profile = profiles.measure(playbook, config.settings_of(playbook))
    return economics.ledger(playbook, profile, timezone.now() - timedelta(days=days))


def _present(chosen: Any) -> dict[str, Any]:
    return {name: getattr(chosen, name) for name in config.NAMES}
