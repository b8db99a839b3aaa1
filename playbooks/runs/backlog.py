"""Choosing which imported runs to reflect on. Each reflection is paid for, so a large import asks first."""

import hashlib
from collections.abc import Collection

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
    found = list(rows.values_list("pk", "public_id", "success", "status"))
    # Drawn by digest from all the runs, so that asking twice adds nothing and a larger sample extends it.
    drawn = sorted(found, key=lambda row: hashlib.sha256(row[1].encode()).digest())[:sample]
    pools = {"all": found, "failures": [row for row in found if row[2] is False], "sample": drawn, "none": []}
    return {
        name: sorted(row[0] for row in pool if row[3] == Run.Status.SKIPPED) for name, pool in pools.items()
    }


def check(choice: str) -> str:
    if choice not in CHOICES:
        raise Invalid(f"Reflect on one of {', '.join(CHOICES)}, not {choice!r}.")
    return choice


def queue(playbook: Playbook, run_ids: list[int], actor: Actor) -> int:
    waiting = playbook.runs.filter(status=Run.Status.SKIPPED).only("playbook")
    return sum(
        record.request_reflection(
            playbook, waiting.filter(pk__in=run_ids[start : start + QUEUED_AT_ONCE]), actor
        )
        for start in range(0, len(run_ids), QUEUED_AT_ONCE)
    )
