"""The steps of upkeep that bring the evidence up to date."""

from django.db import transaction
from django.db.models import F, Max, Q, Sum
from django.utils import timezone

from agents import checkpoints
from agents.gate import economics
from agents.gate.fields import savings
from agents.llm import costs
from playbooks.insight import effects, health, placements, summary
from playbooks.models import COUNTERS, VERIFIED, Playbook
from playbooks.review import counters

RECOUNTED_AT_ONCE = 200  # Entries. Reviewers and incoming runs get the playbook's lock in between.


def recount(playbook: Playbook) -> int:
    """Derive all counters afresh: once a day, and whenever they or the runs have moved."""
    totals = playbook.entries.aggregate(*(Sum(name) for name in COUNTERS))
    inputs = (timezone.now().date(), playbook.release, totals, playbook.runs.aggregate(Max("pk")))
    with checkpoints.changed(playbook, "runs counted", *inputs) as is_due:
        ids = list(playbook.entries.order_by("pk").values_list("pk", flat=True)) if is_due else []
        for start in range(0, len(ids), RECOUNTED_AT_ONCE):
            with transaction.atomic():
                playbook.lock()
                counters.recount(playbook, ids[start : start + RECOUNTED_AT_ONCE])
    return len(ids)


def measure_effects(playbook: Playbook) -> dict[str, int] | None:
    with checkpoints.changed(playbook, "effects", playbook.withhold_rate, *_inputs(playbook)) as is_due:
        return effects.measure(playbook) if is_due else None


def summarise(playbook: Playbook) -> dict[str, int]:
    grouped = placements.group_tasks(playbook)
    verdicts = playbook.entries.aggregate(good=Sum(F("pk") * F("helpful")), bad=Sum(F("pk") * F("harmful")))
    # An upkeep that was under way at an erasure may have stored that run's tags again.
    erased = playbook.runs.filter(erased_at__isnull=False).count()
    with checkpoints.changed(playbook, "summary", verdicts, erased, *_inputs(playbook)) as is_due:
        if is_due or grouped or not summary.mark_current(playbook):
            summary.refresh(playbook)
    return {"tasks_grouped": grouped}


def store_totals(playbook: Playbook) -> dict[str, int]:
    """This has no checkpoint: finding out whether an old row changed would cost as much as summing it."""
    kept = (health.BY_HOUR, health.USAGE, costs.BY_ROLE, economics.CONTEXTS, savings.BY_TOOL)
    return {totals.name: totals.store(playbook) for totals in kept}


def _inputs(playbook: Playbook) -> tuple[object, ...]:
    """Values that change when the runs do. The date is among them, so anything missed waits a day at most.

    Ids are summed because a count would stay the same when two corrections cancel out.
    """
    verified = Q(source__in=VERIFIED)
    runs = playbook.runs.aggregate(
        every=Sum("pk"),
        verified=Sum("pk", filter=verified),
        successes=Sum(F("pk") * F("pk"), filter=verified & Q(success=True)),
    )
    return timezone.now().date(), playbook.release, runs
