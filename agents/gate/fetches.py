"""Handing an agent an entry by key, and counting that against the gate."""

from agents.gate.models import Fetch
from playbooks.actors import Actor
from playbooks.errors import NotFound
from playbooks.limits import clean
from playbooks.models import Entry, Kind, Playbook, Revision
from playbooks.runs.rows import get_context


def live_entry(playbook: Playbook, key: str) -> Entry:
    entry = playbook.entries.live().worded().filter(key=clean(key)).first()
    if entry is None:
        raise NotFound(f"{playbook.slug} has no live entry {key!r}.")
    return entry


def read(playbook: Playbook, key: str, actor: Actor, context_id: str = "") -> Entry:
    """Look an entry up. That is a fetch if it is for a context, or if an agent asks for a document."""
    entry = live_entry(playbook, key)
    if context_id or (actor.role == "agent" and entry.current.kind == Kind.DOCUMENT):
        record(entry, playbook, actor, context_id)
    return entry


def record(entry: Entry, playbook: Playbook, actor: Actor, context_id: str = "") -> bool:
    """Count a miss, unless the gate had chosen the entry. Returns whether it was one."""
    context = get_context(playbook, context_id) if context_id else None
    if not actor.can("report") or entry.current.pinned:
        return False
    if context and Revision.objects.filter(entry=entry, pk__in=[*context.served, *context.withheld]).exists():
        return False
    miss = Fetch(playbook=playbook, entry=entry, context=context, tokens=entry.current.tokens)
    Fetch.objects.bulk_create([miss], ignore_conflicts=True)
    return True
