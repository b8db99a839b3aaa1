"""The trail of who changed what."""

from playbooks.actors import Actor
from playbooks.models import Event, Playbook, Release


def record(
    playbook: Playbook | None, actor: Actor, action: str, summary: str, release: Release | None = None
) -> Event:
    return Event.objects.create(
        playbook=playbook, actor=actor.name, action=action, summary=summary, release=release
    )
