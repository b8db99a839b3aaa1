"""The sample's model-written texts, and how their choices and blanks are filled in."""

import re
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from random import Random
from typing import Any

import yaml

from playbooks.actors import Actor

AUTHOR = Actor("the sample", "admin")
MODEL = "model-written sample"  # It stands wherever a page would name a model.
DAYS = 30
TOUR_FIX = "window"  # The delta that the tour takes to production.

Steps = list[dict[str, Any]]
_CHOICE = re.compile(r"<([^<>]*)>")
_BLANK = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Mistake:
    chance: dict[str, float]
    steps: Steps
    diagnosis: str
    feedback: str
    problem: str = ""
    lesson: dict[str, str] | None = None

    def cue_in(self, context: str) -> str:
        """The phrase of a context that decides how likely the mistake is."""
        return next((cue for cue in self.chance if cue in context), "otherwise")


@dataclass(frozen=True)
class Scenario:
    """The top of bookshop/scenarios.yaml explains the fields."""

    name: str
    weight: float
    tag: str
    asks: str
    title: str
    opening: list[str]
    days: tuple[int, int] = (0, DAYS)
    has_order: bool = True
    facts: dict[str, list[Any]] = field(default_factory=dict)
    start: Steps = field(default_factory=list)
    uses: list[str] = field(default_factory=list)
    sound: Steps = field(default_factory=list)
    summary: str = ""
    unhappy: float = 0.02  # The chance that a sound answer is rated as a failure.
    mistake: Mistake | None = None

    def goes_wrong(self, context: str, chance: Random) -> bool:
        """The sample's whole stand-in for an agent: what it was given makes a mistake more or less likely."""
        luck = chance.random()
        return self.mistake is not None and luck < self.mistake.chance[self.mistake.cue_in(context)]


@cache
def read(name: str) -> dict[str, Any]:
    """Callers share the result, and must not change it."""
    return yaml.safe_load((resources.files(__package__) / "bookshop" / f"{name}.yaml").read_text("utf-8"))


@cache
def scenarios() -> list[Scenario]:
    return [
        Scenario(name, **{**fields, "mistake": Mistake(**fields["mistake"]) if "mistake" in fields else None})
        for name, fields in read("scenarios").items()
    ]


def fill(value: Any, facts: dict[str, Any], chance: Random) -> Any:
    """A text that is one blank alone becomes the fact itself, so numbers stay numbers in a tool's result."""
    if isinstance(value, dict):
        return {name: fill(each, facts, chance) for name, each in value.items()}
    if isinstance(value, list):
        return [fill(each, facts, chance) for each in value]
    if not isinstance(value, str):
        return value
    if whole := _BLANK.fullmatch(value):
        return facts[whole[1]]
    return _CHOICE.sub(lambda found: chance.choice(found[1].split("|")), value).format_map(facts)
