"""A task's context: the gate chooses its entries, and `playbooks` withholds, renders and records them."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from agents.gate import config, preloader, scorer_cache
from agents.gate.profiles import profile_of
from playbooks.models import Playbook
from playbooks.serving import context, snapshots, stages
from playbooks.serving.context import Prepared

LARGE = 1000  # Entries. Fewer load in a moment.


def prepare(
    playbook: Playbook,
    task: str,
    *,
    budget: int | None = None,
    max_entries: int | None = None,
    force_keys: bool = False,
) -> Prepared:
    """A context from the newest release, with nothing withheld, not yet recorded."""
    request = context.make_request(playbook, task, budget, max_entries)
    request = replace(request, keys=request.keys or force_keys)
    return context.prepare(request, preloader.choose(request))


def serve(
    playbook: Playbook,
    task: str,
    *,
    budget: int | None = None,
    max_entries: int | None = None,
    conversation: str = "",
    earlier: Sequence[UUID] = (),
    stage: str | None = None,
    release: int | None = None,
) -> Prepared:
    target = context.choose_target(playbook, conversation, stage, release)
    request = context.make_request(
        playbook, task, budget, max_entries, conversation=conversation, earlier=earlier, target=target
    )
    return context.serve(request, preloader.choose(request))


def warm() -> None:
    """Load large playbooks into a new process, so that no agent waits seconds for its first context."""
    large = Playbook.objects.filter(parent=None, entry_count__gte=LARGE).order_by("-entry_count")
    room = snapshots.room()
    for playbook in large:
        if (size := snapshots.estimate_bytes(playbook.entry_count, playbook.tokens)) > room:
            continue
        room -= size
        training = profile_of(playbook, config.settings_of(playbook)).training
        production = stages.snapshot_of(playbook, stages.resolve(playbook))
        scorer_cache.local_scorer(production, training).score_all("", inline=0)
