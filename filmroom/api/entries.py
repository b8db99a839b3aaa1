from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router, Schema

from filmroom.api.base import P, Window, enter
from playbooks import search
from playbooks.errors import NotFound
from playbooks.limits import clean
from playbooks.models import COUNTERS, Entry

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
def get_entry(request: HttpRequest, slug: str, key: str) -> dict[str, Any]:
    playbook, _ = enter(request, slug, "read")
    entry = playbook.entries.live().worded().filter(key=clean(key)).first()
    if entry is None:
        raise NotFound(f"{slug} has no live entry {key!r}.")
    return _present(entry)


def _present(entry: Entry) -> dict[str, Any]:
    return {
        "key": entry.key,
        **entry.current.wording(),
        "tokens": entry.current.tokens,
        **{name: getattr(entry, name) for name in COUNTERS},
        "effect": {**entry.effect, "verdict": entry.effect_verdict},
    }
