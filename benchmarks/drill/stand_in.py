"""A stand-in for the model. It follows the script, except while it is told to fail."""

import itertools
import random
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.drill import script
from benchmarks.drill.ledger import Ledger
from tests.fixtures.model import Asked, CutOff, Garbage, Silence, StandInModel, Status
from tests.fixtures.replies import all_different, findings, operation, plan

FAULTS: dict[str, list[Any]] = {
    "429": [Status(429, "rate limited", retry_after=2)],
    "bad key": [Status(401, "invalid x-api-key")],
    "529": [Status(529, "overloaded")],
    "garbage": [Garbage(), "Certainly! Here is a poem.", CutOff(), {"operations": 7, "lessons": "none"}],
    "silence": [Silence()],
}


class Player:
    def __init__(self, model: StandInModel, ledger: Ledger) -> None:
        self.ledger = ledger
        self.fault = ""
        self.faulted: Counter[str] = Counter()  # Calls, by the fault that they met.
        self.slowest = 0.2  # Seconds that a reply may take.
        self._calls = itertools.count(1)
        plays = {"reflector": self._reflect, "curator": self._curate, "judge": all_different}
        for role, play in (plays | {"check": lambda _: "OK"}).items():
            model.always(role, partial(self._answer, play))

    def _answer(self, play: Callable[[Asked], Any], asked: Asked) -> Any:
        time.sleep(random.uniform(0, self.slowest))
        if not (fault := self.fault):
            return play(asked)
        self.faulted[fault] += 1
        if fault == "garbage" and asked.role in ("reflector", "curator"):
            self.ledger.garbled.add(script.number_in(asked.user))
        return random.choice(FAULTS[fault])

    def _reflect(self, asked: Asked) -> dict[str, Any]:
        number = script.number_in(asked.user)
        name = script.lesson(number)
        lessons = [{"when": f"a case is of the type {name}", "do": "send it to its own desk"}] if name else []
        verdicts = script.verdicts(number, self.ledger.keys)
        return findings(*lessons, verdicts=verdicts, diagnosis=f"The task was: {script.task(number)}")

    def _curate(self, asked: Asked) -> dict[str, Any]:
        """It never notices a repeat, so that is left to Filmroom."""
        name = script.lesson(script.number_in(asked.user))
        return plan(operation(content=script.wording(name, next(self._calls)))) if name else plan()
