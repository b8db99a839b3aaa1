"""Putting deltas in the inbox, and changing them while they wait."""

from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.limits import clean
from playbooks.models import Comment, Delta, Op, Origin, Playbook, Run, Status
from playbooks.review import drafts, similarity, staleness, support
from playbooks.review.drafts import Draft

MAX_COMMENT_CHARS = 10_000


def get_delta(playbook: Playbook, delta_id: int) -> Delta:
    return get_deltas(playbook, [delta_id])[0]


def get_deltas(playbook: Playbook, ids: Sequence[int]) -> list[Delta]:
    """In the order asked for, each once."""
    if not ids:
        raise Invalid("ids is empty: name at least one delta.")
    found = {delta.pk: delta for delta in playbook.deltas.filter(pk__in=ids)}
    if missing := [pk for pk in ids if pk not in found]:
        raise NotFound(f"{playbook.slug} has no delta {missing[0]}.")
    return [found[pk] for pk in dict.fromkeys(ids)]


def versions_of(deltas: Iterable[Delta]) -> dict[str, int]:
    """What a replay or a trial stores of its deltas, to tell later whether one was reworded."""
    return {str(delta.pk): delta.version for delta in deltas}


def require_undecided(delta: Delta, version: int | None = None) -> None:
    """Refuse if someone decided the delta, or changed it since the caller saw `version`."""
    if not delta.is_undecided:
        who = f" by {delta.decision.actor}" if delta.decision else ""
        raise Conflict(f"{delta.in_words} was already {delta.status}{who}.", id=delta.pk)
    if version is not None and version != delta.version:
        raise Conflict(
            f"{delta.in_words} was {delta.last_change} after you saw it.",
            id=delta.pk,
            content=delta.content,
            version=delta.version,
        )


def propose(
    playbook: Playbook,
    draft: Draft,
    actor: Actor,
    origin: str,
    runs: Mapping[Run, Sequence[int]] | None = None,
) -> Delta:
    """Add a delta, with the runs (and their message indexes) behind it.

    An identical repeat adds its runs to the delta that says it already, which is returned instead. That
    may be a rejected one, unless a person is proposing it.
    """
    actor.require("report")
    delta = drafts.build(playbook, draft)
    delta.origin, delta.author = origin, actor.name
    similarity.embed_wording(delta)
    by_person = origin == Origin.PERSON
    with transaction.atomic():
        playbook.lock_review()
        if runs:
            playbook.lock_runs()
        duplicate = _find_duplicate(delta, by_person)
        if duplicate is None:
            admit(delta)
        return support.add(duplicate or delta, runs or {}, by_person=by_person)


def admit(delta: Delta) -> None:
    """Save an undecided delta. The caller holds the playbook's locks; a new one needs only the first."""
    playbook = delta.playbook
    if rival := staleness.rival_merge(playbook, delta):
        shared = next(key for key in delta.targets if key in rival.targets)
        raise Conflict(f"{shared} is in a pending merge already (delta {rival.pk}).", id=rival.pk)
    delta.save()
    if delta.targets:
        staleness.refresh(playbook, delta.targets)
        delta.refresh_from_db(fields=["status"])
    jobs.refine_soon(playbook)


@transaction.atomic
def edit(
    playbook: Playbook, delta_id: int, changes: Draft, actor: Actor, version: int | None = None
) -> Delta:
    """Change an undecided delta's wording. The op and targets of `changes` are ignored."""
    delta = lock_for_edit(playbook, delta_id, actor, version)
    if delta.op == Op.REMOVE and changes.content not in (None, delta.content):
        raise Invalid("A removal has no wording to edit.")
    before = {**delta.wording(), "rationale": delta.rationale}
    delta.rationale = clean(changes.rationale).strip() or delta.rationale
    drafts.reword(delta, changes)
    if before != {**delta.wording(), "rationale": delta.rationale}:
        save_edit(delta, before["content"], actor)
        audit.record(playbook, actor, "edit", f"Edited {delta}: {delta.title}")
    return delta


def lock_for_edit(playbook: Playbook, delta_id: int, actor: Actor, version: int | None) -> Delta:
    """Take the playbook's lock, and return the delta if it is still as the reviewer saw it."""
    actor.require("review")
    playbook.lock()
    delta = get_delta(playbook, delta_id)
    require_undecided(delta, version)
    return delta


def save_edit(delta: Delta, proposed: str, actor: Actor) -> None:
    """Save a reworded delta as its next version. `proposed` is the text that it had before."""
    if delta.content != proposed:
        delta.original = delta.original or proposed
    if delta.editor not in ("", actor.name):  # It stays theirs too, so that they cannot approve it.
        earlier = {*delta.detail.get("earlier_editors", []), delta.editor}
        delta.detail = {**delta.detail, "earlier_editors": sorted(earlier)}
    delta.editor = actor.name
    delta.version += 1
    similarity.embed_wording(delta)
    admit(delta)


def is_untouched(delta: Delta) -> bool:
    return delta.is_undecided and is_curators_alone(delta)


def is_curators_alone(delta: Delta) -> bool:
    """Whether the Curator wrote it, and no person has worked on it or on a part of it."""
    if delta.origin != Origin.CURATOR or delta.editor:
        return False
    return not (delta.comments.exists() or delta.parts.exclude(origin=Origin.CURATOR, editor="").exists())


def amend(delta: Delta, changes: Draft) -> None:
    """The Curator rewords its own untouched delta. The caller holds the playbook's lock.

    The version moves on, so nobody can approve the new wording having read the old.
    """
    if not is_untouched(delta):
        raise Conflict(f"Someone has worked on {delta} meanwhile.", id=delta.pk)
    before = delta.wording()
    delta.rationale = clean(changes.rationale).strip() or delta.rationale
    drafts.reword(delta, changes)
    if delta.wording() != before:
        delta.version += 1
        similarity.embed_wording(delta)
        admit(delta)


def op_for(targets: Sequence[str]) -> str:
    """The op that puts one wording in the place of these entries."""
    if not targets:
        return Op.ADD
    return Op.REVISE if len(targets) == 1 else Op.MERGE


def comment(delta: Delta, text: str, actor: Actor) -> Comment:
    actor.require("review")
    return Comment.objects.create(delta=delta, author=actor.name, text=checked_comment(text))


def checked_comment(text: str) -> str:
    text = clean(text).strip()
    if not 0 < len(text) <= MAX_COMMENT_CHARS:
        raise Invalid(f"A comment has 1 to {MAX_COMMENT_CHARS:,} characters.")
    return text


def _find_duplicate(delta: Delta, by_person: bool) -> Delta | None:
    """An earlier delta that proposes the very same. One that is pending is preferred to a rejected one."""
    duplicates = delta.playbook.deltas.filter(fingerprint=delta.fingerprint, base=delta.base, batch=None)
    if by_person:  # A person's choice of section or pin must not vanish into another's delta.
        stated = {name: value for name, value in delta.wording().items() if name != "rule"}
        return duplicates.pending().filter(**stated).first()
    # One text is two rules under "Always" and "Never", or with two summaries of when it applies.
    duplicates = duplicates.filter(section=delta.section, summary=delta.summary)
    if delta.pinned:  # Asking for a pin is more than a repeat.
        duplicates = duplicates.filter(pinned=True)
    newest = list(duplicates.order_by("-pk")[:50])
    for status in (Status.PENDING, Status.REJECTED):
        for duplicate in newest:
            if support.surviving_delta(duplicate).status == status:
                return duplicate
    return None
