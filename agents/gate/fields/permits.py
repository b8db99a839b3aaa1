"""Which fields the rules permit dropping, and a copy of the payload without those that were dropped."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agents.gate.fields import paths
from agents.gate.fields.paths import Location, Pattern

Rule = Mapping[str, Any]  # tool, paths, action


class Permit(NamedTuple):
    action: str  # "drop" or "score"
    depth: int  # Of the place that the rule selected, which may hold the field.
    named: bool  # The rule names that place, and does not reach it by a wildcard.


@dataclass
class Field:
    """The occurrences of one leaf that share a permit."""

    pattern: Pattern
    permit: Permit
    locations: list[Location] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)

    @property
    def path(self) -> str:
        return paths.spell(self.pattern)


class Survey:
    """One payload under one tool's rules. Raises jsonpath.JSONPathError if a path cannot be evaluated."""

    def __init__(self, data: Any, rules: Sequence[Rule]) -> None:
        self.data = data
        self._named = named_by(rules)
        self.protected: set[Location] = set()
        self._permits: dict[Location, Permit] = {}
        for rule in rules:
            for path in rule["paths"]:
                self._mark(rule["action"], path)
        self._above_protected = _above(self.protected)
        self._fields: dict[tuple[Pattern, Permit], Field] = {}
        self._removable: set[Location] = set()  # Containers that go when all that they hold has gone.
        self.untouchable: list[Any] = []  # The leaves that no permit reaches.
        if self._permits and () not in self.protected:
            self._walk(paths.members(data, self._named), (), (), self._permits.get(()))
        self.fields = list(self._fields.values())

    def without(self, dropped: Iterable[Field]) -> tuple[Any, dict[Location, Pattern]]:
        """The payload less these fields, and the outermost places removed. It shares the untouched parts."""
        gone = {location: found.pattern for found in dropped for location in found.locations}
        touched = _above(gone)

        def copy(value: Any, at: Location) -> tuple[Any, bool, dict[Location, Pattern]]:
            """Also says whether the copy is hollow: containers with nothing left in them."""
            is_list = isinstance(value, list)
            kept, hollow, removed = {}, True, {}
            for key, item in enumerate(value) if is_list else value.items():
                here = (*at, key)
                if here in gone:
                    removed[here] = gone[here]
                elif here not in touched:
                    kept[key], hollow = item, False
                else:
                    rest, is_hollow, below = copy(item, here)
                    if is_hollow and here in self._removable:
                        removed[here] = next(iter(below.values()))[: len(here)]
                    else:
                        kept[key] = rest
                        hollow = hollow and is_hollow and is_list  # A map's key is worth keeping.
                        removed.update(below)
            return list(kept.values()) if is_list else kept, hollow, removed

        if not gone:
            return self.data, {}
        pruned, _, removed = copy(self.data, ())
        return pruned, removed

    def _mark(self, action: str, path: str) -> None:
        found = paths.locate(path, self.data)
        if action == "protect":
            self.protected.update(found)
            return
        named = paths.ends_in_name(path)
        for location in found:
            known = self._permits.get(location)
            if known is None or (action == "drop", named) > (known.action == "drop", known.named):
                self._permits[location] = Permit(action, len(location), named)

    def _walk(self, members: Any, at: Location, pattern: Pattern, inherited: Permit | None) -> None:
        found, are_items = members or ((), False)
        for key, item in found:
            here = (*at, key)
            if here in self.protected:
                continue
            permit = self._permits.get(here)
            # A rule that selects items drops none, and a score never weakens a person's drop.
            if permit is None or (are_items if permit.action == "drop" else inherited is not None):
                permit = inherited
            below = (*pattern, None if are_items else key)
            if isinstance(item, (dict, list)) and (inner := paths.members(item, self._named)):
                if permit and not are_items and (permit.action == "drop" or not inner[1]):
                    self._removable.add(here)
                self._walk(inner, here, below, permit)
            elif permit is None or are_items or here in self._above_protected:
                self.untouchable.append(item)
            else:
                if (known := self._fields.get((below, permit))) is None:
                    known = self._fields[below, permit] = Field(below, permit)
                known.locations.append(here)
                known.values.append(item)


def named_by(rules: Iterable[Rule]) -> frozenset[str]:
    """The keys that a person has approved as fields, by naming them in a rule that drops."""
    return paths.names_in(path for rule in rules if rule["action"] == "drop" for path in rule["paths"])


def _above(locations: Iterable[Location]) -> set[Location]:
    found: set[Location] = set()
    for location in locations:
        while location and (location := location[:-1]) not in found:
            found.add(location)
    return found
