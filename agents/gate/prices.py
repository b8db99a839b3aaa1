"""What context costs the agent's own model, given that every turn sends it again."""

from dataclasses import dataclass
from functools import lru_cache

from django.conf import settings

ASSUMED_MODEL = "claude-opus-5"


@dataclass(frozen=True)
class Price:
    """Dollars per million input tokens: fresh, read from the prompt cache, and written to it."""

    input: float
    read: float
    write: float

    def carry(self, tokens: float, turns: float, *, cached: float = 0.0) -> float:
        """Dollars to send `tokens` on each of `turns` calls. `cached` is the chance that the first hits."""
        fresh = self.write if turns > 1 else self.input  # What is sent once need not be written.
        first = cached * self.read + (1 - cached) * fresh
        return tokens * (first + max(turns - 1, 0) * self.read) / 1e6

    def scaled(self, input_price: float) -> "Price":
        """Another input price, with the same discounts."""
        read, write = (self.read / self.input, self.write / self.input) if self.input else (1, 1)
        return Price(input_price, input_price * read, input_price * write)

    def uncached(self) -> "Price":
        return Price(self.input, self.input, self.input)


ASSUMED_PRICE = Price(5, 0.5, 6.25)


def list_price(model: str) -> Price | None:
    name = model.removeprefix("anthropic:").removeprefix("openai:")
    given = settings.FILMROOM_PRICES
    if price := given.get(model) or given.get(name):
        fresh = price["input"]
        return Price(fresh, price.get("cache_read", fresh), price.get("cache_write", fresh * 1.25))
    return _published(name)


@lru_cache(maxsize=64)
def _published(name: str) -> Price | None:
    import genai_prices  # Its table is large, so contexts never call this.

    def rate(**cached: int) -> float:  # From a short prompt, since some models charge more for long ones.
        usage = genai_prices.Usage(input_tokens=1000, **cached)
        return float(genai_prices.calc_price(usage, name).total_price * 1000)

    try:
        return Price(rate(), rate(cache_read_tokens=1000), rate(cache_write_tokens=1000))
    except LookupError:
        return None
