"""Why each change on a page of releases was made."""

from collections.abc import Sequence
from typing import Any

from agents.replays.reports import latest_of
from playbooks.models import Playbook
from playbooks.rollout import reports


def add_reasons(
    playbook: Playbook, changes: Sequence[Any], old: int, new: int, *, only_fixes: bool = False
) -> None:
    """Gives each change the `reasons` that releases/reasons.html shows: its steps between two releases."""
    reasons = reports.find_reasons(playbook, old, new, [change.entry_id for change in changes])
    replayed = latest_of([each.change.delta_id or 0 for listed in reasons.values() for each in listed])
    for change in changes:
        change.reasons = [
            {**vars(each), "replay": replayed.get(each.change.delta_id or 0)}
            for each in reasons.get(change.entry_id, [])
            if each.problems or not only_fixes
        ]
