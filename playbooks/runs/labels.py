"""The queue in which people label runs, and how often the screen agrees with them.

A digest of each run's id puts it in one of two pools. One is only ever drawn from at random, and the other
in order of doubt. With a single pool, labelling the doubtful runs would leave the easy ones to the random
draw, and flatter the screen.
"""

from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet

from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.insight.statistics import wilson
from playbooks.models import VERIFIED, Label, Playbook, Run, Screening
from playbooks.review import support
from playbooks.runs import record
from playbooks.runs.feedback import give_feedback
from playbooks.text import digest

NEWEST = 2000  # The queue draws from this many runs.
RANDOM_POOL = 1 / 3  # Of the runs.
RANDOM_TURNS = 1 / 2  # Of a person's turns.
MOST_DOUBTFUL = 10  # Each person takes these in an order of their own, so that two seldom get the same run.
OUTCOME = ("success", "source", "score", "score_source", "feedback", "expected")


@dataclass(frozen=True)
class Agreement:
    """Counted in the labels that were drawn at random."""

    agreed: int
    runs: int
    missed: int  # Failures that the screen passed.
    skipped: int

    @property
    def false_alarms(self) -> int:
        return self.runs - self.agreed - self.missed

    @property
    def share(self) -> float:
        return self.agreed / self.runs

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.agreed, self.runs)


def next_run(playbook: Playbook, actor: Actor) -> Run | None:
    """Nothing is stored, and the draw is by digest, so reloading the page is no way to pass over a run."""
    own = labels_by(playbook, actor)
    open_runs = playbook.runs.filter(transcript__isnull=False).exclude(source__in=VERIFIED)
    open_runs = open_runs.exclude(pk__in=own.values("run")).filter(
        Q(conversation="") | ~Q(status=Run.Status.QUEUED)  # A conversation may still be going on.
    )
    fields = ("pk", "public_id", "screening__failure_chance")
    screened = open_runs.filter(screening__failure_chance__isnull=False)
    rows = list(screened.order_by("-pk").values_list(*fields)[:NEWEST])
    rows = rows or list(open_runs.order_by("-pk").values_list(*fields)[:NEWEST])
    at_random = [pk for pk, public_id, _ in rows if is_in_random_pool(public_id)]
    doubts = {
        pk: abs((chance or 0) - 0.5) for pk, public_id, chance in rows if not is_in_random_pool(public_id)
    }
    doubtful = sorted(doubts, key=doubts.__getitem__)[:MOST_DOUBTFUL]
    is_random_turn = _draw("turn", actor.name, str(own.count())) < RANDOM_TURNS
    pool = (at_random if is_random_turn else doubtful) or at_random or doubtful
    if not pool:
        return None
    return playbook.runs.get(pk=min(pool, key=lambda pk: _draw("order", actor.name, str(pk))))


def is_in_random_pool(public_id: str) -> bool:
    return _draw("pool", public_id) < RANDOM_POOL


def labels_by(playbook: Playbook, actor: Actor) -> QuerySet[Label]:
    return Label.objects.filter(run__playbook=playbook, author=actor.name).order_by("-pk")


@transaction.atomic
def answer(run: Run, success: bool | None, feedback: str, actor: Actor, *, seen: int | None = None) -> Label:
    """Give a run its outcome or, with None, skip it. `seen` is how many messages the person was shown.

    It never replaces a verified outcome, and the same answer twice is one answer.
    """
    actor.require("review")
    run.playbook.lock()
    run.refresh_from_db()
    if earlier := run.labels.filter(author=actor.name).first():
        if success is None or (success == earlier.success and feedback.strip() in ("", run.feedback.strip())):
            return earlier
        raise Conflict(
            "Not saved: you have answered this run already. Skip to the next, then undo to change it."
        )
    label = Label(run=run, author=actor.name, success=success, is_random=is_in_random_pool(run.public_id))
    if success is not None:
        _check_open(run, seen)
        screening = (
            Screening.objects.filter(run=run, message_count=run.message_count).exclude(model="").first()
        )
        label.screen_success = None if screening is None else not screening.says_failed
        label.before = _outcome(run)
        give_feedback(run, success, feedback, run.expected, actor)
        label.after = _outcome(run)
    label.save()
    return label


@transaction.atomic
def undo(playbook: Playbook, label_id: int, actor: Actor) -> Run:
    """Take back one's own answer. The run gets the outcome that it had, and returns to the queue."""
    actor.require("review")
    playbook.lock()
    label = labels_by(playbook, actor).filter(pk=label_id).select_related("run").first()
    if label is None:
        raise Conflict("There is no such answer of yours. It may have been undone already.")
    run = label.run
    if label.success is not None:
        if _outcome(run) != label.after:
            raise Conflict(f"Not undone: the outcome of run {run} was changed after you gave it.")
        for name, value in label.before.items():
            setattr(run, name, value)
        run.save(update_fields=OUTCOME)
        support.recount(list(run.supports.values_list("holder_id", flat=True)))
        audit.record(playbook, actor, "outcome", f"Took back their label of run {run}")
        # A reflection that was told the wrong outcome has to be replaced, whatever the allowance.
        if playbook.runs.filter(pk=run.pk, reflection__created_at__gte=label.created_at).exists():
            record.requeue(run, way="reflect")
        elif run.status != Run.Status.SKIPPED:
            record.requeue(run)
    label.delete()
    return run


def agreement(playbook: Playbook) -> Agreement:
    drawn = Label.objects.filter(run__playbook=playbook, is_random=True)
    compared = drawn.filter(success__isnull=False, screen_success__isnull=False)
    return Agreement(
        agreed=compared.filter(success=F("screen_success")).count(),
        runs=compared.count(),
        missed=compared.filter(success=False, screen_success=True).count(),
        skipped=drawn.filter(success=None)
        .exclude(run__in=compared.values("run"))
        .values("run")
        .distinct()
        .count(),
    )


def _check_open(run: Run, seen: int | None) -> None:
    if run.is_verified:
        other = run.labels.exclude(success=None).first()
        who = f"{other.author} labelled this run" if other else "this run was given a verified outcome"
        raise Conflict(f"Not saved: {who} after you opened it. Skip to the next.")
    if seen not in (None, run.message_count) and not run.erased_at:
        raise Conflict(
            "Not saved: the conversation has gone on since you opened it. Reload to read the rest."
        )


def _outcome(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in OUTCOME}


def _draw(*parts: str) -> float:
    """From 0 to 1, and always the same for the same parts."""
    return int(digest(*parts)[:8], 16) / 16**8
