"""Skipping work whose inputs have not changed."""

from collections.abc import Iterator
from contextlib import contextmanager

from agents.models import Checkpoint
from playbooks.models import Playbook
from playbooks.text import digest


@contextmanager
def changed(playbook: Playbook, name: str, *inputs: object) -> Iterator[bool]:
    """Yields whether `inputs` have changed since a block of this name last ended without an error."""
    stamp = digest(*map(str, inputs))
    is_new = not Checkpoint.objects.filter(playbook=playbook, name=name, stamp=stamp).exists()
    yield is_new
    if is_new:
        Checkpoint.objects.update_or_create(playbook=playbook, name=name, defaults={"stamp": stamp})
