from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router, Schema

from filmroom.api.base import P, Window, enter
from playbooks.errors import Invalid
from playbooks.models import Delta, Origin, Playbook
from playbooks.review import decisions, merges, proposals
from playbooks.review.drafts import Draft
from playbooks.review.undo import undo as undo_decisions
from playbooks.runs import record
from playbooks.serving import handles

router = Router(tags=["Review"])

DeltaStatus = Literal["pending", "approved", "rejected", "stale", "merged", "deleted"]


class Fields(Schema):
    section: str | None = None
    kind: Literal["rule", "code", "troubleshooting", "document"] | None = None
    summary: str | None = None
    content: str | None = None
    pinned: bool | None = None
    tool: str | None = None
    paths: list[str] | None = None
    action: Literal["protect", "drop", "score"] | None = None
    rationale: str | None = None

    def draft(self, op: str = "", targets: list[str] | None = None) -> Draft:
        return Draft(op, targets or [], **self.dict(include=set(Fields.model_fields), exclude_none=True))


class DeltaIn(Fields):
    op: Literal["add", "revise", "merge", "remove", "field_rule"]
    targets: list[str] | None = None
    runs: list[str] | None = None


class DeltaPatch(Fields):
    op: str | None = None
    targets: list[str] | None = None
    version: int | None = None


class DeltaOut(Fields):
    id: int
    op: str
    targets: list[str]
    status: DeltaStatus
    support: int
    version: int
    key: str | None
    origin: str
    author: str
    reason: str
    marks: list[dict[str, str]]
    contradicts: str | None
    group: int | None
    batch: int | None
    merged_into: int | None
    created_at: datetime


class Deltas(Schema):
    items: list[DeltaOut]
    count: int


class Chosen(Schema):
    ids: list[int]
    versions: list[int] | dict[int, int] | None = None

    def seen(self) -> decisions.Versions:
        if not isinstance(self.versions, list):
            return self.versions
        if len(self.versions) != len(self.ids):
            raise Invalid("versions must have one version for each of ids, or map ids to versions.")
        return dict(zip(self.ids, self.versions, strict=True))


class Confirmation(Schema):
    confirm: bool = False


class Approval(Chosen, Confirmation):
    pass


class Rejection(Chosen):
    reason: str | None = None


class Merger(Chosen, Fields):
    content: str
    into: str | None = None


class Published(Schema):
    release: int


@router.post(P + "/deltas", response=DeltaOut)
def propose(request: HttpRequest, slug: str, body: DeltaIn) -> dict[str, Any]:
    """Propose a change, with the ids of any `runs` behind it. An exact repeat returns the earlier delta.

    What a revision leaves out stays as it is, and a merge's first target survives.
    """
    playbook, actor = enter(request, slug, "report")
    behind = {record.get_run(playbook, run_id): () for run_id in body.runs or []}
    named = {handles.key_for(playbook, name): name for name in body.targets or []}
    try:
        return _present(
            proposals.propose(playbook, body.draft(body.op, list(named)), actor, Origin.API, behind)
        )
    except Invalid as error:  # A model may read this, so it names each entry as the request did.
        told = str(error)
        for key, name in named.items():
            told = told.replace(key, name)
        raise Invalid(told) from None


@router.get(P + "/deltas", response=Deltas)
def list_deltas(
    request: HttpRequest, slug: str, window: Query[Window], status: DeltaStatus | None = None
) -> Any:
    """Best supported first, then oldest first."""
    playbook, _ = enter(request, slug, "read")
    found = playbook.deltas.light().select_related("entry", "contradicts")
    if status:
        found = found.filter(status=status)
    return window.of(found.order_by("-rank", "pk"), _present)


@router.post(P + "/deltas/approve", response=Published)
def approve(request: HttpRequest, slug: str, body: Approval) -> dict[str, int]:
    """Publish deltas as one release, all or nothing.

    Send `versions` to approve only the wordings that you read. The answer is a 409 if a delta is stale,
    edited or decided, or if the release needs `confirm`.
    """
    playbook, actor = enter(request, slug, "review")
    return {"release": decisions.approve(playbook, body.ids, actor, body.seen(), confirm=body.confirm).number}


@router.post(P + "/deltas/reject", response=Deltas)
def reject(request: HttpRequest, slug: str, body: Rejection) -> dict[str, Any]:
    playbook, actor = enter(request, slug, "review")
    decisions.reject(playbook, body.ids, actor, body.reason or "", body.seen())
    rejected = proposals.get_deltas(playbook, body.ids)
    return {"items": [_present(delta) for delta in rejected], "count": len(rejected)}


@router.post(P + "/deltas/merge", response=DeltaOut)
def merge(request: HttpRequest, slug: str, body: Merger) -> dict[str, Any]:
    playbook, actor = enter(request, slug, "review")
    return _present(merges.merge(playbook, body.ids, body.draft(), actor, body.into, body.seen()))


@router.get(P + "/deltas/{int:delta_id}", response=DeltaOut)
def get_delta(request: HttpRequest, slug: str, delta_id: int) -> dict[str, Any]:
    playbook, _ = enter(request, slug, "read")
    return _reread(playbook, delta_id)


@router.patch(P + "/deltas/{int:delta_id}", response=DeltaOut)
def edit(request: HttpRequest, slug: str, delta_id: int, body: DeltaPatch) -> dict[str, Any]:
    playbook, actor = enter(request, slug, "review")
    delta = proposals.get_delta(playbook, delta_id)
    if body.op not in (None, delta.op) or body.targets not in (None, delta.targets):
        raise Invalid("A delta's op and targets cannot change. Delete it and propose another.")
    return _present(proposals.edit(playbook, delta_id, body.draft(), actor, body.version))


@router.delete(P + "/deltas/{int:delta_id}", response=DeltaOut)
def delete(request: HttpRequest, slug: str, delta_id: int) -> dict[str, Any]:
    """Clear a delta away. Unlike a rejection, this teaches the Curator nothing."""
    playbook, actor = enter(request, slug, "review")
    decisions.delete(playbook, [delta_id], actor)
    return _reread(playbook, delta_id)


@router.post(P + "/deltas/{int:delta_id}/undo", response=DeltaOut)
def undo(request: HttpRequest, slug: str, delta_id: int, body: Confirmation | None = None) -> dict[str, Any]:
    playbook, actor = enter(request, slug, "review")
    undo_decisions(playbook, [delta_id], actor, confirm=bool(body and body.confirm))
    return _reread(playbook, delta_id)


def _reread(playbook: Playbook, delta_id: int) -> dict[str, Any]:
    return _present(proposals.get_delta(playbook, delta_id))


def _present(delta: Delta) -> dict[str, Any]:
    plain = ("id", "op", "targets", "status", "support", "version", "origin", "author", "rationale", "reason")
    return {
        **{name: getattr(delta, name) for name in (*plain, "marks", "group", "created_at")},
        **delta.wording(),
        **(delta.rule or {}),
        "key": _entry_key(delta),
        "contradicts": delta.contradicts and delta.contradicts.key,
        "batch": delta.batch_id,
        "merged_into": delta.merged_into_id,
    }


def _entry_key(delta: Delta) -> str | None:
    """The entry that it created, or that it changes, or else the key that its import asks for."""
    if delta.entry:
        return delta.entry.key
    if delta.targets:
        return delta.targets[0]
    return delta.key or None
