"""What the filter knows of a playbook: its tools, its policy, and how each field was used in past runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from agents.gate.fields import paths
from agents.gate.fields.history import PastRun
from agents.gate.fields.paths import Pattern
from agents.gate.fields.protections import reason_to_keep
from agents.gate.fields.shapes import NOISE, Shape, fingerprint, shape_of
from agents.gate.fields.text import words

LEAVES_READ = 5000  # Of each payload.
FIELDS_KEPT = 2000  # Of each tool. The rest count as unseen, and so are kept.
POLICY_SENTENCES = 5000
CONSTANT_AFTER = 5  # Runs.


@dataclass(slots=True)
class Use:
    """Counts are of runs."""

    seen: int = 0
    acted: int = 0  # Its value went into a later tool call.
    used: int = 0  # That, or the agent repeated it.
    shape: str = Shape.VALUE
    protection: str = ""
    usual: str = ""  # The fingerprint of its only value, if it has had only one.
    # `usual`, when upkeep proposed dropping the field for never varying. Any other value is kept.
    premise: str = ""
    value_named: bool = False  # The policy or a tool speaks of one of its values, such as "gold".


Profile = dict[Pattern, Use]


@dataclass
class Knowledge:
    profiles: dict[str, Profile] = field(default_factory=dict)  # By tool.
    tools: dict[str, dict[str, Any]] = field(default_factory=dict)
    prompt: list[str] = field(default_factory=list)  # The sentences of past system prompts.
    weights: list[float] | None = None
    threshold: float | None = None

    @cached_property
    def places(self) -> dict[str, set[Pattern]]:
        """For each tool, the fields seen and the containers above them."""
        return {
            tool: {pattern[:depth] for pattern in profile for depth in range(len(pattern) + 1)}
            for tool, profile in self.profiles.items()
        }

    def dump(self) -> dict[str, Any]:
        profiles = {
            t: [[p, *astuple(use)] for p, use in fields.items()] for t, fields in self.profiles.items()
        }
        rest = {name: getattr(self, name) for name in ("tools", "prompt", "weights", "threshold")}
        return {"profiles": profiles, **rest}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> "Knowledge":
        profiles = {t: {tuple(p): Use(*use) for p, *use in rows} for t, rows in stored["profiles"].items()}
        return cls(**{**stored, "profiles": profiles})

    def inherit(self, earlier: "Knowledge") -> None:
        """Remember dropped fields, which vanish from later runs, and tools not called lately."""
        for tool, profile in earlier.profiles.items():
            current = self.profiles.setdefault(tool, {})
            for pattern, old in profile.items():
                if new := current.get(pattern):
                    new.premise, new.acted = old.premise, max(new.acted, min(old.acted, 1))
                elif len(current) < FIELDS_KEPT:
                    current[pattern] = old
        self.tools = {**earlier.tools, **self.tools}
        self.prompt = self.prompt or earlier.prompt


@dataclass
class Observed:
    task: str
    fields: dict[tuple[str, Pattern], Use]  # In this run alone, so `acted` and `used` are 0 or 1.


class Learner:
    """Reads runs one at a time, and keeps only counts and a few short values of each field."""

    def __init__(self, runs: Iterable[PastRun]) -> None:
        self.observed: list[Observed] = []
        self.labels: dict[tuple[str, Pattern], set[str]] = defaultdict(set)  # Values such as "gold".
        self._shapes: dict[tuple[str, Pattern], Counter[Shape]] = defaultdict(Counter)
        self._prints: dict[tuple[str, Pattern], set[str]] = defaultdict(set)
        self._protections: dict[tuple[str, Pattern], str] = {}
        self._sentences: Counter[str] = Counter()
        self._schemas: dict[str, dict[str, Any]] = {}
        self._calls: dict[str, set[str]] = defaultdict(set)
        for run in runs:
            self._read(run)

    def knowledge(self) -> Knowledge:
        profiles: dict[str, Profile] = defaultdict(dict)
        for (tool, pattern), use in sorted(count(self.observed).items(), key=lambda row: -row[1].seen):
            if len(profiles[tool]) < FIELDS_KEPT:
                profiles[tool][pattern] = self._describe((tool, pattern), use)
        # Runs that carry no schemas still show each tool's name and the names of its arguments.
        seen = {name: {"name": name, "arguments": sorted(names)} for name, names in self._calls.items()}
        tools = {name: seen.get(name, {}) | self._schemas.get(name, {}) for name in {*seen, *self._schemas}}
        prompt = [sentence for sentence, _ in self._sentences.most_common(POLICY_SENTENCES)]
        return Knowledge(dict(profiles), tools, prompt)

    def _read(self, run: PastRun) -> None:
        self._sentences.update(list(dict.fromkeys(s[:1000] for p in run.prompts for s in words.sentences(p))))
        for schema in run.schemas:
            self._schemas.setdefault(schema["name"], schema)
        for name, arguments in run.calls.items():
            self._calls[name].update(islice(arguments, 200))
        fields: dict[tuple[str, Pattern], Use] = defaultdict(Use)
        for result in run.results:
            for pattern, leaf, container in islice(paths.leaves(result.data), LEAVES_READ):
                key = result.tool, pattern
                shape = shape_of(pattern, leaf, container)
                self._note_value(key, leaf, shape)
                use = fields[key]
                if shape != Shape.EMPTY and not use.acted:
                    use.acted = run.acted_on(result, paths.name_of(pattern), leaf)
                    # What the agent quotes from a text, it could as well have read in the original.
                    use.used |= use.acted or (shape != Shape.COPY and run.repeated(result, leaf))
        self.observed.append(Observed(run.run.task, dict(fields)))

    def _note_value(self, key: tuple[str, Pattern], leaf: Any, shape: Shape) -> None:
        self._shapes[key][shape] += 1
        if len(self._prints[key]) < 2:
            self._prints[key].add(fingerprint(leaf))
        if not self._protections.get(key):
            self._protections[key] = reason_to_keep(key[1], [leaf])
        if shape == Shape.VALUE and isinstance(leaf, str) and len(self.labels[key]) < 20:
            self.labels[key].add(leaf)

    def _describe(self, key: tuple[str, Pattern], use: Use) -> Use:
        shapes = [shape for shape, _ in self._shapes[key].most_common() if shape != Shape.EMPTY]
        # A field counts as noise only if it has never been anything else.
        use.shape = next(
            (shape for shape in shapes if shape not in NOISE), shapes[0] if shapes else Shape.EMPTY
        )
        use.protection = self._protections[key]
        if len(self._prints[key]) == 1:
            (use.usual,) = self._prints[key]
            if use.seen >= CONSTANT_AFTER and use.shape not in {*NOISE, Shape.LIST}:
                use.shape = Shape.CONSTANT
        return use


def count(observed: Iterable[Observed]) -> dict[tuple[str, Pattern], Use]:
    uses: dict[tuple[str, Pattern], Use] = defaultdict(Use)
    for run in observed:
        for key, in_run in run.fields.items():
            use = uses[key]
            use.seen += 1
            use.acted += in_run.acted
            use.used += in_run.used
    return dict(uses)
