"""Timing things against each other, and printing the result."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import TypeVar

Name = TypeVar("Name")


def medians(
    steps: Mapping[Name, Callable[[int], object]], rounds: int, warm_up: int = 3
) -> dict[Name, float]:
    """Milliseconds. Each step gets the round's number. They take turns, so a busy spell slows all alike."""
    times: dict[Name, list[float]] = {name: [] for name in steps}
    for number in range(warm_up + rounds):
        for name, step in steps.items():
            started = time.perf_counter()
            step(number)
            times[name].append((time.perf_counter() - started) * 1000)
    return {name: median(each[warm_up:]) for name, each in times.items()}


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


class Targets:
    """Remembers what was missed, for the exit status."""

    def __init__(self) -> None:
        self.missed: list[str] = []

    def hold(self, name: str, shown: str, is_met: bool) -> str:
        if not is_met:
            self.missed.append(f"{name}: {shown}")
        return shown if is_met else f"**{shown}**"

    def finish(self) -> None:
        if self.missed:
            raise SystemExit("\nMissed:\n" + "\n".join(self.missed))

    def at_most(self, name: str, ratio: float, limit: float) -> str:
        return self.hold(f"{name} (at most {limit})", f"{ratio:.2f}", ratio <= limit)
