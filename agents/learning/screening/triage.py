"""Choosing the runs that are worth a reflection.

Each run is chosen or skipped as it comes, so none waits for a place. The more a run could teach, the
larger the part of the day's allowance that it may draw on.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from agents import llm
from agents.learning.cases import has_feedback
from agents.learning.screening import screen
from agents.llm.spending import start_of_day
from playbooks import jobs
from playbooks.models import Playbook, Problem, Reflection, Run, Screening
from playbooks.problems import listing, signals
from playbooks.problems.status import with_status

SAMPLE_SHARE = 0.02  # Of all runs, where only flagged ones are reflected on.
SAMPLE_PART = 0.4  # The sample stops once this part of the allowance so far is used.
HEAD_START = 0.1  # New kinds of failure may run ahead of the pace by this part of the day's allowance.
ENOUGH_EXAMPLES, MOST_EXAMPLES = 6, 20
LONGEST_WAIT = timedelta(days=2)


class Need(Enum):
    """Why a run might be reflected on. The value is the reason given if it is not."""

    NEW_KIND = "Today's allowance of reflections is used up."
    FEW_EXAMPLES = "The allowance of reflections is used up for now, and the rest is kept for later today."
    KNOWN = "Its problem has enough examples already."
    IGNORED = "It shows only problems that a person chose to ignore."
    NONE = "Nothing flagged it, and it was not in the random sample."


@dataclass(frozen=True)
class Terms:
    """How a run came to be queued. `playbooks.runs.backlog` notes that in its job's arguments."""

    is_paced: bool = True  # An import is not: it may use all that is left of the day's allowance.
    is_asked_for: bool = False  # A person asked for reflections, even if the playbook makes none unasked.
    is_picked: bool = False  # It was queued because it failed.

    @classmethod
    def of(cls, args: Mapping[str, object]) -> "Terms":
        is_import = "import" in args
        return cls(not is_import, is_import and "unasked" not in args, "picked" in args)


def was_chosen(run: Run) -> bool:
    """A job that is run again after a crash must not choose again: the run would count against itself."""
    return run.playbook.jobs.filter(kind="reflect", key=str(run.pk), args__version=run.version).exists()


def needs_screen(run: Run) -> bool:
    is_screened = Screening.objects.filter(run=run, message_count=run.message_count).exclude(model="")
    return run.playbook.screen and not is_screened.exists()


def choose_unscreened(run: Run, terms: Terms) -> bool:
    """A verified failure needs no screen to flag it. It is screened only if there is no room to reflect."""
    playbook = run.playbook
    if not (run.is_verified and run.success is False and (playbook.reflect or terms.is_asked_for)):
        return False
    asked = [problem.pk for problem in screen.watched(playbook, llm.profile_for(playbook, "screen"))]
    with transaction.atomic():
        playbook.lock()
        if not (has_feedback(run) or _has_room(playbook, Need.FEW_EXAMPLES, terms.is_paced)):
            return False
        if _send_on(run, is_sampled=False):
            fields = {"message_count": run.message_count, "asked": [] if terms.is_picked else asked}
            Screening.objects.get_or_create(run=run, defaults=fields)
    return True


@transaction.atomic
def choose(run: Run, terms: Terms) -> None:
    """Send a run on to the Reflector, or skip it with the reason."""
    playbook, is_paced = run.playbook, terms.is_paced
    playbook.lock()
    if not (playbook.reflect or terms.is_asked_for):
        _skip(run, "")
        return
    # The draw ignores how the run went, and so does the room left, which is what makes the sample fair.
    is_sampled = _is_drawn(run) and _has_room(playbook, Need.NONE, is_paced)
    is_corrected = run.source == "human" and Reflection.objects.filter(run=run).exists()
    need = need_of(run)
    if need == Need.KNOWN:
        is_wanted = playbook.reflections_per_day is None
    else:
        is_wanted = need in (Need.NEW_KIND, Need.FEW_EXAMPLES) and _has_room(playbook, need, is_paced)
    if is_sampled or is_wanted or is_corrected or has_feedback(run):
        _send_on(run, is_sampled=is_sampled and not terms.is_picked)
    else:
        _skip(run, (Need.FEW_EXAMPLES if need == Need.NONE and _is_drawn(run) else need).value)


