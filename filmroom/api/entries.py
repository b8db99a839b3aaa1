from functools import partial
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from agents.gate import fetches
from filmroom.api.base import P, Source, Window, enter
from playbooks.actors import Actor
from playbooks.models import COUNTERS, Entry, Playbook, Stage
from playbooks.serving import handles, search, stages

router = Router(tags=["Entries"])


class Effect(Schema):
    """What serving the entry adds to the share of verified successes, measured by withholding it.

    It is a share from -1 to 1, and `low` and `high` are its 90% interval.
    """

    verdict: Literal["helps", "hurts", "unclear", "unmeasured"]
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    served_runs: int = 0
    withheld_runs: int = 0
    runs_needed: int | None = Field(
        None,
        description="If `unclear`: roughly how many more verified runs give an even chance of a verdict.",
    )


class EntryOut(Schema):
    key: str
    handle: str = Field(description="What to call it before a model: its key, unless `citations` is off.")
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


class EntryDetail(EntryOut):
    citations: bool = Field(description="The playbook's setting. If false, do not show the model the key.")


class EntryFilter(Window, Source):
    q: str = ""
    context_id: str = ""


@router.get(P + "/entries", response=Entries)
def list_entries(request: HttpRequest, slug: str, query: Query[EntryFilter]) -> dict[str, Any]:
    """Live entries, oldest first. With `q`: those that have its words, then those near it in meaning.

    With no stage, release or context, an `agent` token sees production and every other role sees staging.
    """
    playbook, actor = enter(request, slug, "read")
    target = stages.resolve_for_task(playbook, query.context_id, _stage(query, actor), query.release)
    if query.q.strip():
        ids = search.search_entries(playbook, query.q, target)
    elif target.release is None:
        return query.of(playbook.entries.live().worded().order_by("pk"), partial(_present, playbook))
    else:
        ids = sorted(stages.snapshot_of(playbook, target).places)
    page = query.of(ids, int)
    found = stages.entries_in(playbook, target, page["items"])
    return {**page, "items": [_present(playbook, found[pk]) for pk in page["items"] if pk in found]}


@router.get(P + "/entries/{key}", response=EntryDetail)
def get_entry(
    request: HttpRequest, slug: str, key: str, source: Query[Source], context_id: str = ""
) -> dict[str, Any]:
    """A miss is recorded if the context lacked the entry or, with no context, an agent reads a document."""
    playbook, actor = enter(request, slug, "read")
    target = stages.resolve_for_task(playbook, context_id, _stage(source, actor), source.release)
    entry = fetches.read(playbook, key, actor, context_id, target)
    return {**_present(playbook, entry), "citations": playbook.citations}


def _stage(source: Source, actor: Actor) -> str | None:
    """Unless they say, agents read production and people read the newest release, which deltas change."""
    if source.stage or source.release is not None or actor.role == "agent":
        return source.stage
    return Stage.STAGING


def _present(playbook: Playbook, entry: Entry) -> dict[str, Any]:
    return {
        "key": entry.key,
        "handle": handles.name_of(playbook, entry),
        **entry.current.wording(),
        "tokens": entry.current.tokens,
        **{name: getattr(entry, name) for name in COUNTERS},
        "effect": {**entry.effect, "verdict": entry.effect_verdict},
    }
