"""What each run does and teaches, as a function of its number. The stand-in and the checks both read it."""

import re

SEEDS = [
    "Greet the customer by name.",
    "Quote prices with tax.",
    "Check stock before promising a date.",
    "Ask for a photograph of any damage.",
    "End with the next step.",
]
ON_TRIAL = ("Offer a callback.", "Apologise three times.")  # In a harmless canary, and in a harmful one.
VERDICTS = ("helpful", "harmful", "helpful", "neutral", "helpful", "helpful", "neutral")


def task(number: int) -> str:
    return f"Handle ticket {number}."


def number_in(text: str) -> int:
    return int(re.findall(r"Handle ticket (\d+)\.", text)[0])


def turns(number: int) -> int:
    """Every third run is a conversation, which comes a turn at a time."""
    return 3 if number % 3 == 1 else 1


def verdicts(number: int, keys: list[str]) -> dict[str, str]:
    """On the two seeded entries that the run cites."""
    return {keys[n % len(keys)]: VERDICTS[n % len(VERDICTS)] for n in (number, number + 2)}


def lesson(number: int) -> str | None:
    """Of eight runs, three teach one lesson and a fourth its own. Four would bring a rejected one back."""
    eight, place = divmod(number, 8)
    return f"shared-{eight}" if place in (0, 1, 4) else f"own-{eight}" if place == 6 else None


def wording(name: str, call: int) -> str:
    """A run's own lesson is worded anew at each call, so that curating twice makes two deltas."""
    variant = f" Use form {call}." if name.startswith("own") else ""
    return f"For a case of the type {name}, send it to its own desk.{variant}"


def lesson_in(text: str) -> str | None:
    found = re.search(r"of the type (\w+-\d+)", text)
    return found[1] if found else None


def decision(name: str) -> str | None:
    """A third of the lessons is approved, a third rejected, and a third left waiting."""
    return ("approved", "rejected", None)[int(name.partition("-")[2]) % 3]
