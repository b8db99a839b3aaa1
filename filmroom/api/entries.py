from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router, Schema

from agents.gate import fetches
from filmroom.api.base import P, Window, enter
from playbooks.models import COUNTERS, Entry
from playbooks.serving import search

router = Router(tags=["Entries"])


class Effect(Schema):
    """What serving the entry adds to the share of verified successes, measured by withholding it."""

    verdict: Literal["helps", "hurts", "unclear", "unmeasured"]
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    served_runs: int = 0
    withheld_runs: int = 0
    runs_needed: int | None = None


class EntryOut(Schema):
    key: str
    section: str
    kind: str
    summary: str
    content: str
    pinned: bool
    tokens: int
    served: int
    cited: int
    helpful: int
    harmful: int
    effect: Effect


class Entries(Schema):
    items: list[EntryOut]
    count: int


@router.get(P + "/entries", response=Entries)
def list_entries(request: HttpRequest, slug: str, window: Query[Window], q: str = "") -> dict[str, Any]:
    """Live entries, oldest first. With `q`: those that have its words, then those near it in meaning."""
    playbook, _ = enter(request, slug, "read")
    live = playbook.entries.live().worded()
    if not q.strip():
        return window.of(live.order_by("pk"), _present)
    page = window.of(search.search_entries(playbook, q), int)
    found = live.in_bulk(page["items"])
    return {**page, "items": [_present(found[pk]) for pk in page["items"] if pk in found]}


@router.get(P + "/entries/{key}", response=EntryOut)
def get_entry(request: HttpRequest, slug: str, key: str, context_id: str = "") -> dict[str, Any]:
    """A miss is recorded if the context lacked the entry or, with no context, an agent reads a document."""
    playbook, actor = enter(request, slug, "read")
    return _present(fetches.read(playbook, key, actor, context_id))


def _present(entry: Entry) -> dict[str, Any]:
    return {
        "key": entry.key,
        **entry.current.wording(),
        "tokens": entry.current.tokens,
        **{name: getattr(entry, name) for name in COUNTERS},
        "effect": {**entry.effect, "verdict": entry.effect_verdict},
    }
