"""What an agent calls an entry: its key, or with `citations` off a handle that is good only for asking."""

import re

from playbooks.limits import clean
from playbooks.models import Entry, Playbook
from playbooks.rendering import HANDLE


def name_of(playbook: Playbook, entry: Entry) -> str:
    return entry.key if playbook.citations else f"{HANDLE}{entry.pk}"


def key_for(playbook: Playbook, name: str) -> str:
    """The key that a handle stands for. Any other name is returned as it is, and so is an entry's own key."""
    name = clean(name)
    handle = re.fullmatch(rf"{re.escape(HANDLE)}(\d{{1,18}})", name, re.ASCII)
    if handle is None or playbook.entries.filter(key=name).exists():
        return name
    return playbook.entries.filter(pk=handle[1]).values_list("key", flat=True).first() or name
