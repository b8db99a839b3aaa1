"""The local scorer: how likely the agent is to need a field, given the task, tools, policy and past use."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from agents.gate.fields import paths
from agents.gate.fields.history import plain
from agents.gate.fields.knowledge import Knowledge, Use
from agents.gate.fields.permits import Field
from agents.gate.fields.shapes import NOISE, SILENT, Shape, shape_of
from agents.gate.fields.text import words
from agents.gate.fields.text.words import Prose
from agents.gate.scorers import Candidate, ScorerFault
from playbooks.limits import clean
from playbooks.text import embeddings

# The share of a name's words that one sentence must have. A task is short, so half is no coincidence.
IN_TASK, IN_PROSE = 0.5, 0.6
# The cosine from which a name counts as asked for in other words ("guarantee" and `warranty`: 0.38).
# It is higher for noise, since `receipt_url` is near every task about a purchase.
NEAR_TASK, NOISE_NEAR_TASK = 0.33, 0.38
UNRELATED, USUAL_COSINE = ("violin", "glacier", "verb", "tuesday", "oxygen", "ladder", "poem", "tiger"), 0.08
EMBEDDED_NAMES = 400  # For one payload. Each new name takes a few milliseconds, once in a process.
CALLED_FOR = 0.9  # Reading a field leaves no trace in a run, so these two floors are set, not learned.
UNTRACEABLE = 0.3
DEFAULT_THRESHOLD = 0.1


class Signals(NamedTuple):
    task: float
    meaning: float
    tools: float
    policy: float
    past: float  # The log-odds of its use in past runs, shrunk towards even.
    noise: float


PRIOR = (-1.0, 2.0, 2.0, 1.5, 1.0, 1.0, -1.5)  # An intercept, then a weight for each signal.


@dataclass(frozen=True, slots=True)
class FieldScore:
    probability: float
    called_for: str  # What calls for the field, if anything does.


def predict(weights: Sequence[float], signals: Signals) -> float:
    total = weights[0] + sum(weight * signal for weight, signal in zip(weights[1:], signals, strict=True))
    return 1 / (1 + math.exp(-max(total, -30)))


def context_names(pattern: paths.Pattern, use: Use) -> list[str]:
    """A field's name and, unless it is noise, its parent's: `city` matters if `address` does."""
    return [key for key in pattern if key is not None][-1 if use.shape in NOISE else -2 :]


class Toolbox:
    """The tools that the agent can still call, as words to look a field's name up in."""

    def __init__(self, tools: Sequence[Mapping[str, Any]], answering: str) -> None:
        self.tools = tools
        # A tool's description lists what it returns, which is no reason to need any of it.
        self.prose = Prose(text for tool in tools for text in _tool_texts(tool, tool["name"] != answering))


