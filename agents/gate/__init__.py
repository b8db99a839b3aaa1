"""Deciding what enters an agent's context."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playbooks.selection import Request, Selection


def select(request: "Request") -> "Selection":
    """The selector behind every context."""
    # Django imports this package before models may be.
    from agents.gate.preloading import choose

    return choose(request)
