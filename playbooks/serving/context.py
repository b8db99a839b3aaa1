"""Giving a task its share of the live release, and recording what it got."""

import random
from dataclasses import dataclass

from playbooks.errors import Invalid
from playbooks.models import Context, Kind, Playbook
from playbooks.privacy import scrub
from playbooks.rendering import Served, render
from playbooks.serving import snapshots
from playbooks.serving.selection import Explanation, Selection, SelectionRequest, whole_or_nearest
from playbooks.text import count_tokens

MAX_TASK_CHARS = 20_000  # Of a task's text, this much is scored and stored.

CHANCE: random.Random = random.SystemRandom()  # It has no state for forked processes to share.


@dataclass(frozen=True)
class Prepared:
    record: Context
    text: str
    served: list[Served]
    withheld: list[Served]
    explanation: Explanation


def may_withhold(entry: Served) -> bool:
    return not entry.pinned and entry.kind != Kind.DOCUMENT


def make_request(
    playbook: Playbook, task: str, budget: int | None = None, max_entries: int | None = None
) -> SelectionRequest:
    """A limit that is not given is the playbook's own."""
    for name, value in (("budget_tokens", budget), ("max_entries", max_entries)):
        if value is not None and value < 1:
            raise Invalid(f"{name} must be at least 1.")
    return SelectionRequest(
        playbook,
        snapshots.current(playbook),
        task=scrub(playbook, task[:MAX_TASK_CHARS]),
        budget=budget or playbook.token_budget,
        max_entries=max_entries or playbook.max_entries,
        limits_given=bool(budget or max_entries),
    )


def prepare(request: SelectionRequest, selection: Selection, chance: random.Random | None = None) -> Prepared:
    """A context, not yet recorded. Entries are withheld only if there is a `chance` to draw from."""
    snapshot = request.snapshot
    rate = request.playbook.withhold_rate if chance else 0
    served: list[Served] = []
    withheld: list[Served] = []
    # The draw follows selection and no other entry takes the slot, so nothing else differs between the arms.
    for index in sorted(selection.chosen):
        entry = snapshot.entries[index]
        if chance and rate and may_withhold(entry) and chance.random() < rate:
            withheld.append(entry)
        else:
            served.append(entry)
    text = snapshot.text if len(served) == len(snapshot.entries) else render(served)
    text += selection.footer

    detail = {name: value for name, value in vars(selection.explanation).items() if value is not None}
    if selection.ranking:
        indexes = [snapshot.places[entry.entry_id] for entry in withheld]
        detail["candidates"] = selection.ranking.rows(snapshot.entries, indexes)
        detail["scored"] = len(snapshot.entries)
    record = Context(
        playbook=request.playbook,
        release=snapshot.number,
        task=request.task,
        served=[entry.revision_id for entry in served],
        withheld=[entry.revision_id for entry in withheld],
        withhold_rate=rate,
        tokens=count_tokens(text),
        mode=selection.mode,
        detail=detail,
    )
    return Prepared(record, text, served, withheld, selection.explanation)


def serve(request: SelectionRequest, selection: Selection) -> Prepared:
    prepared = prepare(request, selection, CHANCE)
    prepared.record.save(force_insert=True)
    return prepared


def serve_without_gate(playbook: Playbook, task: str) -> Prepared:
    request = make_request(playbook, task)
    return serve(request, whole_or_nearest(request))