class LocalScorer:
    """Scores the fields of one tool for one task."""

    def __init__(self, known: Knowledge, policy: Prose, toolbox: Toolbox, tool: str, task: str) -> None:
        self.known, self.policy, self.toolbox, self.tool, self.task = known, policy, toolbox, tool, task
        self.profile = known.profiles.get(tool, {})
        self._subject = words.stems(tool)
        self._embedded: set[str] = set()

    def judge(self, field: Field) -> FieldScore:
        use = self.profile.get(field.pattern) or Use(shape=shape_of(field.pattern, field.values[0]))
        # Asking for an address calls for all that a rule on `$.address` would drop. Asking about a user
        # does not call for the user's avatar when the rule names only that.
        if field.permit.action == "drop":
            start = max(field.permit.depth - (1 if field.permit.named else 2), 0)
            names = [key for key in field.pattern[start:] if key is not None]
        else:
            names = context_names(field.pattern, use)
        signals = self.signals(names, use)
        called_for = self.caller(signals) or ("the task" if self._is_quoted(field.values) else "")
        floor = 0.0
        if called_for:
            floor = CALLED_FOR
        elif use.shape in SILENT:
            floor = UNTRACEABLE
        return FieldScore(max(predict(self.known.weights or PRIOR, signals), floor), called_for)

    def signals(self, names: Sequence[str], use: Use) -> Signals:
        task = meaning = tools = policy = 0.0
        for name in names:
            stems = words.stems(name)
            if self.task:
                # Every task for `get_order` says "order", which does not make it one about `order_url`.
                task = max(task, self._task_prose.share(stems - self._subject or stems))
                meaning = max(meaning, self._closeness(name))
            tools = max(tools, self.toolbox.prose.share(stems))
            policy = max(policy, self.policy.share(stems))
        past = math.log((use.used + 0.5) / (use.seen - use.used + 0.5))
        return Signals(task, meaning, tools, policy, past, float(use.shape in NOISE))

    @staticmethod
    def caller(signals: Signals) -> str:
        if signals.task >= IN_TASK or signals.meaning >= (NOISE_NEAR_TASK if signals.noise else NEAR_TASK):
            return "the task"
        if signals.tools >= IN_PROSE:
            return "a tool"
        return "the policy" if signals.policy >= IN_PROSE else ""

    @cached_property
    def _task_prose(self) -> Prose:
        return Prose([self.task])

    @cached_property
    def _task_text(self) -> str:
        return self.task.casefold()

    def _closeness(self, name: str) -> float:
        if len(self._embedded) >= EMBEDDED_NAMES and name not in self._embedded:
            return 0.0
        self._embedded.add(name)
        try:
            vector = _name_vector(embeddings.model_name(), name, self._subject)
            return 0.0 if vector is None else float(vector @ self._task_vector) - self._vagueness
        except Exception as error:  # The hub, the tokenizer and the runtime share no base class.
            raise ScorerFault(f"The embedding model failed ({type(error).__name__}).") from error

    @cached_property
    def _task_vector(self) -> embeddings.Vector:
        return embeddings.embed(self.task)

    @cached_property
    def _vagueness(self) -> float:
        """A task such as "Hello" is near every short name. This is how much nearer than a real request."""
        return max(float((embeddings.embed_all(UNRELATED) @ self._task_vector).mean()) - USUAL_COSINE, 0)

    def _is_quoted(self, values: Sequence[Any]) -> bool:
        """The task may pick an item by its value: "the turquoise one"."""
        for value in values:
            for item in paths.scalars(value):
                if item is None or isinstance(item, bool) or not 4 <= len(text := plain(item)) <= 200:
                    continue
                if (
                    text in self._task_text
                    and words.stem(text) not in self._subject
                    and re.search(rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])", self._task_text)
                ):
                    return True
        return False


@lru_cache(maxsize=20_000)
def _name_vector(_model: str, name: str, subject: frozenset[str]) -> embeddings.Vector | None:
    phrase = " ".join(word for word in words.split(clean(name)) if words.stem(word) not in subject)
    return embeddings.embed(phrase) if phrase else None


def _tool_texts(tool: Mapping[str, Any], with_description: bool) -> Iterator[str]:
    if with_description:
        yield tool["name"]
        yield tool.get("description", "")
    yield from tool.get("arguments", ())
    yield from _schema_texts(tool.get("parameters"))


def _schema_texts(schema: Any) -> Iterator[str]:
    if isinstance(schema, list):
        for item in schema:
            yield from _schema_texts(item)
    elif isinstance(schema, dict):
        if isinstance(schema.get("description"), str):
            yield schema["description"]
        if isinstance(schema.get("properties"), dict):
            yield from schema["properties"]
        for item in schema.values():
            yield from _schema_texts(item)


def describe(field: Field, shape: str | None) -> Candidate:
    """A field as a remote scorer reads it. Values stay here: payloads are not redacted."""
    kind = shape or shape_of(field.pattern, field.values[0])
    return Candidate(field.path, field.path if kind == Shape.VALUE else f"{field.path} ({kind})")
