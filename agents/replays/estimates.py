"""What a replay should cost, from the sizes of a few recent runs."""

from collections.abc import Sequence
from decimal import Decimal

from django.db.models import TextField
from django.db.models.functions import Cast, Length

from agents import llm
from agents.llm.prices import cost_of
from agents.llm.shapes import BYTES_PER_TOKEN, Usage
from agents.replays import moments, steps
from playbooks.models import Delta, Playbook, Transcript

MEASURED_RUNS = 5
SHARE_SENT = 0.6  # Of a run, about this much comes before a moment.
STEP_TOKENS, JUDGE_TOKENS = 400, 900  # Thinking included.


def count_moments(playbook: Playbook, deltas: Sequence[Delta]) -> int:
    """How many a replay of these deltas would take at most."""
    most_failures, most_successes = moments.how_many(len(deltas))
    kept = playbook.runs.filter(transcript__isnull=False)
    behind = kept.filter(supports__holder__in=deltas).values("pk")
    sighted = kept.filter(sightings__problem__supports__holder__in=deltas).values("pk")
    return behind.union(sighted)[:most_failures].count() + kept.filter(success=True)[:most_successes].count()


def estimate(playbook: Playbook, count: int, samples: int) -> float | None:
    """Dollars for `count` moments, or None if a model has no known price. No caching is assumed."""
    recent = Transcript.objects.filter(run__playbook=playbook).select_related("run").order_by("-pk")
    sized = recent.only("run").annotate(
        said=Length(Cast("messages", TextField())), defined=Length(Cast("tools", TextField()))
    )
    costs: list[Decimal] = []
    for transcript in sized[:MEASURED_RUNS]:
        history = int(transcript.said * SHARE_SENT) // BYTES_PER_TOKEN
        history += min(playbook.tokens, playbook.token_budget)
        _, model = steps.agent_for(transcript.run)
        step = Usage(history + transcript.defined // BYTES_PER_TOKEN, STEP_TOKENS)
        taking = cost_of(model, step) if model else Decimal(0)  # The team's endpoint bills the team.
        judging = cost_of(
            llm.model_for(playbook, "judge"), Usage(history + samples * STEP_TOKENS, JUDGE_TOKENS)
        )
        if taking is None or judging is None:
            return None
        costs.append(2 * samples * taking + judging)
    return round(float(count * sum(costs) / max(len(costs), 1)), 4)
