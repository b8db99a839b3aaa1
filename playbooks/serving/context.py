"""Giving a task its share of a release, and recording what it got."""

import hashlib
import random
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.utils.crypto import salted_hmac

from playbooks.errors import Invalid
from playbooks.models import Context, Kind, Playbook, Stage, outages
from playbooks.privacy import scrub
from playbooks.rendering import Served, render
from playbooks.serving import stages
from playbooks.serving.selection import Explanation, Selection, SelectionRequest, whole_or_nearest
from playbooks.serving.stages import NEWEST, Target
from playbooks.text import count_tokens, digest
from playbooks.traces.trace import conversation_id

MAX_TASK_CHARS = 20_000  # Of a task's text, this much is scored and stored.

CHANCE: random.Random = random.SystemRandom()  # It has no state for forked processes to share.


@dataclass(frozen=True)
class Prepared:
    record: Context
    text: str
    served: list[Served]
    withheld: list[Served]
    explanation: Explanation
    shown: Sequence[Served] = ()  # Those in `text`, which leaves out what earlier contexts had.
    unrecorded: str = ""  # Why it could not be recorded when it was served.


def may_withhold(entry: Served) -> bool:
    return not entry.pinned and entry.kind != Kind.DOCUMENT


def draw_of(playbook: Playbook, conversation: str) -> uuid.UUID:
    """Derived and not stored, so turns that come at once or a day apart agree. The key makes it random."""
    keyed = salted_hmac("filmroom.draw", f"{playbook.pk}:{conversation}", algorithm="sha256")
    return uuid.UUID(bytes=keyed.digest()[:16])


def luck(draw: uuid.UUID, name: object) -> float:
    """A number from 0 to 1 that is always the same for one draw and name, and independent of any other."""
    hashed = hashlib.blake2b(str(name).encode(), key=draw.bytes, digest_size=6)
    return int.from_bytes(hashed.digest()) / 2**48


def choose_target(
    playbook: Playbook, conversation: str = "", stage: str | None = None, release: int | None = None
) -> Target:
    """The release that an agent gets. In production, chance may give it the canary's."""
    target = stages.resolve(playbook, stage, release)
    canary = stages.running_canary(playbook) if target.stage == Stage.PRODUCTION else None
    if canary is None:
        return target
    name = conversation_id(conversation)
    number = luck(draw_of(playbook, name), f"canary:{canary.pk}") if name else CHANCE.random()
    return replace(target, release=canary.release if number < canary.share else target.release, canary=canary)


def make_request(
    playbook: Playbook,
    task: str,
    budget: int | None = None,
    max_entries: int | None = None,
    *,
    conversation: str = "",
    earlier: Sequence[uuid.UUID] = (),
    target: Target = NEWEST,
) -> SelectionRequest:
    """A limit that is not given is the playbook's own. An earlier context that has expired is ignored."""
    for name, value in (("budget_tokens", budget), ("max_entries", max_entries)):
        if value is not None and value < 1:
            raise Invalid(f"{name} must be at least 1.")
    return SelectionRequest(
        playbook,
        stages.snapshot_of(playbook, target),
        task=scrub(playbook, task[:MAX_TASK_CHARS]),
        budget=budget or playbook.token_budget,
        max_entries=max_entries or playbook.max_entries,
        limits_given=bool(budget or max_entries),
        conversation=conversation_id(conversation),
        earlier=list(playbook.contexts.filter(pk__in=earlier)) if earlier else (),
        target=target,
        keys=playbook.citations,
    )


def prepare(request: SelectionRequest, selection: Selection, chance: random.Random | None = None) -> Prepared:
    """A context, not yet recorded. Entries are withheld only if there is a `chance` to draw from."""
    snapshot = request.snapshot
    rate = request.playbook.withhold_rate if chance else 0
    draw = draw_of(request.playbook, request.conversation) if request.conversation else None
    served: list[Served] = []
    withheld: list[Served] = []
    # The draw follows selection and no other entry takes the slot, so nothing else differs between the arms.
    for index in sorted(selection.chosen):
        entry = snapshot.entries[index]
        number = 1.0
        if chance and rate and may_withhold(entry):
            number = luck(draw, entry.entry_id) if draw else chance.random()
        (withheld if number < rate else served).append(entry)
    given = {revision_id for earlier in request.earlier for revision_id in earlier.served}
    unseen = [entry for entry in served if entry.revision_id not in given] if given else served
    if len(unseen) < len(snapshot.entries):
        text = render(unseen, keys=request.keys)
    else:
        text = snapshot.text if request.keys else snapshot.text_without_keys
    footer = digest(selection.footer) if selection.footer else None
    if all(earlier.detail.get("footer") != footer for earlier in request.earlier):
        text += selection.footer

    detail = {name: value for name, value in vars(selection.explanation).items() if value is not None}
    if footer:
        detail["footer"] = footer
    if selection.ranking:
        indexes = [snapshot.places[entry.entry_id] for entry in withheld]
        detail["candidates"] = selection.ranking.rows(snapshot.entries, indexes)
        detail["scored"] = len(snapshot.entries)
    canary = request.target.canary
    record = Context(
        playbook=request.playbook,
        release=snapshot.number,
        stage=request.target.stage,
        canary=canary,
        canary_share=canary.share if canary else None,
        task=request.task,
        conversation=request.conversation,
        shared_draw=draw,
        served=[entry.revision_id for entry in served],
        withheld=[entry.revision_id for entry in withheld],
        withhold_rate=rate,
        tokens=count_tokens(text),
        mode=selection.mode,
        detail=detail,
    )
    return Prepared(record, text, served, withheld, selection.explanation, unseen)


def serve(request: SelectionRequest, selection: Selection) -> Prepared:
    prepared = prepare(request, selection, CHANCE)
    erased = request.playbook.runs.filter(conversation=request.conversation, erased_at__isnull=False)
    if request.conversation and erased.exists():
        prepared.record.task = ""
    with outages.optional_write() as write:
        prepared.record.save(force_insert=True)
    return replace(prepared, unrecorded=write.failure)


def serve_without_gate(playbook: Playbook, task: str) -> Prepared:
    request = make_request(playbook, task, target=choose_target(playbook))
    return serve(request, whole_or_nearest(request))
