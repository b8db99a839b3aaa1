"""The kinds of job, and what handles each. A job of a kind that is not listed here stays queued."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from agents.experiments import playground, runner
from agents.gate import training
from agents.jobs import upkeep
from agents.learning import handlers
from agents.learning.screening import backfill
from agents.refine import inbox
from agents.replays import runner as replays
from playbooks.intake import telemetry, uploads
from playbooks.models import Job
from playbooks.runs import backlog
from playbooks.webhooks import delivery


@dataclass(frozen=True)
class JobKind:
    # It must be safe to run twice. What it returns becomes the job's result.
    handler: Callable[[Job], dict[str, Any] | None]
    # The job waits while one of these roles has no model or a paused one, or today's spending cap is reached.
    roles: tuple[str, ...] = ()
    # Slow jobs share a part of each worker's threads (see LANES), so that quick ones never wait for them.
    lane: Literal["", "learning", "long", "files"] = ""
    # Jobs with the same key never overlap. This extends that to all of a playbook's jobs of the kind.
    one_per_playbook: bool = False
    # Called in the transaction that puts a job back in the queue or fails it.
    on_setback: Callable[[Job], None] | None = None


# The part of a worker's threads that each lane may take.
LANES = {"learning": 1 / 2, "long": 1 / 4, "files": 1 / 8}

# Earlier kinds are claimed first.
KINDS: dict[str, JobKind] = {
    # Early, and in a lane of its own: an uploaded file is unredacted until it has been read.
    "upload": JobKind(uploads.read_job, lane="files", on_setback=uploads.give_up),
    "backlog": JobKind(uploads.queue_job, lane="files"),
    "earlier": JobKind(backlog.earlier_job, lane="files", one_per_playbook=True),
    "assemble": JobKind(telemetry.assemble_job, one_per_playbook=True),
    "webhook": JobKind(delivery.deliver_job, on_setback=delivery.show_setback),
    "triage": JobKind(handlers.triage_job, one_per_playbook=True, on_setback=handlers.show_setback),
    "embed": JobKind(handlers.embed_job),
    # It needs no model, and comes early so that a backlog of runs does not leave the inbox full of repeats.
    "refine": JobKind(inbox.refine_job, lane="learning", one_per_playbook=True),
    # A person is waiting for these, so they go ahead of a backlog of runs.
    "playground": JobKind(playground.playground_job, roles=("generator",)),
    "replay_new": JobKind(replays.replay_new_job),
    "replay": JobKind(replays.replay_job, on_setback=replays.show_setback),
    "replay_moment": JobKind(
        replays.moment_job, roles=("judge",), lane="learning", on_setback=replays.show_setback
    ),
    "trial": JobKind(runner.experiment_job, lane="learning", on_setback=runner.show_setback),
    "experiment": JobKind(runner.experiment_job, lane="long", on_setback=runner.show_setback),
    # It names no role, since a batch that is paid for is collected even while the daily cap is reached.
    "backfill": JobKind(
        backfill.backfill_job, lane="learning", one_per_playbook=True, on_setback=backfill.show_setback
    ),
    # The later steps of learning go first, so that runs finish, and the screen knows the problems so far.
    "group": JobKind(
        handlers.group_job,
        roles=("curator",),
        lane="learning",
        one_per_playbook=True,
        on_setback=handlers.show_setback,
    ),
    "curate": JobKind(
        handlers.curate_job, roles=("curator",), lane="learning", on_setback=handlers.show_setback
    ),
    "reflect": JobKind(
        handlers.reflect_job,
        roles=("reflector", "curator"),
        lane="learning",
        on_setback=handlers.show_setback,
    ),
    "screen": JobKind(
        handlers.screen_job, roles=("screen",), lane="learning", on_setback=handlers.show_setback
    ),
    "upkeep": JobKind(upkeep.upkeep_job, lane="learning", one_per_playbook=True),
    "train_gate": JobKind(training.train_job, lane="long", one_per_playbook=True),
}
