"""Choosing which imported runs to reflect on. Each reflection is paid for, so a large import asks first."""

import hashlib
from collections.abc import Collection

from django.db import transaction

from playbooks.actors import Actor
from playbooks.errors import Invalid
from playbooks.models import Playbook, Run
from playbooks.runs import record

CHOICES = ("all", "failures", "sample", "none")
LARGE = 20  # Runs. An import of more asks before it reflects, wherever there is someone to ask.
SAMPLE = 20
QUEUED_AT_ONCE = 100  # Reviewers and incoming runs get the playbook's lock in between.


def options(playbook: Playbook, run_ids: Collection[int], sample: int = SAMPLE) -> dict[str, list[int]]:
    """For each choice, the runs among these that it would queue: only those never reflected on."""
    rows = playbook.runs.filter(pk__in=run_ids, transcript__isnull=False).order_by("pk")
    runs = list(rows.only("playbook", "public_id", "success", "status"))
    # The sample is drawn by digest from all the runs, so asking twice adds none and a larger one extends it.
    drawn = sorted(runs, key=lambda run: hashlib.sha256(run.public_id.encode()).digest())[:sample]
    failures = [run for run in runs if run.success is False]
    pools = {"all": runs, "failures": failures, "sample": drawn, "none": []}
    skipped = {run.pk for run in runs if run.status == Run.Status.SKIPPED}
    return {name: sorted(run.pk for run in pool if run.pk in skipped) for name, pool in pools.items()}


def check(choice: str) -> str:
    if choice not in CHOICES:
        raise Invalid(f"Reflect on one of {', '.join(CHOICES)}, not {choice!r}.")
    return choice


def queue(playbook: Playbook, run_ids: list[int], actor: Actor, choice: str = "") -> int:
    """They go the way of any other run: through the screen, if it is on, and within the allowance."""
    actor.require("review")
    waiting = playbook.runs.filter(status=Run.Status.SKIPPED).order_by("pk")
    queued = 0
    for start in range(0, len(run_ids), QUEUED_AT_ONCE):
        with transaction.atomic():
            playbook.lock()
            for run in waiting.filter(pk__in=run_ids[start : start + QUEUED_AT_ONCE]):
                queued += record.requeue(run, way="import", is_fair=choice in ("all", "sample"))
    return queued
