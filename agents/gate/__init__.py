"""Deciding what enters an agent's context."""

from playbooks.selection import whole_or_nearest as select

__all__ = ["select"]
