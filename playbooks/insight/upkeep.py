"""The steps of upkeep that bring the evidence up to date."""

from typing import Any

from playbooks import effects
from playbooks.insight import grouping, summary
from playbooks.models import Playbook


def refresh(playbook: Playbook) -> dict[str, Any]:
    verdicts = effects.measure(playbook)
    grouped = grouping.group_tasks(playbook)
    summary.refresh(playbook)
    return {"effects": verdicts, "tasks_grouped": grouped}
