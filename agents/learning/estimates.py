"""What reflecting on stored runs would cost, before any call is made."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Avg, Func, IntegerField, TextField
from django.db.models.functions import Cast

from agents import llm
from agents.llm.prices import cost_of
from agents.llm.shapes import BYTES_PER_TOKEN, Usage
from playbooks.models import Playbook, Transcript

MEASURED_RUNS = 200
RECENT_CALLS, ENOUGH_CALLS = 100, 5
ROLES = ("reflector", "curator")


@dataclass(frozen=True)
class Estimate:
    runs: int
    tokens: int
    dollars: float | None  # None if a model has no known price.
    models: str

    def __str__(self) -> str:
        rounded = int(float(f"{self.tokens:.2g}"))  # Two significant digits.
        tokens = f"about {rounded:,} tokens"
        if self.dollars is None:
            return f"{tokens}, at no known price"
        if 0 < self.dollars < 0.01:
            return f"{tokens}, under $0.01"
        return f"{tokens}, ${self.dollars:,.2f}"


def estimate(playbook: Playbook, run_ids: Sequence[int]) -> Estimate:
    """A Reflector's call and a Curator's for each run, with no retries and no discount for caching."""
    models = {role: llm.parse_model(llm.spec_for(playbook, role)) for role in ROLES}
    usage = {role: _usual_call(playbook, role, model) for role, model in models.items()}
    prompt_tokens = _mean_prompt(run_ids, models["reflector"].profile)
    usage["reflector"] = Usage(prompt_tokens, usage["reflector"].output_tokens)
    costs = [cost_of(models[role], usage[role]) for role in ROLES]
    return Estimate(
        runs=len(run_ids),
        tokens=len(run_ids) * sum(call.input_tokens + call.output_tokens for call in usage.values()),
        dollars=None if None in costs else len(run_ids) * sum(float(cost or 0) for cost in costs),
        models=" and ".join(dict.fromkeys(map(str, models.values()))),
    )


def _usual_call(playbook: Playbook, role: str, model: llm.Model) -> Usage:
    """The mean of the playbook's recent calls, or an assumption until it has a few."""
    calls = playbook.model_calls.filter(role=role, model=str(model), error="", output_tokens__gt=0)
    recent = calls.order_by("-created_at")[:RECENT_CALLS]
    if recent.count() < ENOUGH_CALLS:
        return model.profile.assumed_for_runs[role]
    means = recent.aggregate(read=Avg("input_tokens"), written=Avg("output_tokens"))
    return Usage(round(means["read"]), round(means["written"]))


def _mean_prompt(run_ids: Sequence[int], profile: llm.Profile) -> int:
    """The Reflector's mean prompt, from an even spread of the runs. Long ones are condensed to its budget."""
    spread = run_ids[:: len(run_ids) // MEASURED_RUNS + 1]
    size = Func(Cast("messages", TextField()), function="octet_length", output_field=IntegerField())
    sizes = Transcript.objects.filter(run__in=spread).values_list(size, flat=True)
    instructions = profile.assumed_for_runs["reflector"].input_tokens
    prompts = [min(instructions + each // BYTES_PER_TOKEN, profile.reflector_tokens) for each in sizes]
    return sum(prompts) // max(len(prompts), 1)
