"""Making one delta of several."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction

from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Delta, Entry, Op, Origin, Playbook, Revision, Status
from playbooks.review import conflicts, decisions, drafts, proposals, rebase, similarity, support
from playbooks.review.conflicts import Combined, Fields
from playbooks.review.drafts import Draft
from playbooks.text import diffs, sentences

MOST_PARTS = 50


@dataclass
class Inputs:
    """The deltas to merge, and the live entries that the result would replace."""

    parts: list[Delta]
    targets: list[Entry]

    @property
    def originals(self) -> list[Revision | Delta]:
        return [*(entry.current for entry in self.targets), *self.parts]

    @cached_property
    def proposed(self) -> list[Fields]:
        """Each part's wording. A stale one takes in what has happened to its entries since."""
        return [
            rebase.combine_with_live(part).wording if part.status == Status.STALE else part.wording()
            for part in self.parts
        ]

    @property
    def kept(self) -> list[Fields]:
        """The wordings to start from. Where a delta rewrites an entry, only the delta's is used."""
        rewritten = {key for part in self.parts for key in part.targets}
        return [*(e.current.wording() for e in self.targets if e.key not in rewritten), *self.proposed]

    @property
    def texts(self) -> list[str]:
        return [wording["content"] for wording in self.kept]

    def start(self, content: str) -> dict[str, Any]:
        """The merge with this text, placed as the first original is after any part's move or pin."""
        first = self.targets[0].current.wording() if self.targets else self.proposed[0]
        rewrites = [
            wording
            for part, wording in zip(self.parts, self.proposed, strict=True)
            if self.targets and self.targets[0].key in part.targets
        ]
        combined = Combined(first)
        for wording in rewrites:
            combined = combined.taking(first, {**wording, "content": first["content"]})
        others = [wording for wording in self.kept if wording not in rewrites]
        pinned = combined.wording["pinned"] or any(wording["pinned"] for wording in others)
        return {**combined.wording, "content": content, "pinned": pinned}


@dataclass
class Loss:
    """What a merged wording lacks of one original. A field that loses nothing is empty."""

    name: str
    kind: str
    content: list[diffs.Piece]
    summary: list[diffs.Piece]
    section: str


def gather(playbook: Playbook, ids: Sequence[int], into: str = "") -> Inputs:
    parts = proposals.get_deltas(playbook, ids)
    if len(parts) > MOST_PARTS:
        raise Invalid(f"The editor merges at most {MOST_PARTS} deltas; you chose {len(parts):,}.")
    return _with_targets(playbook, parts, into)


def _with_targets(playbook: Playbook, parts: list[Delta], into: str | None) -> Inputs:
    keys = _target_keys(parts, into)
    live = {entry.key: entry for entry in playbook.entries.live().worded().filter(key__in=keys)}
    if into and into not in live:
        raise Invalid(f"{into!r} is not the key of a live entry.")
    return Inputs(parts, [live[key] for key in keys if key in live])


def find_losses(
    originals: Sequence[Revision | Delta],
    content: str,
    summary: str | None = None,
    section: str | None = None,
) -> list[Loss]:
    """A summary or section of None is not compared. Words of a summary may move into the content."""

    def struck(before: str, after: str) -> list[diffs.Piece]:
        pieces = diffs.missing(before, after)
        return pieces if any(kind == "del" for kind, _ in pieces) else []

    found = []
    for original in originals:
        is_moved = bool(section) and sentences.plain(original.section) != sentences.plain(section or "")
        loss = Loss(
            name=name_of(original),
            kind=original.kind,
            content=struck(original.content, content),
            summary=[] if summary is None else struck(original.summary, f"{summary}\n{content}"),
            section=original.section if is_moved else "",
        )
        if loss.content or loss.summary or loss.section:
            found.append(loss)
    return found


def name_of(wording: Revision | Delta) -> str:
    return wording.in_words if isinstance(wording, Delta) else wording.quoted


