"""What a call costs, in US dollars."""

from dataclasses import asdict
from decimal import Decimal
from typing import Any

from django.conf import settings

from agents.llm.choice import Model
from agents.llm.shapes import Usage
from agents.models import ModelPrice

SELLERS = {"bedrock": "aws", "vertex": "google"}  # As genai-prices names them.


def _given(model: Model) -> dict[str, float] | None:
    """From the environment, or else from the Settings page."""
    price = settings.FILMROOM_PRICES.get(str(model)) or settings.FILMROOM_PRICES.get(model.name)
    return price or stored_price(str(model))


def stored_price(spec: str) -> dict[str, Any] | None:
    return next((dict(row) for row in ModelPrice.objects.filter(model=spec).values("input", "output")), None)


def has_price(model: Model) -> bool:
    return cost_of(model, Usage(1, 1)) is not None


def cost_of(model: Model, usage: Usage) -> Decimal | None:
    """None for a model with no known price, which is not the same as free."""
    if price := _given(model):
        fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        parts = [
            (fresh, price["input"]),
            (usage.output_tokens, price["output"]),
            (usage.cache_read_tokens, price.get("cache_read", price["input"])),
            (usage.cache_write_tokens, price.get("cache_write", price["input"] * 1.25)),
        ]
        return sum(tokens * Decimal(str(rate)) for tokens, rate in parts) / Decimal(1_000_000)

    import genai_prices  # Its table is large, and most web processes never need it.

    try:
        found = genai_prices.calc_price(
            genai_prices.Usage(**asdict(usage)),
            model.name,
            provider_id=SELLERS.get(model.provider, model.provider),
        )
    except (LookupError, ValueError):  # ValueError: the server's token counts do not add up.
        return None
    return found.total_price
