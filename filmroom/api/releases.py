from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from pydantic import ConfigDict

from filmroom.api.base import P, Window, enter
from filmroom.api.deltas import Confirmation, Published
from playbooks.models import Playbook
from playbooks.review import releases
from playbooks.rollout import canaries, promotions
from playbooks.rollout.comparison import Comparison

router = Router(tags=["Review"])


class ReleaseOut(Schema):
    number: int
    author: str
    summary: str
    tokens: int
    entry_count: int
    created_at: datetime


class Releases(Schema):
    items: list[ReleaseOut]
    count: int


class Rollback(Confirmation):
    release: int


class Promote(Schema):
    model_config = ConfigDict(extra="forbid")  # A misspelt `share` would give the release to everyone.

    release: int = Field(ge=0, le=10**9)
    share: float | None = Field(None, description="Between 0 and 1, it starts a canary. 0 ends one.")
    saw: str = Field("", description="The `state` that you read. If it is another by now, this is a 409.")


class RolloutOut(Schema):
    production: int
    staging: int
    state: str = Field(description="Production and its canary in words, to send back as `saw`.")
    candidate: int | None = None
    share: float = Field(0, description="Of production's conversations, those that get the candidate now.")
    status: Literal["none", "running", "halted"] = "none"
    estimate: float | None = Field(None, description="What the candidate adds to verified success.")
    low: float | None = None
    high: float | None = None
    reason: str = Field("", description="Why it halted.")
    comparisons: list[Comparison] = []


@router.get(P + "/releases", response=Releases)
def list_releases(request: HttpRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    """Newest first."""
    playbook, _ = enter(request, slug, "read")
    return window.of(playbook.releases.order_by("-number"), lambda release: release)


@router.post(P + "/rollback", response=Published)
def roll_back(request: HttpRequest, slug: str, body: Rollback) -> dict[str, int]:
    """Restore an earlier release as a new one."""
    playbook, actor = enter(request, slug, "review")
    return {"release": releases.rollback(playbook, body.release, actor, confirm=body.confirm).number}


@router.post(P + "/promote", response=RolloutOut)
def promote(request: HttpRequest, slug: str, body: Promote) -> dict[str, Any]:
    """Serve a release, earlier or later, to production, or with `share` to a random part of it."""
    playbook, actor = enter(request, slug, "promote")
    promotions.promote(playbook, body.release, actor, body.share, saw=body.saw)
    return _rollout(playbook)


@router.get(P + "/rollout", response=RolloutOut)
def get_rollout(request: HttpRequest, slug: str) -> dict[str, Any]:
    """What production serves. A canary is brought up to date first, which may halt it."""
    return _rollout(enter(request, slug, "read")[0])


def _rollout(playbook: Playbook) -> dict[str, Any]:
    canary = canaries.check(playbook)
    answer: dict[str, Any] = {"production": playbook.production, "staging": playbook.release}
    answer["state"] = promotions.describe_state(playbook)
    if canary is None:
        return answer
    results = canaries.results_of(canary)
    if results:
        answer |= {name: getattr(results[0], name) for name in ("estimate", "low", "high")}
    return answer | {
        "candidate": canary.release,
        "share": canary.share if canary.is_running else 0,
        "status": canary.status,
        "reason": canary.reason,
        "comparisons": results,
    }
