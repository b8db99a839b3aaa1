"""The short path through the sample, shown above each of its pages."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.utils.html import format_html

from filmroom.sample.script import MODEL, TOUR_FIX
from filmroom.web.pages import url
from playbooks.models import Delta, Playbook, Status


@dataclass(frozen=True)
class Stop:
    label: str
    href: str
    hint: str
    is_done: bool = False


def describe(request: HttpRequest, playbook: Playbook) -> dict[str, Any]:
    stops = _list_stops(playbook)
    # The inbox changes its query as the reviewer moves on, so a stop goes by its path alone.
    here = next((stop for stop in stops if stop.href.partition("?")[0] == request.path), None)
    return {
        "stops": stops,
        "here": here,
        "is_hidden": request.COOKIES.get("tour") == "hidden",
        "has_own_runs": playbook.runs.exclude(model=MODEL).filter(erased_at=None).exists(),
    }


def _list_stops(playbook: Playbook) -> list[Stop]:
    fix = playbook.deltas.light().filter(detail__sample=TOUR_FIX).select_related("decision__release").first()
    if fix is None:  # The sample of version 0.1.0.
        return []
    is_live = _is_in_production(playbook, fix)
    card = url("inbox", playbook, delta=fix.pk)
    stops = [
        Stop(
            "Why it fails",
            url("problems", playbook),
            "Failed conversations are grouped by cause. Not every cause is the agent's.",
        ),
        Stop(
            "Review a fix",
            card,
            # The inbox changes its card without drawing the tour again, so this must suit every card.
            format_html(
                "Each card proposes one change. The tour’s is "
                '<a href="{}">the fix for pre-orders</a>. Once approved, it waits in staging.',
                card,
            ),
            is_done=not fix.is_undecided,
        ),
    ]
    if replay := fix.replays.order_by("pk").first():
        hint = "Past conversations, tried again with and without the fix: does it mend them, or break any?"
        stops.append(Stop("Its replay", url("replay", playbook, replay.pk), hint))
    stops.append(
        Stop(
            "Promote",
            url("rollout", playbook),
            "The fix is in production." if is_live else "Customers get a fix once an admin promotes it.",
            is_done=is_live,
        )
    )
    if measured := playbook.problems.exclude(confirmed_by=None).first():
        hint = "No customer has met the new fix yet. This earlier one was measured on half of the runs."
        stops.append(Stop("What it changed", url("problem", playbook, measured.pk), hint))
    return stops


def _is_in_production(playbook: Playbook, delta: Delta) -> bool:
    release = delta.decision.release if delta.decision and delta.status == Status.APPROVED else None
    return release is not None and release.number <= playbook.production
