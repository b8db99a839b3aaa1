"""Starting, ending and cancelling replays, and keeping the regression set."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from agents import llm
from agents.experiments import trials
from agents.replays import estimates
from agents.replays.models import Comparison, Moment, Replay
from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.models import Delta, Playbook
from playbooks.review import proposals, releases
from playbooks.text import plural

SAMPLES, MOST_SAMPLES = 3, 10
Status = Replay.Status


def replay_deltas(
    playbook: Playbook, ids: Sequence[int], actor: Actor, *, cap: float | None = None, samples: int = SAMPLES
) -> Replay:
    """Try pending deltas together, on the newest release."""
    actor.require("review")
    deltas = trials.triable(playbook, ids, "replay")
    if not (count := estimates.count_moments(playbook, deltas)):
        raise Invalid("There is nothing to replay: no stored run is behind this, and none is a success.")
    versions = proposals.versions_of(deltas)
    return _start(playbook, actor, count, cap, samples, deltas, base=playbook.release, versions=versions)


def check_release(
    playbook: Playbook, number: int, actor: Actor, *, cap: float | None = None, samples: int = SAMPLES
) -> Replay:
    """Try a release on the saved moments, against production or, if it is production, the one before."""
    actor.require("review")
    releases.get_release(playbook, number)
    if not (count := saved_moments(playbook).count()):
        raise Invalid("No moment is saved yet. Save some from a replay of a delta.")
    base = number - 1 if number == playbook.production else playbook.production
    return _start(playbook, actor, count, cap, samples, [], base=base, release=number)


def _start(
    playbook: Playbook,
    actor: Actor,
    count: int,
    cap: float | None,
    samples: int,
    deltas: Sequence[Delta],
    **subject: Any,
) -> Replay:
    """Asking again while the same replay is unfinished returns that one."""
    if not 1 <= samples <= MOST_SAMPLES:
        raise Invalid(f"samples is from 1 to {MOST_SAMPLES}.")
    if cap is not None and not 0 < cap <= playbook.replay_cap:
        raise Invalid(f"cap is above 0, and at most the playbook's replay_cap of {playbook.replay_cap:g}.")
    if missing := llm.what_is_missing(playbook, "judge", "generator"):
        raise Invalid(f"A replay needs a model. {missing}")
    estimate = estimates.estimate(playbook, count, samples)
    with transaction.atomic():
        playbook.lock()
        if running := playbook.replays.filter(status__in=Replay.ACTIVE, **subject).first():
            return running
        replay = playbook.replays.create(
            author=actor.name, cap=cap or playbook.replay_cap, samples=samples, estimate=estimate, **subject
        )
        replay.deltas.set(deltas)
        jobs.enqueue("replay", playbook, str(replay.pk), {"replay": replay.pk})
    return replay


def get_replay(playbook: Playbook, pk: int) -> Replay:
    if (replay := playbook.replays.filter(pk=pk).first()) is None:
        raise NotFound(f"{playbook.slug} has no replay {pk}.")
    return replay


def cancel(replay: Replay, actor: Actor) -> None:
    actor.require("review")
    if not end(replay, Status.CANCELLED, f"Cancelled by {actor.name}.") and replay.status != Status.CANCELLED:
        raise Conflict("This replay has ended already.")


@transaction.atomic
def end(replay: Replay, status: str, error: str = "") -> bool:
    """Returns whether it was still under way. Its deltas are shown, if they were held back for it."""
    unfinished = Replay.objects.filter(pk=replay.pk, status__in=Replay.ACTIVE)
    has_ended = unfinished.update(status=status, error=error)
    replay.deltas.exclude(held_until=None).update(held_until=None)
    replay.refresh_from_db()
    return bool(has_ended)


@transaction.atomic
def end_if_complete(replay: Replay) -> None:
    """A replay in which no moment got a result has failed."""
    # Without the lock, the last two moments could each find the other unfinished.
    if not Replay.objects.select_for_update(no_key=True).filter(pk=replay.pk).first():
        return
    comparisons = replay.comparisons.all()
    if comparisons.filter(result="").exists():
        return
    if comparisons.exclude(result=Comparison.Result.FAILED).exists():
        end(replay, Status.DONE)
    else:
        cause = comparisons.values_list("error", flat=True).last()
        end(replay, Status.FAILED, cause or "None of the stored runs has a step of the agent to replay.")


def saved_moments(playbook: Playbook) -> QuerySet[Moment]:
    return Moment.objects.filter(transcript__run__playbook=playbook, is_saved=True)


@transaction.atomic
def set_saved(playbook: Playbook, ids: Sequence[int], is_saved: bool, actor: Actor) -> None:
    """Add moments to the regression set, or take them out."""
    actor.require("review")
    moments = Moment.objects.filter(transcript__run__playbook=playbook, pk__in=ids)
    if missing := set(ids) - set(moments.values_list("pk", flat=True)):
        raise NotFound(f"{playbook.slug} has no moment {min(missing)}. Its run may have expired.")
    if count := moments.exclude(is_saved=is_saved).update(is_saved=is_saved):
        did = "Saved {} to the regression set" if is_saved else "Took {} out of the regression set"
        audit.record(playbook, actor, "configure", did.format(plural(count, "moment")))
