from typing import Any, Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from filmroom.api.base import P, Window, access_of, enter
from playbooks import catalog, jobs
from playbooks.errors import Invalid, NotFound
from playbooks.models import Job, Playbook
from playbooks.rollout import mentions

router = Router(tags=["Playbooks"])


class Settings(Schema):
    name: str | None = None
    description: str | None = None
    guidance: str | None = None
    token_budget: int | None = None
    max_entries: int | None = None
    selection: Literal["auto", "full", "preload"] | None = None
    withhold_rate: float | None = None
    reflect: bool | None = None
    quiet_seconds: int | None = None
    screen: bool | None = None
    screen_with_jev: bool | None = None
    success_means: str | None = None
    reflect_on: Literal["all", "flagged"] | None = None
    reflections_per_day: int | None = None
    min_support: int | None = None
    staged: bool | None = None
    citations: bool | None = None
    replay_first: bool | None = None
    replay_cap: float | None = None
    models: dict[str, str] | None = None
    forbid_self_approval: bool | None = None
    redact_personal: bool | None = None
    daily_cap: float | None = None
    retention_days: int | None = None
    success_score: float | None = None


class PlaybookIn(Settings):
    slug: str


class PlaybookPatch(Settings):
    slug: str | None = None


class PlaybookOut(PlaybookIn):
    release: int
    sections: list[str]
    tokens: int
    entry_count: int


class ChangedPlaybook(PlaybookOut):
    warnings: list[str] = Field(description="On turning `citations` off: the entries that mention a key.")


class Playbooks(Schema):
    items: list[PlaybookOut]
    count: int


class JobOut(Schema):
    id: int
    kind: str
    status: Literal["queued", "running", "done", "failed"]
    error: str
    result: dict[str, Any]


@router.get("/playbooks", response=Playbooks)
def list_playbooks(request: HttpRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(access_of(request).playbooks(), lambda playbook: playbook)


@router.post("/playbooks", response=PlaybookOut)
def create_playbook(request: HttpRequest, body: PlaybookIn) -> Playbook:
    return catalog.create_playbook(actor=access_of(request).site_admin(), **body.dict(exclude_none=True))


@router.get(P, response=PlaybookOut)
def get_playbook(request: HttpRequest, slug: str) -> Playbook:
    return enter(request, slug, "read")[0]


@router.patch(P, response=ChangedPlaybook)
def change_playbook(request: HttpRequest, slug: str, body: PlaybookPatch) -> dict[str, Any]:
    playbook, actor = enter(request, slug, "manage")
    settings = body.dict(exclude_unset=True)
    if settings.pop("slug", slug) != slug:
        raise Invalid("slug cannot change: agents find the playbook by it.")
    catalog.configure(playbook, actor, **settings)
    warnings = mentions.warn_of_served(playbook) if "citations" in settings else []
    return {**PlaybookOut.from_orm(playbook).dict(), "warnings": warnings}


@router.post(P + "/upkeep", response=JobOut)
def run_upkeep(request: HttpRequest, slug: str) -> Job:
    """Run now what otherwise runs on a schedule. Poll the job to see it end."""
    return jobs.enqueue("upkeep", enter(request, slug, "review")[0])


@router.get("/jobs/{int:job_id}", response=JobOut)
def get_job(request: HttpRequest, job_id: int) -> Job:
    job = Job.objects.filter(pk=job_id, playbook__in=access_of(request).playbooks()).first()
    if job is None:
        raise NotFound(f"There is no job {job_id}.")
    return job
