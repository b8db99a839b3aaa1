"""Giving a task its share of the live release, and recording what it got."""

import random
from dataclasses import dataclass

from playbooks.errors import Invalid
from playbooks.models import Context, Kind, Playbook
from playbooks.privacy import scrub
from playbooks.rendering import Served, render
from playbooks.serving import snapshots
from playbooks.serving.selection import SelectionRequest, Selector
from playbooks.text import count_tokens

MAX_TASK_CHARS = 20_000  # Of a task's text, this much is scored and stored.

CHANCE: random.Random = random.SystemRandom()  # It has no state for forked processes to share.


@dataclass(frozen=True)
class Prepared:
    record: Context
    text: str
    served: list[Served]
    withheld: list[Served]


def may_withhold(entry: Served) -> bool:
    return not entry.pinned and entry.kind != Kind.DOCUMENT


def prepare(
    playbook: Playbook,
    task: str,
    selector: Selector,
    *,
    budget: int | None = None,
    max_entries: int | None = None,
    chance: random.Random | None = None,
) -> Prepared:
    """A context, not yet recorded. Entries are withheld only if there is a `chance` to draw from."""
    for name, value in (("budget_tokens", budget), ("max_entries", max_entries)):
        if value is not None and value < 1:
            raise Invalid(f"{name} must be at least 1.")
    task = scrub(playbook, task[:MAX_TASK_CHARS])
    snapshot = snapshots.current(playbook)
    limits = budget or playbook.token_budget, max_entries or playbook.max_entries
    selection = selector(
        SelectionRequest(playbook, snapshot, task, *limits, limits_given=bool(budget or max_entries))
    )
    rate = playbook.withhold_rate if chance else 0
    served: list[Served] = []
    withheld: list[Served] = []
    # The draw follows selection and no other entry takes the slot, so nothing else differs between the arms.
    for index in sorted(selection.chosen):
        entry = snapshot.entries[index]
        (withheld if chance and rate and may_withhold(entry) and chance.random() < rate else served).append(
            entry
        )
    text = (snapshot.text if len(served) == len(snapshot.entries) else render(served)) + selection.footer
    record = Context(
        playbook=playbook,
        release=snapshot.number,
        task=task,
        served=[entry.revision_id for entry in served],
        withheld=[entry.revision_id for entry in withheld],
        withhold_rate=rate,
        tokens=count_tokens(text),
        mode=selection.mode,
        detail=selection.detail | selection.account([snapshot.places[entry.entry_id] for entry in withheld]),
    )
    return Prepared(record, text, served, withheld)


def serve(
    playbook: Playbook,
    task: str,
    selector: Selector,
    *,
    budget: int | None = None,
    max_entries: int | None = None,
) -> Prepared:
    prepared = prepare(playbook, task, selector, budget=budget, max_entries=max_entries, chance=CHANCE)
    prepared.record.save(force_insert=True)
    return prepared
