"""Watching a canary's runs, and halting it when it does harm. Nothing here ever promotes."""

import time
from collections.abc import Iterable
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import ExpressionWrapper, Q, QuerySet
from django.db.models.fields import BooleanField
from django.utils import timezone

from playbooks import audit
from playbooks.actors import Actor
from playbooks.models import VERIFIED, Canary, Playbook, Problem, Run
from playbooks.problems import listing, rates
from playbooks.problems.status import with_fix
from playbooks.rollout import promotions
from playbooks.rollout.comparison import Comparison, Sample, compare

WATCH = Actor("the canary's check", "agent")
BETWEEN_CHECKS = timedelta(seconds=10)
REST = 10  # A large canary waits this many times as long as its check took, so that it occupies no worker.


def check(playbook: Playbook) -> Canary | None:
    """Bring the current canary up to date, and return it. One that has ended keeps its last results."""
    canary = promotions.current_canary(playbook)
    if canary is None or not canary.is_running:
        return canary
    began = time.monotonic()
    results = _measure(canary)
    rest = max(BETWEEN_CHECKS, timedelta(seconds=REST * (time.monotonic() - began)))
    with transaction.atomic():
        playbook.lock()
        canary.refresh_from_db()
        if canary.is_running:
            canary.results = [asdict(result) for result in results]
            canary.check_after = timezone.now() + rest
            if harms := [result for result in results if result.verdict == "hurts"]:
                _halt(canary, harms)
            else:
                _confirm_fixes(canary, results)
            canary.save()
    return promotions.current_canary(playbook)


def check_due() -> None:
    """Called by the workers' sweep. Moving the time on claims a canary, so only one worker checks it."""
    now = timezone.now()
    due = Canary.objects.filter(is_current=True, status=Canary.Status.RUNNING, check_after__lte=now)
    for canary in due.select_related("playbook"):
        if due.filter(pk=canary.pk).update(check_after=now + 6 * BETWEEN_CHECKS):
            check(canary.playbook)


def upkeep(playbook: Playbook) -> str | None:
    canary = check(playbook)
    return canary.status if canary else None


def results_of(canary: Canary) -> list[Comparison]:
    return [Comparison(**result) for result in canary.results]


def _measure(canary: Canary) -> list[Comparison]:
    runs = canary.runs.all()
    verified = _sample(canary, runs.filter(source__in=VERIFIED), Q(success=True))
    # A verified failure may skip the screen. It counts as a failure, since leaving it out would hide harm.
    screened = _sample(canary, runs.filter(screening__isnull=False), Q(screening__failure_chance__lt=0.5))
    problems = {}
    watched = listing.worth_listing(canary.playbook).exclude(marked=Problem.Status.IGNORED)
    for problem in watched.filter(pk__in=runs.values("sightings__problem")):
        for _, looked_at, shown in rates.bases(problem):
            sample = _sample(canary, looked_at.filter(canary=canary), shown)
            if len(sample.values):
                problems[problem.pk] = sample
                break
    return compare(verified, screened, problems)


def _sample(canary: Canary, runs: QuerySet[Run], counts: Q) -> Sample:
    """Runs that share a draw share its luck, so together they are one observation."""
    value = ExpressionWrapper(counts, output_field=BooleanField())
    rows: Iterable[Any] = runs.order_by("pk").values_list("draw", "release", "canary_share", value)
    draws: dict[object, tuple[bool, float, list[bool]]] = {}
    for draw, release, share, is_counted in rows:
        draws.setdefault(draw, (release == canary.release, share, []))[2].append(bool(is_counted))
    return Sample(
        np.array([sum(values) / len(values) for _, _, values in draws.values()]),
        np.array([in_canary for in_canary, _, _ in draws.values()], dtype=bool),
        np.array([share for _, share, _ in draws.values()]),
    )


def _halt(canary: Canary, harms: list[Comparison]) -> None:
    canary.status, canary.ended_at, canary.is_halt_told = Canary.Status.HALTED, timezone.now(), False
    canary.reason = " ".join(_describe(harm) for harm in harms)
    audit.record(canary.playbook, WATCH, "halt", f"Halted {canary}. {canary.reason}")


def _describe(harm: Comparison) -> str:
    subject = {
        "verified": "Verified success was",
        "screened": "Success, as the screen judged it, was",
        "problem": f"The rate of problem {harm.problem} was",
    }[harm.measure]
    return (
        f"{subject} {harm.canary_rate:.0%} in the canary's {harm.canary_runs:,} conversations, "
        f"against {harm.production_rate:.0%} in production's {harm.production_runs:,}."
    )


def _confirm_fixes(canary: Canary, results: list[Comparison]) -> None:
    """A problem that became rarer is confirmed only if its fix is in the canary and not in production."""
    rarer = [result.problem for result in results if result.problem and result.verdict == "helps"]
    fixed = with_fix(Problem.objects.filter(pk__in=rarer)).filter(
        fix_release__gt=canary.baseline, fix_release__lte=canary.release
    )
    ids = list(fixed.values_list("pk", flat=True))
    canary.confirmed.exclude(pk__in=ids).update(confirmed_by=None)
    Problem.objects.filter(pk__in=ids).update(confirmed_by=canary)
