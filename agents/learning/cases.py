"""What the Curator is given to work on: a problem's clearest runs, and successes on like tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from django.db.models import Q

from playbooks.models import VERIFIED, Finding, Playbook, Problem, Reflection, Run, Transcript
from playbooks.text import embeddings
from playbooks.traces.messages import Message

RECENT_SUCCESSES = 200
COMPARED_IN_FULL = 12
SURENESS = {"high": 2, "medium": 1}


@dataclass(frozen=True)
class Example:
    """One run's part in a case."""

    reflection: Reflection
    indexes: Sequence[int]  # Of the reflection's lessons that belong to the case.
    finding: Finding | None = None

    @property
    def run(self) -> Run:
        return self.reflection.run

    @property
    def lessons(self) -> list[dict[str, Any]]:
        return [self.reflection.lessons[index] for index in self.indexes]

    @classmethod
    def of(cls, finding: Finding) -> "Example":
        return cls(finding.reflection, finding.lessons, finding)


@dataclass(frozen=True)
class Case:
    playbook: Playbook
    examples: Sequence[Example]  # The Curator reads these.
    others: Sequence[Example] = ()  # These stand behind its fix unread.
    problem: Problem | None = None
    successes: Sequence[Transcript] = field(default=())

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(example.run for example in self.examples))


def of_reflection(reflection: Reflection) -> Case:
    """One run by itself, as in the ACE paper's loop."""
    return Case(reflection.run.playbook, [Example(reflection, range(len(reflection.lessons)))])


def of_problem(problem: Problem, findings: Sequence[Finding], runs: int, successes: int) -> Case:
    """A person's feedback comes first, then new evidence, then what the Reflector was surest of."""

    def rank(finding: Finding) -> tuple[bool, bool, int, int]:
        is_new = finding.state != Finding.State.DONE
        return has_feedback(finding.run), is_new, SURENESS.get(finding.confidence, 0), finding.pk

    ranked = sorted(findings, key=rank, reverse=True)
    read = list(dict.fromkeys(finding.run for finding in ranked))[:runs]
    return Case(
        problem.playbook,
        examples=[Example.of(finding) for finding in reversed(ranked) if finding.run in read],
        others=[Example.of(f) for f in ranked if f.run not in read and f.state != Finding.State.DONE],
        problem=problem,
        successes=nearest_successes(problem.playbook, read, successes),
    )


def has_feedback(run: Run) -> bool:
    return run.source == "human" and bool(run.feedback or run.expected)


def has_feedback_in(prefix: str = "") -> Q:
    """`has_feedback` as a filter. `prefix` leads from the rows to their runs."""
    is_blank = Q(**{f"{prefix}feedback": "", f"{prefix}expected": ""})
    return Q(**{f"{prefix}source": "human"}) & ~is_blank


def nearest_successes(playbook: Playbook, runs: Sequence[Run], most: int, text: str = "") -> list[Transcript]:
    """Recent successes that are like these runs in what was asked and in the tools that were called.

    With no runs, it is those whose request is like `text`.
    Runs that share a problem with them are left out, and a verified success beats a model's opinion.
    """
    if not (most and (runs or text)):
        return []
    shared = playbook.problems.filter(sightings__run__in=runs)
    good = playbook.runs.filter(success=True, transcript__isnull=False).exclude(sightings__problem__in=shared)
    good = good.exclude(pk__in=[run.pk for run in runs]).only("title", "source", "playbook")
    recent = list(good.order_by("-pk")[:RECENT_SUCCESSES])
    if not recent:
        return []
    centre = embeddings.embed_all([run.title for run in runs] or [text]).mean(axis=0)
    cosines = embeddings.embed_all([run.title for run in recent]) @ centre
    scores = {
        run.pk: cosine + (run.source in VERIFIED) / 4 for run, cosine in zip(recent, cosines, strict=True)
    }
    closest = [
        recent[index].pk
        for index in np.argsort([-score for score in scores.values()])[: max(most, COMPARED_IN_FULL)]
    ]
    stored = Transcript.objects.defer("search").select_related("run")
    called = {name for each in stored.filter(run__in=runs) for name in _tools_called(each.messages)}

    def likeness(transcript: Transcript) -> tuple[float, int]:
        theirs = _tools_called(transcript.messages)
        return scores[transcript.pk] + len(called & theirs) / max(len(called | theirs), 1), transcript.pk

    return sorted(stored.filter(run__in=closest), key=likeness, reverse=True)[:most]


def _tools_called(messages: Sequence[Message]) -> set[str]:
    return {call["function"]["name"] for message in messages for call in message.get("tool_calls", [])}
