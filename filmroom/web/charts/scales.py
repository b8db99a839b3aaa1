"""Axes: their range, their ticks, and how their values read."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.utils import dateformat, timezone

Value = float | datetime

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_TIME_STEPS = [n * _MINUTE for n in (1, 2, 5, 10, 15, 30)] + [n * _HOUR for n in (1, 2, 3, 6, 12)]
_TIME_STEPS += [n * _DAY for n in (1, 2, 4, 7, 14, 28, 91, 182, 364)]
TICKS = 4  # At most this many steps, which is what a phone has room to label.


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(share: float) -> str:
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def points(share: float) -> str:
    """A difference between shares, in signed percentage points."""
    if not share:
        return "0"
    decimals = 1 if abs(share) < 0.01 else 0
    return f"{share * 100:+.{decimals}f}".replace("-", "−")


def dollars(amount: float) -> str:
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:,.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


@dataclass(frozen=True)
class Axis:
    """An end that is not given fits the data. `whole` keeps ticks on whole numbers."""

    title: str = ""
    show: Callable[[float], str] = number
    low: float | None = None
    high: float | None = None
    whole: bool = False


class Scale:
    def __init__(self, axis: Axis, values: Sequence[Value]) -> None:
        self.axis = axis
        self.is_time = any(isinstance(value, datetime) for value in values)
        plain = [_plain(value) for value in values] or [0]
        low = min(plain) if axis.low is None else axis.low
        high = max(plain) if axis.high is None else axis.high
        if self.is_time:
            if high - low < 2 * _MINUTE:
                low, high = low - _MINUTE, high + _MINUTE
            rough = (high - low) / TICKS
            self.step: float = next((step for step in _TIME_STEPS if step >= rough), rough)
        else:
            if high <= low:
                high = low + 1
            rough = max((high - low) / TICKS, 1 if axis.whole else 0)
            power = 10 ** math.floor(math.log10(rough))
            steps = (1, 2, 5, 10) if axis.whole else (1, 2, 2.5, 5, 10)
            self.step = next(n * power for n in steps if n * power >= rough * (1 - 1e-9))
            low = math.floor(low / self.step + 1e-9) * self.step if axis.low is None else low
            high = math.ceil(high / self.step - 1e-9) * self.step if axis.high is None else high
        self.low, self.high = low, high

    def at(self, value: Value) -> float:
        """Percent of the way along."""
        return round(min(100, max(0, (_plain(value) - self.low) / (self.high - self.low) * 100)), 2)

    def ticks(self) -> list[tuple[float, str]]:
        offset = timezone.localtime().utcoffset() if self.is_time else None
        shift = offset.total_seconds() if offset else 0  # So that days start at local midnight.
        first = math.ceil((self.low + shift) / self.step - 1e-9)
        last = math.floor((self.high + shift) / self.step + 1e-9)
        values = [index * self.step - shift for index in range(first, last + 1)]
        return [(self.at(value), self._tick(value)) for value in values]

    def show(self, value: Value) -> str:
        if not isinstance(value, datetime):
            return self.axis.show(value)
        local = timezone.localtime(value)
        return dateformat.format(local, "j M Y, H:i" if local.hour or local.minute else "j M Y")

    def _tick(self, value: float) -> str:
        if not self.is_time:
            return self.axis.show(value)
        local = timezone.localtime(datetime.fromtimestamp(value, UTC))
        if self.step < _DAY and (local.hour or local.minute):
            return dateformat.format(local, "H:i")
        return dateformat.format(local, "j M" if self.step < 91 * _DAY else "M Y")


def _plain(value: Value) -> float:
    return value.timestamp() if isinstance(value, datetime) else value
