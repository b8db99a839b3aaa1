"""Environment variables read as numbers, choices and prices. A mistake stops the start, and is named."""

import json
import math
import os
from typing import Any

from agents import model_properties
from filmroom.runtime.errors import SetupError


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()


def choice(name: str, default: str, *others: str) -> str:
    value = _text(name).lower() or default
    if value not in (default, *others):
        raise SetupError(
            f"{name} must be one of {', '.join(filter(None, (default, *others)))}; it is {value!r}."
        )
    return value


def count(name: str, default: int) -> int:
    if not (value := _text(name)):
        return default
    if not value.isdecimal() or int(value) < 1:
        raise SetupError(f"{name} must be a whole number from 1 up; it is {value!r}.")
    return int(value)


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


def dollars(name: str) -> float | None:
    if not (value := _text(name)):
        return None
    try:
        if _is_amount(amount := float(value)):
            return amount
    except ValueError:
        pass
    raise SetupError(f"{name} must be an amount of dollars, such as 20 or 2.50; it is {value!r}.")


def properties(name: str) -> dict[str, dict[str, Any]]:
    try:
        table = json.loads(_text(name) or "{}")
        for spec, values in table.items():
            model_properties.check(spec, values)
    except (json.JSONDecodeError, AttributeError):
        example = '{"openai:qwen": {"size": "large", "parallel_calls": 8}}'
        raise SetupError(f"{name} must be JSON, such as {example}.") from None
    except ValueError as error:
        raise SetupError(f"{name}: {error}") from None
    return table


def prices(name: str) -> dict[str, dict[str, float]]:
    needed, allowed = {"input", "output"}, {"input", "output", "cache_read", "cache_write"}
    try:
        table = json.loads(_text(name) or "{}")
        if all(
            needed <= rates.keys() <= allowed and all(map(_is_amount, rates.values()))
            for rates in table.values()
        ):
            return table
    except (ValueError, AttributeError):
        pass
    example = '{"claude-sonnet-5-6": {"input": 2, "output": 10}}'
    raise SetupError(f"{name} must give dollars per million tokens as JSON, such as {example}.")
