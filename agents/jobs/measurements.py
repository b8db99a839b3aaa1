"""The steps of upkeep that bring the evidence up to date."""

from django.db.models import F, Q, Sum
from django.utils import timezone

from agents import checkpoints
from agents.gate import economics
from agents.gate.fields import savings
from agents.llm import costs
from playbooks.insight import effects, health, placements, summary
from playbooks.models import VERIFIED, Playbook


def measure_effects(playbook: Playbook) -> dict[str, int] | None:
    with checkpoints.changed(playbook, "effects", playbook.withhold_rate, *_inputs(playbook)) as is_due:
        return effects.measure(playbook) if is_due else None


def summarise(playbook: Playbook) -> dict[str, int]:
    grouped = placements.group_tasks(playbook)
    verdicts = playbook.entries.aggregate(good=Sum(F("pk") * F("helpful")), bad=Sum(F("pk") * F("harmful")))
    # An upkeep that was under way at an erasure may have stored that run's tags again.
    erased = playbook.runs.filter(erased_at__isnull=False).count()
    with checkpoints.changed(playbook, "summary", verdicts, erased, *_inputs(playbook)) as is_due:
        if is_due or grouped or not summary.confirm(playbook):
            summary.refresh(playbook)
    return {"tasks_grouped": grouped}


def store_totals(playbook: Playbook) -> dict[str, int]:
    """Every time: finding out whether an old row changed would cost as much as summing it."""
    kept = (health.BY_HOUR, costs.BY_ROLE, economics.CONTEXTS, savings.BY_TOOL)
    return {totals.name: totals.store(playbook) for totals in kept}


def _inputs(playbook: Playbook) -> tuple[object, ...]:
    """Sums of ids move when two corrections cancel out, as counts would not. The date catches the rest."""
    verified = Q(source__in=VERIFIED)
    runs = playbook.runs.aggregate(
        every=Sum("pk"),
        verified=Sum("pk", filter=verified),
        successes=Sum(F("pk") * F("pk"), filter=verified & Q(success=True)),
    )
    return timezone.now().date(), playbook.release, runs
