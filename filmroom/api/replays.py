from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from agents.replays import lifecycle, reports
from agents.replays.models import Comparison, Moment, Replay
from filmroom.api.base import P, Window, enter
from playbooks.errors import Invalid

router = Router(tags=["Replays"])


class NewReplay(Schema):
    """Give `ids` or `release`."""

    ids: list[int] | None = Field(None, description="Pending deltas, tried together.")
    release: int | None = Field(None, ge=1, le=10**9, description="A release, tried on the saved moments.")
    cap: float | None = Field(None, description="Dollars, if less than the playbook's `replay_cap`.")
    samples: int = Field(lifecycle.SAMPLES, description="How often each side is asked at each moment.")


class ReplayOut(Schema):
    id: int
    status: Literal["queued", "running", "done", "capped", "cancelled", "failed"]
    error: str
    ids: list[int]
    release: int | None
    against: int = Field(description="The release on the side without the change.")
    fixed: int
    not_fixed: int
    not_reproduced: int
    broken: int
    unchanged: int
    failed: int = Field(description="Moments that could not be replayed.")
    outdated: bool = Field(description="A delta has been reworded since.")
    sample: bool = Field(description="Its steps came with the sample, and no model was asked.")
    estimate: float | None
    cap: float
    cost: float | None
    created_at: datetime


class Replays(Schema):
    items: list[ReplayOut]
    count: int


class MomentOut(Schema):
    id: int
    run: str
    message: int
    mistake: str
    problem: int | None
    saved: bool


class Moments(Schema):
    items: list[MomentOut]
    count: int


class StepOut(Schema):
    with_change: bool
    message: dict[str, Any]
    verdict: str
    reason: str


class ComparisonOut(MomentOut):
    result: str
    error: str
    read_by_curator: bool
    agent: str = Field(description="`own`, `endpoint` or `substitute`.")
    model: str
    judge: str
    inferred_tools: list[str]
    steps: list[StepOut]


class ReplayDetail(ReplayOut):
    moments: list[ComparisonOut]


class Saving(Schema):
    ids: list[int]
    saved: bool = True


def _present(replay: Replay) -> dict[str, Any]:
    report = reports.report_of(replay)
    return {
        **{name: getattr(replay, name) for name in ("id", "status", "error", "release", "estimate", "cap")},
        **report.counts,
        "ids": sorted(map(int, replay.versions)),
        "against": replay.base,
        "outdated": report.is_outdated,
        "sample": replay.is_sample,
        "cost": report.cost,
        "created_at": replay.created_at,
    }


def _present_moment(moment: Moment) -> dict[str, Any]:
    return {
        "id": moment.pk,
        "run": moment.transcript.run.public_id,
        "message": moment.index,
        "mistake": moment.mistake,
        "problem": moment.problem_id,
        "saved": moment.is_saved,
    }


def _present_comparison(comparison: Comparison) -> dict[str, Any]:
    named = ("result", "error", "agent", "model", "judge", "inferred_tools")
    return {
        **_present_moment(comparison.moment),
        **{name: getattr(comparison, name) for name in named},
        "read_by_curator": comparison.was_read,
        "steps": [{**vars(step), "with_change": step.has_change} for step in comparison.steps.all()],
    }


@router.post(P + "/replays", response=ReplayOut)
def start_replay(request: HttpRequest, slug: str, body: NewReplay) -> dict[str, Any]:
    """Ask for the agent's next step at recorded moments, with and without a change. No tool is run."""
    playbook, actor = enter(request, slug, "review")
    terms: dict[str, Any] = {"cap": body.cap, "samples": body.samples}
    if body.release is None:
        return _present(lifecycle.replay_deltas(playbook, body.ids or [], actor, **terms))
    if body.ids:
        raise Invalid("Give ids or a release, not both.")
    return _present(lifecycle.check_release(playbook, body.release, actor, **terms))


@router.get(P + "/replays", response=Replays)
def list_replays(request: HttpRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    """Newest first."""
    playbook, _ = enter(request, slug, "read")
    return window.of(playbook.replays.order_by("-pk"), _present)


@router.get(P + "/replays/{int:replay_id}", response=ReplayDetail)
def get_replay(request: HttpRequest, slug: str, replay_id: int) -> dict[str, Any]:
    playbook, _ = enter(request, slug, "read")
    replay = lifecycle.get_replay(playbook, replay_id)
    return {**_present(replay), "moments": list(map(_present_comparison, reports.comparisons_of(replay)))}


@router.post(P + "/replays/{int:replay_id}/cancel", response=ReplayOut)
def cancel_replay(request: HttpRequest, slug: str, replay_id: int) -> dict[str, Any]:
    playbook, actor = enter(request, slug, "review")
    replay = lifecycle.get_replay(playbook, replay_id)
    lifecycle.cancel(replay, actor)
    return _present(replay)


@router.get(P + "/moments", response=Moments)
def list_saved_moments(request: HttpRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    """The regression set."""
    playbook, _ = enter(request, slug, "read")
    return window.of(reports.list_saved(playbook), _present_moment)


@router.post(P + "/moments", response=Moments)
def save_moments(request: HttpRequest, slug: str, body: Saving) -> dict[str, Any]:
    """Add a replay's moments to the regression set, or take them out."""
    playbook, actor = enter(request, slug, "review")
    lifecycle.set_saved(playbook, body.ids, body.saved, actor)
    return Window(limit=100, offset=0).of(reports.list_saved(playbook), _present_moment)
