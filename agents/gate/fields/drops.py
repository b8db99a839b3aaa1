"""Deciding, field by field, what goes. A rule permits a drop; everything here can only refuse one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jsonpath

from agents.gate.fields import paths, protections
from agents.gate.fields.history import plain
from agents.gate.fields.paths import Location, Pattern
from agents.gate.fields.permits import Field, Rule, Survey
from agents.gate.fields.scorer import DEFAULT_THRESHOLD, LocalScorer, describe
from agents.gate.fields.shapes import fingerprint
from agents.gate.scorers import Candidate, Scores

REMOTE_VETO = 0.5  # From this probability, a remote scorer keeps a field that a drop rule names.
COPY_CHARS = 4  # Two fields that both hold 1 are not copies of each other.

Remote = Callable[[Sequence[Candidate]], Scores]


@dataclass(slots=True)
class FieldDecision:
    field: Field
    kept: str  # Why it stays. Empty if it goes.
    probability: float | None = None


@dataclass
class Sifted:
    data: Any
    removed: dict[Location, Pattern] = field(default_factory=dict)
    decisions: list[FieldDecision] = field(default_factory=list)
    scores: Scores = field(default_factory=lambda: Scores([]))

    @property
    def omitted(self) -> list[Pattern]:
        return list(dict.fromkeys(self.removed.values()))


def sift(
    data: Any,
    rules: Sequence[Rule],
    local: LocalScorer,
    threshold: float | None = None,
    remote: Remote | None = None,
) -> Sifted:
    if protections.reports_failure(data):
        return Sifted(data)
    try:
        survey = Survey(data, rules)
    except jsonpath.JSONPathError as error:  # It may have been the path that protects something.
        return Sifted(
            data, scores=Scores([], fault=f"A rule's path could not be evaluated: {error.message}.")
        )
    if threshold is None:
        threshold = DEFAULT_THRESHOLD if local.known.threshold is None else local.known.threshold

    decisions = [_decide(found, local) for found in survey.fields]
    undecided = [decision for decision in decisions if not decision.kept]
    scores = Scores([])
    if remote and undecided:
        uses = [local.profile.get(decision.field.pattern) for decision in undecided]
        scores = remote(
            [describe(d.field, use.shape if use else None) for d, use in zip(undecided, uses, strict=True)]
        )
    for index, decision in enumerate(undecided):
        if scores.scorer != "local":
            decision.probability = scores.probabilities[index]
            if decision.field.permit.action == "drop" and decision.probability >= REMOTE_VETO:
                decision.kept = "its score is high enough"
        if decision.field.permit.action == "score" and (decision.probability or 0) >= threshold:
            decision.kept = "its score is high enough"
    _keep_last_copies(decisions, survey, local)
    pruned, removed = survey.without(decision.field for decision in decisions if not decision.kept)
    return Sifted(pruned, removed, decisions, scores)


def _decide(found: Field, local: LocalScorer) -> FieldDecision:
    if reason := protections.reason_to_keep(found.pattern, found.values):
        return FieldDecision(found, f"it is {reason}")
    if _is_unseen(found, local):
        return FieldDecision(found, "no past run had it")
    use = local.profile.get(found.pattern)
    if use and use.premise and any(fingerprint(value) != use.premise for value in found.values):
        return FieldDecision(found, "it differs from its usual value")
    if found.permit.action == "score" and any(v and isinstance(v, (list, dict)) for v in found.values):
        return FieldDecision(found, "it holds items")
    score = local.judge(found)
    reason = f"{score.called_for} calls for it" if score.called_for else ""
    return FieldDecision(found, reason, score.probability)


def _is_unseen(found: Field, local: LocalScorer) -> bool:
    """Whether the field is new inside something that a rule covers. If so, no reviewer has seen it."""
    if found.permit.action == "score":
        return found.pattern not in local.profile
    places = local.known.places.get(local.tool, set())
    depth = found.permit.depth if found.permit.named else max(found.permit.depth - 1, 0)
    named = found.pattern[:depth]
    return named in places and found.pattern not in places


def _keep_last_copies(decisions: Sequence[FieldDecision], survey: Survey, local: LocalScorer) -> None:
    """Each of two copies looks redundant beside the other. No scorer is trusted to see that."""
    at_risk = [
        decision
        for decision in decisions
        if not decision.kept and (use := local.profile.get(decision.field.pattern)) and use.acted
    ]
    if not at_risk:
        return
    surviving = _values([*survey.untouchable, *(v for d in decisions if d.kept for v in d.field.values)])
    for decision in sorted(at_risk, key=lambda decision: len(decision.field.pattern)):
        values = _values(decision.field.values)
        if any(
            value not in surviving or len(value) < COPY_CHARS or value in ("true", "false")
            for value in values
        ):
            decision.kept = "it is the last copy of a value that the agent acts on"
            surviving |= values


def _values(leaves: Sequence[Any]) -> set[str]:
    return {plain(value) for leaf in leaves for value in paths.scalars(leaf) if value not in (None, "")}
