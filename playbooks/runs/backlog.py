"""Choosing which stored runs to learn from. Each call is paid for, so a large import asks first."""

import hashlib
from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import Q

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Job, Playbook, Run
from playbooks.runs import record
from playbooks.text import plural

CHOICES = ("all", "failures", "sample", "none")
LARGE = 20  # Runs. An import of more asks before it reflects, wherever there is someone to ask.
SAMPLE = 20
BULK = 100  # From this many runs on, the screen may read them in batches.
MOST_EARLIER = 20_000  # Runs, for one request to screen earlier ones.
UNSCREENED = Q(screening=None) | Q(screening__model="")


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
    noted = {
        "bulk": len(run_ids) >= BULK,
        "picked": choice == "failures",
        "unasked": choice == "earlier",  # Only the screen was asked for.
    }
    notes = [name for name, applies in noted.items() if applies]
    queued = 0
    is_fair = choice in ("all", "sample")
    for start in range(0, len(run_ids), record.QUEUED_AT_ONCE):
        batch = waiting.filter(pk__in=run_ids[start : start + record.QUEUED_AT_ONCE])
        with transaction.atomic():
            playbook.lock()
            queued += record.requeue_all(playbook, batch, way="import", is_fair=is_fair, notes=notes)
    return queued


def earlier(playbook: Playbook, through: int | None = None) -> list[int]:
    """The newest runs that neither the screen nor the Reflector has read, up to the id `through`."""
    runs = playbook.runs.filter(
        UNSCREENED, status=Run.Status.SKIPPED, transcript__isnull=False, reflection=None
    )
    if through is not None:
        runs = runs.filter(pk__lte=through)
    return list(runs.order_by("-pk").values_list("pk", flat=True)[:MOST_EARLIER])


@transaction.atomic
def screen_earlier(playbook: Playbook, through: int, actor: Actor) -> int:
    """`through` is the newest run that the estimate covered. Queueing thousands is slow, so it is a job."""
    actor.require("review")
    playbook.lock()
    if not playbook.screen:
        raise Conflict("The screen is off. An admin can turn it on in the settings.")
    if is_queueing(playbook):
        raise Conflict("Earlier runs are being queued already.")
    if count := len(earlier(playbook, through)):
        jobs.enqueue("earlier", playbook, args={"through": through, "actor": [actor.name, actor.role]})
        audit.record(playbook, actor, "screen", f"Asked to screen {plural(count, 'earlier run')}")
    return count


def is_queueing(playbook: Playbook) -> bool:
    return playbook.jobs.filter(kind="earlier").exclude(status__in=jobs.ENDED).exists()


def earlier_job(job: Job) -> dict[str, Any]:
    """With the screen turned off since, the runs would go to the Reflector, which nobody asked for."""
    run_ids = earlier(job.playbook, job.args["through"]) if job.playbook.screen else []
    return {"queued": queue(job.playbook, run_ids, Actor(*job.args["actor"]), "earlier")}
