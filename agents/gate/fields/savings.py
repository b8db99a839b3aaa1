"""What the filter saved and cost, in tokens counted once. The gate's economics price them."""

from dataclasses import dataclass

from django.db.models import Count, Q, Sum

from agents.gate.fields.models import Filtering
from playbooks.insight.totals import Summed, Totals


@dataclass(frozen=True)
class ToolSavings:
    tool: str
    calls: int
    tokens_in: int  # As received.
    lossless_tokens: int
    dropped_tokens: int  # Net of the note.
    shadow_tokens: int
    scorer_cost: float
    misses: int
    miss_tokens: int
    faults: int


_SUMMED = ("tokens_in", "lossless_tokens", "dropped_tokens", "shadow_tokens", "scorer_cost")
BY_TOOL = Totals(
    "filtering",
    lambda playbook: Filtering.objects.filter(playbook=playbook),
    {
        "calls": Count("*"),
        **{f"all_{name}": Sum(name) for name in _SUMMED},
        "misses": Count("pk", filter=Q(missed=True)),
        "miss_tokens": Sum("tokens_in", filter=Q(missed=True)),
        "faults": Count("pk", filter=Q(faulted=True)),
    },
    key="tool",
)


def by_tool(summed: Summed) -> list[ToolSavings]:
    """From what `BY_TOOL` read."""
    return [
        ToolSavings(tool, *(sums[name] for name in BY_TOOL.figures))
        for tool, sums in sorted(summed.by_key.items())
    ]
