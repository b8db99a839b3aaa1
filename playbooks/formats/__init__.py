"""Playbook files in and out, one module a format. docs/formats.md describes each."""

from playbooks.errors import Invalid
from playbooks.files import read_text
from playbooks.formats import ace
from playbooks.formats.ace import write_ace
from playbooks.formats.outline import Item, Outline

__all__ = ["Item", "Outline", "read_playbook", "write_ace"]


def read_playbook(data: bytes, name: str = "") -> Outline:
    text = read_text(data)
    if not ace.recognises(text, name):
        raise Invalid("This is not a playbook in a known format. Known formats: ACE text.")
    return ace.read_ace(text)
