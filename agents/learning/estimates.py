"""What reflecting on stored runs would cost, before any call is made."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings
from django.db.models import Avg, Func, IntegerField, TextField
from django.db.models.functions import Cast

from agents import llm
from agents.learning import reflector
from agents.llm.choice import DEFAULT_MODEL
from agents.llm.prices import cost_of
from agents.llm.shapes import BYTES_PER_TOKEN, Usage
from playbooks.models import Playbook, Transcript

MEASURED_RUNS = 200
RECENT_CALLS, ENOUGH_CALLS = 100, 5
# Tokens, for the full prompts and the compact ones. The frame is the Reflector's prompt without the run.
# The rest are assumptions, which the playbook's own calls replace once it has a few.
FRAME = (2000, 600)
ASSUMED = {"reflector": ((0, 800), (0, 250)), "curator": ((4000, 600), (700, 150))}


@dataclass(frozen=True)
class Estimate:
    runs: int
    tokens: int
    dollars: float | None  # None if a model has no known price.
    models: str

    def __str__(self) -> str:
        tokens = f"about {int(float(f'{self.tokens:.2g}')):,} tokens"
        if self.dollars is None:
            return f"{tokens}, at no known price"
        return f"{tokens}, {'under $0.01' if 0 < self.dollars < 0.01 else f'${self.dollars:,.2f}'}"


def estimate(playbook: Playbook, run_ids: Sequence[int]) -> Estimate:
    """A Reflector's call and a Curator's for each run, with no retries and no discount for caching."""
    models = {role: _model(playbook, role) for role in ASSUMED}
    usage = {role: _usual_call(playbook, role, model) for role, model in models.items()}
    usage["reflector"] = _prompt(playbook, run_ids, models["reflector"]), usage["reflector"][1]
    costs = [cost_of(models[role], Usage(*tokens)) for role, tokens in usage.items()]
    return Estimate(
        runs=len(run_ids),
        tokens=len(run_ids) * sum(map(sum, usage.values())),
        dollars=None if None in costs else len(run_ids) * sum(float(cost or 0) for cost in costs),
        models=" and ".join(dict.fromkeys(map(str, models.values()))),
    )


def _model(playbook: Playbook, role: str) -> llm.Model:
    try:
        return llm.model_for(playbook, role)
    except llm.Paused:  # The runs would wait, and be paid for once a model is set up.
        return llm.parse_model(playbook.models.get(role) or DEFAULT_MODEL)


def _usual_call(playbook: Playbook, role: str, model: llm.Model) -> tuple[int, int]:
    calls = playbook.model_calls.filter(role=role, model=str(model), error="", output_tokens__gt=0)
    recent = calls.order_by("-created_at")[:RECENT_CALLS]
    if recent.count() < ENOUGH_CALLS:
        return ASSUMED[role][model.compact]
    means = recent.aggregate(read=Avg("input_tokens"), written=Avg("output_tokens"))
    return round(means["read"]), round(means["written"])


def _prompt(playbook: Playbook, run_ids: Sequence[int], model: llm.Model) -> int:
    """The Reflector's mean prompt, from an even spread of the runs. Long ones are condensed to its budget."""
    spread = run_ids[:: len(run_ids) // MEASURED_RUNS + 1]
    size = Func(Cast("messages", TextField()), function="octet_length", output_field=IntegerField())
    sizes = Transcript.objects.filter(run__in=spread).values_list(size, flat=True)
    budget = settings.FILMROOM_TRACE_BUDGET or (
        reflector.COMPACT_BUDGET if model.compact else reflector.BUDGET
    )
    prompts = [min(FRAME[model.compact] + each // BYTES_PER_TOKEN, budget) for each in sizes]
    return sum(prompts) // max(len(prompts), 1)
