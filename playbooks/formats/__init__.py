"""Playbook files in and out, one module a format. docs/formats.md describes each."""

from playbooks.formats.ace import write_ace
from playbooks.formats.detection import read_playbook, read_playbook_folder
from playbooks.formats.markdown import write_markdown
from playbooks.formats.outline import Item, Outline, Stamp
from playbooks.formats.skills import is_exported_skill, write_skills

NAMES = {
    "ace": "ACE text",
    "kayba": "a Kayba skillbook",
    "markdown": "Markdown",
    "skills": "Agent Skills",
    "filmroom": "a Filmroom archive",
}

__all__ = [
    "NAMES",
    "Item",
    "Outline",
    "Stamp",
    "is_exported_skill",
    "read_playbook",
    "read_playbook_folder",
    "write_ace",
    "write_markdown",
    "write_skills",
]