def need_of(run: Run) -> Need:
    screening = Screening.objects.filter(run=run).first()
    shown = list(with_status(run.playbook.problems.filter(sightings__run=run)))
    wanted = [problem for problem in shown if problem.status != Problem.Status.IGNORED]
    seems_failed = screening is not None and screening.says_failed and not run.is_verified
    is_doubted = screening is not None and screening.is_new_kind and not (run.is_verified and run.success)
    # A tool's error seldom explains a failure, so only a known fault counts as having explained it.
    is_explained = any(problem.kind == Problem.Kind.FAULT for problem in shown)
    if (run.success is False or seems_failed) and (is_doubted or not is_explained):
        return Need.NEW_KIND
    has_other_signal = bool(set(signals.signals_of(run)) - {"tool_error"})
    if is_doubted or any(map(_lacks_examples, wanted)) or (has_other_signal and not is_explained):
        return Need.FEW_EXAMPLES
    if wanted:
        return Need.KNOWN
    return Need.IGNORED if shown else Need.NONE


def drop_overdue(playbook: Playbook) -> int:
    """Upkeep's step. While a model is missing or capped, runs would otherwise pile up without end.

    A playbook that reflects on every run keeps them all, as it asked.
    """
    if playbook.reflects_on_all:
        return 0
    with transaction.atomic():
        playbook.lock()
        waiting = playbook.jobs.filter(kind__in=["screen", "reflect"], status="queued")
        overdue = waiting.filter(created_at__lt=timezone.now() - LONGEST_WAIT).order_by("pk")[:5000]
        rows = dict(overdue.values_list("pk", "args"))
        waiting.filter(pk__in=rows).delete()
        versions = {args["run"]: args["version"] for args in rows.values()}
        runs = playbook.runs.filter(pk__in=versions, status=Run.Status.QUEUED)
        unchanged = [pk for pk, version in runs.values_list("pk", "version") if versions[pk] == version]
        reason = f"It waited {LONGEST_WAIT.days} days for a model, and newer runs go first."
        return runs.filter(pk__in=unchanged).update(
            status=Run.Status.SKIPPED, error=reason, version=F("version") + 1
        )


def used_today(playbook: Playbook) -> int:
    return playbook.runs.filter(chosen_at__gte=start_of_day()).count()


def _has_room(playbook: Playbook, need: Need, is_paced: bool) -> bool:
    allowance = playbook.reflections_per_day
    if allowance is None:
        return True
    now = timezone.now()
    so_far = allowance * ((now.hour + 1) / 24 if is_paced else 1)
    limits = {Need.NEW_KIND: so_far + max(allowance * HEAD_START, 2), Need.NONE: so_far * SAMPLE_PART}
    return used_today(playbook) < min(math.ceil(limits.get(need, so_far)), allowance)


def _is_drawn(run: Run) -> bool:
    """By a digest of its id, so that a run which is looked at again gets the same draw."""
    share = 1 if run.playbook.reflect_on == Playbook.ReflectOn.ALL else SAMPLE_SHARE
    return int.from_bytes(hashlib.sha256(run.public_id.encode()).digest()[:4]) < share * 2**32


def _lacks_examples(problem: Problem) -> bool:
    """Runs on their way to the Reflector count, or a burst of one problem would use up the allowance."""
    fix = listing.last_fix(problem)
    shown = problem.sightings.filter(fix.runs_after("run__") if fix else Q())
    read = Q(seen__has_key="reflector")
    chosen = shown.filter(read | Q(run__chosen_at__isnull=False)).count()
    least = problem.playbook.min_support
    # The Reflector may not find what the screen saw, and a fix needs `min_support` runs in which it did.
    return chosen < ENOUGH_EXAMPLES or (shown.filter(read).count() < least and chosen < least + MOST_EXAMPLES)


def _send_on(run: Run, *, is_sampled: bool) -> bool:
    current = Run.objects.filter(pk=run.pk, version=run.version)
    if not current.update(status=Run.Status.QUEUED, chosen_at=timezone.now(), is_sampled=is_sampled):
        return False
    jobs.enqueue("reflect", run.playbook, str(run.pk), {"run": run.pk, "version": run.version})
    return True


def _skip(run: Run, reason: str) -> None:
    Run.objects.filter(pk=run.pk, version=run.version).update(status=Run.Status.SKIPPED, error=reason)
