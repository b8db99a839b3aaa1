from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Field, Query, Router, Schema

from agents.gate import contexts, fetches
from filmroom.api.base import P, Source, enter
from playbooks.models import Stage
from playbooks.rendering import find_starts, render_fetched
from playbooks.serving import candidates, stages

router = Router(tags=["Agents"])


class ContextIn(Source):
    task: str
    conversation: str | int | None = Field(None, description="Its contexts share one draw.")
    earlier: list[UUID] | None = Field(
        None, max_length=500, description="Contexts that the agent still has. `text` does not repeat them."
    )
    budget_tokens: int | None = Field(None, le=10**9)
    max_entries: int | None = Field(None, le=10**9)


class Candidate(Schema):
    key: str
    probability: float
    loaded: bool
    code: str
    reason: str


class ServedEntry(Schema):
    key: str


class ContextOut(Schema):
    context_id: str = Field(description="Empty if the database could not record it; `fallback` says why.")
    release: int
    stage: Literal["staging", "production"] | None = Field(description="Null if `release` was asked for.")
    canary: bool = Field(description="Whether chance gave it the canary's release in place of production's.")
    text: str
    tokens: int
    entries: list[ServedEntry]
    starts: list[int] = Field(description="With `citations` off, the character at which each entry begins.")
    mode: Literal["full", "nearest", "preload"]
    why: str = Field(description="Why this mode.")
    scorer: str = Field(description="The one that answered.")
    fallback: str | None = Field(description="What went wrong, if the gate had to fall back.")
    threshold: float | None
    candidates: list[Candidate] = Field(
        description=f"Likeliest first; at most {candidates.MOST}. Withheld ones too, so keep it from models."
    )


class DocumentOut(Schema):
    key: str
    summary: str
    content: str
    text: str = Field(description="What to hand the model.")
    miss: bool


@router.post(P + "/context", response=ContextOut)
def get_context(request: HttpRequest, slug: str, body: ContextIn) -> HttpResponse:
    """The prompt text for one task. Send `context_id` back with the run."""
    playbook, _ = enter(request, slug, "report")
    given = contexts.serve(
        playbook,
        body.task,
        budget=body.budget_tokens,
        max_entries=body.max_entries,
        conversation="" if body.conversation is None else str(body.conversation),
        earlier=body.earlier or (),
        stage=body.stage,
        release=body.release,
    )
    canary = given.record.canary
    # Sent as it is: checking a thousand entries against the schema would take longer than choosing them.
    answer = {
        "context_id": "" if given.unrecorded else str(given.record.pk),
        "release": given.record.release,
        "stage": (body.stage or Stage.PRODUCTION) if body.release is None else None,
        "canary": canary is not None and canary.release == given.record.release,
        "text": given.text,
        "tokens": given.record.tokens,
        "entries": [{"key": entry.key} for entry in given.served],
        "starts": [] if playbook.citations else find_starts(given.text, given.shown),
        "mode": given.record.mode,
        "why": given.explanation.why,
        "scorer": given.explanation.scorer or "local",
        "fallback": given.unrecorded or given.explanation.fault,
        "threshold": given.explanation.threshold,
        "candidates": candidates.of_context(given.record),
    }
    return JsonResponse(answer)


@router.get(P + "/documents/{key}", response=DocumentOut)
def fetch_document(
    request: HttpRequest, slug: str, key: str, source: Query[Source], context_id: str = ""
) -> dict[str, Any]:
    """An entry that a context lacked. This counts as a miss; with `context_id`, the gate learns from it."""
    playbook, actor = enter(request, slug, "report")
    target = stages.resolve_for_task(playbook, context_id, source.stage, source.release)
    entry = fetches.live_entry(playbook, key, target)
    return {
        "key": entry.key,
        **entry.current.wording(),
        "text": render_fetched(entry.key if playbook.citations else None, entry.current),
        "miss": fetches.record(entry, playbook, actor, context_id),
    }
