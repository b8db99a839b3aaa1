"""Turning a playbook file into a batch of deltas: only what differs from the live playbook."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from django.db import transaction
from django.db.models import Q

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Invalid
from playbooks.formats import Item, Outline
from playbooks.limits import clean
from playbooks.models import COUNTERS, Batch, Delta, Entry, Op, Origin, Playbook, Release, Revision, Status
from playbooks.rendering import NO_SECTION
from playbooks.review import decisions, drafts
from playbooks.review.drafts import Draft
from playbooks.text import digest, excerpt, plural
from playbooks.transfer import restore

REWORDED = 0.6  # The share of words that a keyless item must have in common with an entry to revise it.
MAX_COUNTER = 10**12


@dataclass
class ImportPlan:
    """What an import would propose. Nothing in it is saved."""

    deltas: list[Delta] = field(default_factory=list)
    unchanged: int = 0
    waiting: list[Delta] = field(default_factory=list)  # Pending from an earlier import, and still wanted.
    superseded: list[Delta] = field(default_factory=list)  # Pending under a key that now has other text.

    @property
    def delta_ids(self) -> list[int]:
        """Once the import is saved, all that it leaves to approve."""
        return [delta.pk for delta in (*self.waiting, *self.deltas)]

    def __str__(self) -> str:
        ops = Counter(delta.op for delta in self.deltas)
        parts = [
            f"{plural(count, 'field rule')} to add" if op == Op.FIELD_RULE else f"{count:,} to {op}"
            for op, count in ops.items()
        ]
        if self.waiting:
            parts.append(f"{len(self.waiting):,} pending already")
        if self.unchanged:
            parts.append(f"{self.unchanged:,} unchanged")
        return ", ".join(parts) or "no entries"


@dataclass(frozen=True)
class Imported:
    plan: ImportPlan
    batch: Batch | None
    release: Release | None
    restored: bool = False  # An archive, with its history.
    note: str = ""

    def __str__(self) -> str:
        if self.restored:
            return f"restored whole, with {plural(self.release.number if self.release else 0, 'release')}"
        return str(self.plan)


def name_source(name: str, data: bytes) -> str:
    """Unnamed files must not pass for later versions of each other, which would propose removals."""
    return name or f"file {hashlib.sha256(data).hexdigest()[:8]}"


def plan_import(playbook: Playbook, outline: Outline, source: str) -> ImportPlan:
    entries = {entry.key: entry for entry in _concerned(playbook, outline, source)}
    matches, keys, dropped = _match(outline.items, entries, source)
    plan = ImportPlan()
    for index, item in enumerate(outline.items):
        try:
            delta = _delta(playbook, item, matches.get(index), entries, exact=bool(outline.archive))
        except Invalid as error:
            raise Invalid(f"Entry {item.key or index + 1} ({excerpt(item.content, 30)}): {error}") from None
        if delta is None:
            plan.unchanged += 1
        else:
            delta.key = keys.get(index, "")
            plan.deltas.append(delta)
    rules = [entry.current.rule for entry in entries.values() if entry.is_field_rule and entry.revision_id]
    for rule in outline.field_rules:
        if rule in rules:
            plan.unchanged += 1
        else:
            draft = Draft(Op.FIELD_RULE, tool=rule["tool"], paths=rule["paths"], action=rule["action"])
            plan.deltas.append(drafts.build(playbook, draft, entries))
    for entry in dropped:
        draft = Draft(Op.REMOVE, [entry.key], rationale=f"{source} no longer has it.")
        plan.deltas.append(drafts.build(playbook, draft, entries))
    _skip_pending(playbook, plan)
    return plan


@transaction.atomic
def import_outline(
    playbook: Playbook,
    outline: Outline,
    source: str,
    actor: Actor,
    *,
    approve: bool = False,
    confirm: bool = False,
    whole: bool = False,
) -> Imported:
    """Propose what differs from the live playbook, and with `approve` publish it.

    With `approve`, an archive is restored with its history where that is allowed. With `whole`, it is
    restored or refused.
    """
    actor.require("review")
    source = clean(source)[:300]
    playbook.lock()
    note = ""
    if outline.archive:
        refusal = restore.obstacle(playbook, actor)
        if whole or (approve and not refusal):
            restore.restore(playbook, outline.archive, source, actor)
            return Imported(ImportPlan(), None, playbook.releases.order_by("number").last(), restored=True)
        if refusal:
            note = f"{refusal} Only the differences from its live entries were taken."
        else:
            note = (
                "Only the archive's live entries were proposed. Restoring its history and settings makes its "
                "newest release live, so for that, import it with approval before anything else is published."
            )
    sections = (" ".join(name.split()) for name in outline.sections)
    playbook.sections = list(dict.fromkeys([*playbook.sections, *filter(None, sections)]))
    plan = plan_import(playbook, outline, source)
    restore.reserve_keys(playbook, [delta.key for delta in plan.deltas])
    playbook.save(update_fields=["sections", "next_key"])
    batch = None
    if plan.deltas:
        batch = Batch.objects.create(playbook=playbook, name=source, author=actor.name)
        for delta in plan.deltas:
            delta.origin, delta.author, delta.batch = Origin.IMPORT, actor.name, batch
        Delta.objects.bulk_create(plan.deltas, batch_size=1000)
        replaced = playbook.deltas.filter(pk__in=[delta.pk for delta in plan.superseded])
        replaced.update(status=Status.DELETED, reason="A later import has other text under this key.")
        audit.record(playbook, actor, "import", f"Imported {plural(len(plan.deltas), 'delta')} from {source}")
        jobs.enqueue("embed", playbook)
        if not approve:
            jobs.refine_soon(playbook)
    release = None
    if approve and plan.delta_ids:
        release = decisions.approve(playbook, plan.delta_ids, actor, confirm=confirm)
    return Imported(plan, batch, release, note=note)


def _concerned(playbook: Playbook, outline: Outline, source: str) -> Iterable[Entry]:
    """The entries that an item could match or clash with, and the field rules."""
    named = playbook.entries.filter(key__in=[clean(item.key) for item in outline.items if item.key])
    alike = Revision.objects.filter(digest__in=[digest(item.content) for item in outline.items])
    related = playbook.entries.filter(Q(source=source) | Q(is_field_rule=True))
    ids = named.values("pk").union(alike.values("entry_id"), related.values("pk"))
    return playbook.entries.filter(pk__in=ids).worded()


def _match(
    items: list[Item], entries: dict[str, Entry], source: str
) -> tuple[dict[int, Entry], dict[int, str], list[Entry]]:
    """Which item is which live entry, which keep their own keys, and which entries the file has dropped."""
    free = {key: entry for key, entry in entries.items() if entry.revision_id and not entry.is_field_rule}
    from_source = {key for key, entry in free.items() if entry.source == source}
    matches: dict[int, Entry] = {}
    keys: dict[int, str] = {}
    seen: set[str] = set()
    for index, item in enumerate(items):
        if item.key in free:
            matches[index] = free.pop(item.key)
        elif item.key and item.key not in entries and item.key not in seen:
            keys[index] = item.key
        seen.add(item.key)

    by_text = defaultdict(list)
    for entry in sorted(free.values(), key=lambda entry: entry.pk):
        by_text[entry.current.digest].append(entry)
    for same_section in (True, False):
        for index, item in enumerate(items):
            if index not in matches and index not in keys:
                alike = by_text[digest(item.content)]
                fitting = (e for e in alike if (e.current.section == item.section) == same_section)
                if found := next(fitting, None):
                    alike.remove(found)
                    matches[index] = free.pop(found.key)

    for index, item in enumerate(items):
        if index not in matches and index not in keys:
            candidates = [free[key] for key in sorted(from_source & free.keys())]
            if found := _reworded(item, candidates):
                matches[index] = free.pop(found.key)

    # Many files are called AGENTS.md. This one is a later version of the last, and so can drop entries,
    # only if it still holds at least half of those that came from that name.
    dropped = [free[key] for key in sorted(from_source & free.keys())]
    if len(dropped) * 2 > len(from_source):
        dropped = []
    return matches, keys, dropped


def _reworded(item: Item, candidates: list[Entry]) -> Entry | None:
    best, best_ratio = None, REWORDED
    matcher = SequenceMatcher(None, [], item.content.split(), autojunk=False)
    for entry in candidates:
        if entry.current.section != item.section:
            continue
        if item.summary and item.summary == entry.current.summary:
            return entry
        matcher.set_seq1(entry.current.content.split())
        if matcher.quick_ratio() > best_ratio and (ratio := matcher.ratio()) > best_ratio:
            best, best_ratio = entry, ratio
    return best


def _delta(
    playbook: Playbook, item: Item, entry: Entry | None, entries: dict[str, Entry], *, exact: bool
) -> Delta | None:
    # Most formats cannot state a summary, pin or kind, so the entry keeps any that the file leaves out.
    draft = Draft(
        Op.ADD, section=item.section or NO_SECTION, content=item.content, summary=item.summary or None
    )
    draft.pinned = item.pinned or None
    if exact:
        draft.kind, draft.summary, draft.pinned = item.kind, item.summary, item.pinned
    if entry is None:
        draft.kind = item.kind
        delta = drafts.build(playbook, draft, entries)
        delta.opening = {
            name: min(getattr(item, name), MAX_COUNTER) for name in COUNTERS if getattr(item, name) > 0
        }
        return delta
    draft.op, draft.targets = Op.REVISE, [entry.key]
    delta = drafts.build(playbook, draft, entries, may_repeat=True)
    return None if delta.wording() == entry.current.wording() else delta


def _skip_pending(playbook: Playbook, plan: ImportPlan) -> None:
    pending = defaultdict(list)
    for delta in playbook.deltas.pending().light().filter(origin=Origin.IMPORT).order_by("-pk"):
        pending[delta.fingerprint, delta.key].append(delta)
    wanted, plan.deltas = plan.deltas, []
    for delta in wanted:
        if earlier := pending[delta.fingerprint, delta.key]:
            plan.waiting.append(earlier.pop())
        else:
            plan.deltas.append(delta)
    asked = {key for delta in plan.deltas for key in (delta.key, *delta.targets) if key}
    left = (delta for earlier in pending.values() for delta in earlier)
    plan.superseded = [d for d in left if asked & {d.key, *d.targets} and not d.editor]
