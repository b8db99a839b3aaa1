from typing import Any

from django.http import HttpRequest
from ninja import Router, Schema

from agents import gate
from filmroom.api.base import P, enter
from playbooks import context

router = Router(tags=["Agents"])


class ContextIn(Schema):
    task: str
    budget_tokens: int | None = None
    max_entries: int | None = None


class ServedEntry(Schema):
    key: str


class ContextOut(Schema):
    context_id: str
    release: int
    text: str
    tokens: int
    mode: str
    entries: list[ServedEntry]


@router.post(P + "/context", response=ContextOut)
def get_context(request: HttpRequest, slug: str, body: ContextIn) -> dict[str, Any]:
    """The prompt text for one task. Send `context_id` back with the run."""
    playbook, _ = enter(request, slug, "report")
    given = context.serve(
        playbook, body.task, gate.select, budget=body.budget_tokens, max_entries=body.max_entries
    )
    return {
        "context_id": str(given.record.pk),
        "release": given.record.release,
        "text": given.text,
        "tokens": given.record.tokens,
        "mode": given.record.mode,
        "entries": [{"key": entry.key} for entry in given.served],
    }
