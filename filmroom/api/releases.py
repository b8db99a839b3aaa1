from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Query, Router, Schema

from filmroom.api.base import P, Window, enter
from filmroom.api.deltas import Confirmation, Published
from playbooks.review import releases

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
