"""What people do to production. No model and no schedule calls any of this."""

from django.db import transaction
from django.utils import timezone

from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Canary, Playbook
from playbooks.models.rollouts import production_moved
from playbooks.review import releases


def current_canary(playbook: Playbook) -> Canary | None:
    """The one that is running, or that halted and that nobody has moved on from."""
    return playbook.canaries.filter(is_current=True).first()


def describe_state(playbook: Playbook) -> str:
    """A caller sends this back as `saw`, so that nobody acts on a rollout that has moved on since."""
    canary = current_canary(playbook)
    told = f"production is on release {playbook.production}"
    return f"{told}, and {canary} is {canary.status} at {canary.share * 100:g}%" if canary else told


@transaction.atomic
def promote(
    playbook: Playbook, number: int, actor: Actor, share: float | None = None, *, saw: str = ""
) -> None:
    """Serve a release, earlier or later, to all of production or to a share of its conversations.

    The share 0, or production's own release, ends a canary and leaves production where it is.
    """
    actor.require("promote")
    share = 1 if share is None else share
    if not 0 <= share <= 1:
        raise Invalid("share is a number from 0 to 1.")
    playbook.lock()
    if not playbook.staged:
        raise Conflict(f"Every approval in {playbook.slug} is live already. Turn on `staged` to promote.")
    if saw and saw != (state := describe_state(playbook)):
        raise Conflict(f"This changed after you saw it: {state}. Look at it again.")
    if number:  # 0 stands for the empty playbook before the first release.
        releases.get_release(playbook, number)
    if 0 < share < 1:
        _start_canary(playbook, number, share, actor)
        return
    _end_canary(playbook, actor, promoted=number if share else None)
    if share and number != playbook.production:
        move = "Promoted" if number > playbook.production else "Took production back to"
        audit.record(playbook, actor, "promote", f"{move} release {number}, from {playbook.production}")
        move_production(playbook, number, actor)


def apply_setting(playbook: Playbook, actor: Actor) -> None:
    """`staged` was just turned on or off. Either way, production is the newest release for now."""
    _end_canary(playbook, actor)
    if playbook.staged:  # Until now, production had each release as it came.
        playbook.promoted = playbook.release
    move_production(playbook, playbook.release, actor)


def move_production(playbook: Playbook, number: int, actor: Actor) -> None:
    """The caller holds the playbook's lock."""
    previous, playbook.promoted = playbook.promoted, number
    playbook.save(update_fields=["promoted"])
    promotion = playbook.promotions.create(release=number if playbook.staged else None, author=actor.name)
    if number != previous:
        production_moved.send(Playbook, promotion=promotion, previous=previous)


def _start_canary(playbook: Playbook, number: int, share: float, actor: Actor) -> None:
    if number == playbook.production:
        raise Conflict(f"Release {number} is production's already, so a canary would compare it with itself.")
    canary = current_canary(playbook)
    if canary and canary.is_running and canary.release == number:
        if canary.share == share:
            return
        canary.share = share  # Its runs so far still count: each has the share that it was drawn at.
        canary.save(update_fields=["share"])
    else:
        _end_canary(playbook, actor)
        playbook.canaries.create(release=number, baseline=playbook.production, share=share, author=actor.name)
    audit.record(playbook, actor, "canary", f"Served release {number} to {share * 100:g}% of production")


def _end_canary(playbook: Playbook, actor: Actor, promoted: int | None = None) -> None:
    canary = current_canary(playbook)
    if canary is None:
        return
    if canary.is_running:
        canary.status = Canary.Status.PROMOTED if canary.release == promoted else Canary.Status.STOPPED
        canary.ended_at = timezone.now()
        if canary.status == Canary.Status.STOPPED:
            audit.record(playbook, actor, "canary", f"Stopped {canary}")
    canary.is_current = False
    canary.save(update_fields=["status", "ended_at", "is_current"])
