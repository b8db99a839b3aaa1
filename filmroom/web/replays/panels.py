"""What other pages show of replays."""

from collections.abc import Sequence
from typing import Any

from agents import llm
from agents.replays import lifecycle, reports
from agents.replays.models import Replay
from playbooks.models import Delta, Playbook, Status
from playbooks.review.proposals import versions_of

PANEL = "replays/panel.html"
ESTIMATED = 3  # More deltas than this take no more moments.


def of_delta(delta: Delta) -> dict[str, Any] | None:
    replay = None if delta.rule else delta.replays.order_by("-pk").first()
    pending = [delta] if delta.status == Status.PENDING and not delta.rule else []
    return of_replay(delta.playbook, replay, pending) if replay or pending else None


def of_batch(playbook: Playbook, pending: Sequence[Delta]) -> dict[str, Any] | None:
    """For the replay of exactly these deltas, as they read now."""
    if not pending:
        return None
    versions = versions_of(pending)
    return of_replay(playbook, playbook.replays.filter(versions=versions).order_by("-pk").first(), pending)


def of_replay(playbook: Playbook, replay: Replay | None, pending: Sequence[Delta]) -> dict[str, Any]:
    return {
        "report": reports.report_of(replay) if replay else None,
        "pending": " ".join(str(delta.pk) for delta in pending[:ESTIMATED]),
        "waiting": llm.why_waiting(playbook, "judge") if replay and replay.is_active else "",
    }


def of_release(playbook: Playbook, number: int) -> dict[str, Any]:
    """For `replays/regression.html`."""
    check = playbook.replays.filter(release=number).order_by("-pk").first()
    return {
        "release": number,
        "saved": lifecycle.saved_moments(playbook).count(),
        **of_replay(playbook, check, []),
    }
