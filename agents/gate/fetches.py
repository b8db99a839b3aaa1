"""Handing an agent an entry by key, and counting that against the gate."""

from agents.gate.models import Fetch
from playbooks.actors import Actor
from playbooks.errors import NotFound
from playbooks.models import Entry, Kind, Playbook, Revision
from playbooks.runs.rows import get_context
from playbooks.serving import handles, stages
from playbooks.serving.stages import NEWEST, Target


def live_entry(playbook: Playbook, key: str, target: Target = NEWEST) -> Entry:
    """An entry as the release words it, by its key or by the handle that a text with no keys gave it."""
    named = playbook.entries.filter(key=handles.key_for(playbook, key))
    for entry in stages.entries_in(playbook, target, [entry.pk for entry in named]).values():
        return entry
    where = "" if target.release is None else f" in release {target.release}"
    raise NotFound(f"{playbook.slug} has no live entry {key!r}{where}.")


def read(playbook: Playbook, key: str, actor: Actor, context_id: str = "", target: Target = NEWEST) -> Entry:
    """Look an entry up. That is a fetch if it is for a context, or if an agent asks for a document."""
    entry = live_entry(playbook, key, target)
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
