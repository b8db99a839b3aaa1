"""Skipping work whose inputs have not changed."""

from collections.abc import Iterator
from contextlib import contextmanager

from agents.models import Checkpoint
from playbooks.models import Playbook
from playbooks.text import digest


@contextmanager
def changed(playbook: Playbook, name: str, *inputs: object) -> Iterator[bool]:
    """Yields whether `inputs` have changed since a block of this name last ended without an error."""
    inputs = tuple(map(str, inputs))  # As they are now: the block may change them.
    is_due = is_new(playbook, name, *inputs)
    yield is_due
    if is_due:
        note(playbook, name, *inputs)


def is_new(playbook: Playbook, name: str, *inputs: object) -> bool:
    return not Checkpoint.objects.filter(playbook=playbook, name=name, stamp=_stamp(inputs)).exists()


def note(playbook: Playbook, name: str, *inputs: object) -> None:
    Checkpoint.objects.update_or_create(playbook=playbook, name=name, defaults={"stamp": _stamp(inputs)})


def _stamp(inputs: tuple[object, ...]) -> str:
    return digest(*map(str, inputs))
