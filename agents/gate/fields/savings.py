"""What the filter saved and cost, in tokens counted once. The gate's economics price them."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, Sum

from agents.gate.fields.models import Filtering
from playbooks.models import Playbook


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


def by_tool(playbook: Playbook, since: datetime) -> list[ToolSavings]:
    summed = ("tokens_in", "lossless_tokens", "dropped_tokens", "shadow_tokens", "scorer_cost")
    figures = {
        "calls": Count("pk"),
        **{f"all_{name}": Sum(name) for name in summed},
        "misses": Count("pk", filter=Q(missed=True)),
        "miss_tokens": Sum("tokens_in", filter=Q(missed=True), default=0),
        "faults": Count("pk", filter=Q(faulted=True)),
    }
    rows = Filtering.objects.filter(playbook=playbook, created_at__gte=since).values("tool").order_by("tool")
    return [ToolSavings(*row) for row in rows.annotate(**figures).values_list("tool", *figures)]
