"""Deciding what enters an agent's context."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playbooks.serving.selection import Selection, SelectionRequest


def select(request: "SelectionRequest") -> "Selection":
    """The selector behind every context."""
    # Django imports this package before models may be.
    from agents.gate.preloader import choose

    return choose(request)