@transaction.atomic
def merge(
    playbook: Playbook,
    ids: Sequence[int],
    wording: Draft,
    actor: Actor,
    into: str | None = None,
    versions: decisions.Versions = None,
) -> Delta:
    """Replace deltas with a new pending one that has all their support, as a revision of `into` if given.

    `wording.base`, if set, names the revisions that the reviewer saw, with that of `into` first.
    """
    actor.require("review")
    playbook.lock()
    parts = proposals.get_deltas(playbook, ids)
    inputs = _with_targets(playbook, parts, into)
    _require_as_seen(inputs, versions, wording.base)
    if len(parts) < 2 and not into:
        raise Invalid("Merging needs two deltas, or one and a live entry to merge it into.")
    if wording.content is None:
        raise Invalid("Merging needs content: the wording that replaces the deltas.")
    first, targets = parts[0], [entry.key for entry in inputs.targets]
    start = inputs.start(wording.content)
    fields = conflicts.overlay(start, wording)
    draft = Draft(
        proposals.op_for(targets),
        targets,
        section=fields["section"] or start["section"],
        kind=fields["kind"] or start["kind"],
        summary=fields["summary"],
        content=fields["content"],
        pinned=fields["pinned"],
        rationale=" ".join(dict.fromkeys(part.rationale for part in parts if part.rationale)),
    )
    # The live wording may say it all already; the merge then only hands the entry these runs.
    product = drafts.build(playbook, draft, may_repeat=True)
    product.origin, product.author = Origin.PERSON, actor.name
    product.key = first.key if product.op == Op.ADD else ""
    product.opening = dict(sum((Counter(part.opening) for part in parts), Counter()))
    product.marks = list({mark["text"]: mark for part in parts for mark in part.marks}.values())
    similarity.embed_wording(product)
    joined = f" into {inputs.targets[0].current.quoted}" if into else ""
    summary = f"Merged {decisions.name(parts)}{joined}"
    decisions.decide(playbook, parts, Status.MERGED, actor, "merge", summary)
    proposals.admit(product)
    _attach(parts, product)
    return product


@transaction.atomic
def merge_and_approve(
    playbook: Playbook, versions: dict[int, int], wording: Draft, actor: Actor, into: str, *, confirm: bool
) -> Delta:
    """Do both or neither. Where a second person must approve, the merge waits for them."""
    product = merge(playbook, list(versions), wording, actor, into, versions)
    if not playbook.forbid_self_approval:
        decisions.approve(playbook, [product.pk], actor, confirm=confirm)
        product.refresh_from_db()
    return product


def fold(parts: Sequence[Delta], into: Delta, actor: Actor, why: str) -> None:
    """Count repeats for the delta that says it already. The caller holds the playbook's lock.

    Unlike a merge this makes no new delta, and undo splits off one part at a time.
    """
    summary = f"Folded {decisions.name(parts)} into {into.quoted}"
    decisions.decide(into.playbook, parts, Status.MERGED, actor, "fold", summary, reason=why)
    _attach(parts, into)
    support.reconsider(into)


@transaction.atomic
def fold_as_seen(playbook: Playbook, versions: dict[int, int], into_id: int, actor: Actor) -> None:
    """A person judges that these look-alikes say what one delta says."""
    actor.require("review")
    playbook.lock()
    into, *parts = proposals.get_deltas(playbook, [into_id, *versions])
    for delta in (into, *parts):
        proposals.require_undecided(delta, versions.get(delta.pk))
    fold(parts, into, actor, f"{actor.name} judged it the same lesson.")


def _require_as_seen(inputs: Inputs, versions: decisions.Versions, base: Sequence[int] | None) -> None:
    """A stale part can be merged only by someone who has seen all the live entries that it replaces."""
    first = inputs.parts[0]
    for part in inputs.parts:
        proposals.require_undecided(part, (versions or {}).get(part.pk))
    live = [entry.current.pk for entry in inputs.targets]
    if base is not None and list(base) == live:
        return
    if base and list(base) != live[: len(base)]:
        rebase.refuse_base(first, base, inputs.targets)
    for part in inputs.parts:
        if part.status == Status.STALE:
            raise Conflict(f"{part.in_words} is stale. Carry it over before merging it.", id=part.pk)


def _target_keys(parts: Sequence[Delta], into: str | None) -> list[str]:
    """The entries that a merge of these deltas replaces. Refuses a delta that has no wording."""
    keys = [into] if into else []
    for part in parts:
        if not part.has_text:
            raise Invalid(f"{part.in_words} is a {part.op}, which has no wording to merge.")
        keys += part.targets
    return list(dict.fromkeys(keys))


def _attach(parts: Sequence[Delta], into: Delta) -> None:
    Delta.objects.filter(pk__in=[part.pk for part in parts]).update(merged_into=into, group=None)
    for part in parts:
        part.merged_into = into
    support.reassign(parts)
    into.refresh_from_db()
