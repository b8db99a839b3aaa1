"""The kinds of job, and what handles each. A job of a kind that is not listed here stays queued."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class JobKind:
    # The dotted path of `handle(job) -> dict | None`, imported on first use. It must be safe to run twice.
    # What it returns becomes the job's result. Jobs it enqueues with `parent=job` are waited for.
    handler: str
    # The job waits while one of these roles has no model, or today's spending cap is reached.
    roles: tuple[str, ...] = ()
    # Slow jobs share a part of each worker's threads (see LANES), so that quick ones never wait for them.
    lane: Literal["", "learning", "long", "files"] = ""
    # Jobs with the same key never overlap. This extends that to all of a playbook's jobs of the kind.
    one_per_playbook: bool = False
    # The dotted path of `report(job)`, called in the transaction that puts it back in the queue or fails it.
    on_setback: str = ""


# The part of a worker's threads that each lane may take.
LANES = {"learning": 1 / 2, "long": 1 / 4, "files": 1 / 8}

# Earlier kinds are claimed first.
KINDS: dict[str, JobKind] = {
    # Early, and in a lane of its own: an uploaded file is unredacted until it has been read.
    "upload": JobKind(
        "playbooks.intake.uploads.read_job", lane="files", on_setback="playbooks.intake.uploads.give_up"
    ),
    "backlog": JobKind("playbooks.intake.uploads.queue_job", lane="files"),
    "assemble": JobKind("playbooks.intake.telemetry.assemble_job", one_per_playbook=True),
    "webhook": JobKind(
        "playbooks.webhooks.delivery.deliver_job", on_setback="playbooks.webhooks.delivery.show_setback"
    ),
    "embed": JobKind("agents.learning.handlers.embed_job"),
    # It needs no model, and comes early so that a backlog of runs does not leave the inbox full of repeats.
    "refine": JobKind("agents.refine.inbox.refine_job", lane="learning", one_per_playbook=True),
    # A person is waiting for these two, so they go ahead of a backlog of runs.
    "playground": JobKind("agents.experiments.playground.playground_job", roles=("generator",)),
    "trial": JobKind(
        "agents.experiments.runner.experiment_job",
        lane="learning",
        on_setback="agents.experiments.runner.show_setback",
    ),
    "experiment": JobKind(
        "agents.experiments.runner.experiment_job",
        lane="long",
        on_setback="agents.experiments.runner.show_setback",
    ),
    # Before "reflect", so that runs finish one by one and each Curator sees the deltas of the last.
    "curate": JobKind(
        "agents.learning.handlers.curate_job",
        roles=("curator",),
        lane="learning",
        one_per_playbook=True,
        on_setback="agents.learning.handlers.show_setback",
    ),
    "reflect": JobKind(
        "agents.learning.handlers.reflect_job",
        roles=("reflector", "curator"),
        lane="learning",
        on_setback="agents.learning.handlers.show_setback",
    ),
    "upkeep": JobKind("agents.jobs.upkeep.upkeep_job", lane="learning", one_per_playbook=True),
    "train_gate": JobKind("agents.gate.training.train_job", lane="long", one_per_playbook=True),
}
