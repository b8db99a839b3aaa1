"""What learning from stored runs would do and cost under a playbook's settings, before any call is made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Avg, Count, Func, IntegerField, Q, TextField
from django.db.models.functions import Cast

from agents import llm
from agents.gate.scorers.jev import DOLLARS_PER_TOKEN
from agents.learning import cases
from agents.learning.screening import backfill, jev, triage
from agents.llm import batches
from agents.llm.prices import cost_of
from agents.llm.shapes import BYTES_PER_TOKEN, Usage
from playbooks.models import Playbook, Transcript
from playbooks.runs import backlog
from playbooks.text import plural

MEASURED_RUNS = 200
RECENT_CALLS, ENOUGH_CALLS = 100, 5


@dataclass(frozen=True)
class Part:
    """The calls of one role."""

    model: str
    calls: int
    each: Usage
    price: float | None  # Of one call.


@dataclass(frozen=True)
class Estimate:
    runs: int
    tokens: int
    dollars: float | None  # None if a model has no known price.
    models: str
    plan: str = ""  # What will happen, unless that is simply a reflection on every run.

    def __str__(self) -> str:
        rounded = int(float(f"{self.tokens:.2g}"))  # Two significant digits.
        tokens = f"{'up to ' if self.plan else ''}about {rounded:,} tokens"
        if self.dollars is None:
            return f"{tokens}, at no known price"
        if 0 < self.dollars < 0.01:
            return f"{tokens}, under $0.01"
        return f"{tokens}, ${self.dollars:,.2f}"


def estimate(playbook: Playbook, run_ids: Sequence[int], *, may_reflect: bool = True) -> Estimate:
    """Each reflection is a Reflector's call and a Curator's, with no retries and no discount for caching."""
    parts, plan = [], []
    if playbook.screen:
        unscreened = playbook.runs.filter(backlog.UNSCREENED, pk__in=run_ids).count()
        is_batched = len(run_ids) >= backlog.BULK and backfill.is_possible(playbook)
        parts.append(_screening(playbook, run_ids, unscreened, is_batched))
        plan.append(f"The screen reads up to {plural(unscreened, 'run')}.")
        if is_batched:
            plan.append(
                "They go in batches at half price, each of which can take up to a day. "
                "A run that no batch answers costs full price."
            )
    reflections, how = _reflections(playbook, run_ids) if may_reflect else (0, "None is reflected on.")
    parts += [_learning(playbook, role, run_ids, reflections) for role in ("reflector", "curator")]
    used = [part for part in parts if part.calls]
    is_priced = all(part.price is not None for part in used)
    return Estimate(
        runs=len(run_ids),
        tokens=sum(part.calls * (part.each.input_tokens + part.each.output_tokens) for part in used),
        dollars=sum(part.calls * (part.price or 0) for part in used) if is_priced else None,
        models=" and ".join(dict.fromkeys(part.model for part in used or parts)),
        plan="" if playbook.reflects_on_all else " ".join([*plan, how]),
    )


def price_readings(playbook: Playbook, since: datetime) -> dict[str, Part]:
    """By role, the calls that it would take to make a period's screenings, reflections and fixes."""
    runs = playbook.runs.filter(started_at__gte=since)
    run_ids = list(runs.values_list("pk", flat=True))
    read = runs.aggregate(screened=Count("screening"), reflected=Count("reflection"))
    fixes = playbook.deltas.filter(created_at__gte=since, support__gt=0).count()
    parts = {
        "screen": _screening(playbook, run_ids, read["screened"], is_batched=False),
        "reflector": _learning(playbook, "reflector", run_ids, read["reflected"]),
        "curator": _learning(playbook, "curator", run_ids, fixes),
    }
    return {role: part for role, part in parts.items() if part.calls}


def _learning(playbook: Playbook, role: str, run_ids: Sequence[int], calls: int) -> Part:
    model = llm.parse_model(llm.spec_for(playbook, role))
    usage = _usual_call(playbook, role, model)
    if role == "reflector":
        instructions = model.profile.assumed_for_runs[role].input_tokens
        room = model.profile.reflector_tokens - instructions
        usage = Usage(instructions + _mean_size(run_ids, room), usage.output_tokens)
    cost = cost_of(model, usage)
    return Part(str(model), calls, usage, None if cost is None else float(cost))


def _screening(playbook: Playbook, run_ids: Sequence[int], calls: int, is_batched: bool) -> Part:
    model = llm.parse_model(llm.spec_for(playbook, "screen"))
    read = model.profile.assumed_for_runs["screen"].input_tokens
    read += _mean_size(run_ids, model.profile.screen_tokens)
    if playbook.screen_with_jev:
        return Part(jev.model_name(), calls, Usage(read), read * DOLLARS_PER_TOKEN)
    usage = Usage(read, _usual_call(playbook, "screen", model).output_tokens)
    cost = batches.price(model, usage) if is_batched else cost_of(model, usage)
    return Part(str(model), calls, usage, None if cost is None else float(cost))


def _reflections(playbook: Playbook, run_ids: Sequence[int]) -> tuple[int, str]:
    """The most runs that would be reflected on, and a sentence that says why."""
    most, runs = len(run_ids), playbook.runs.filter(pk__in=run_ids)
    allowance = playbook.reflections_per_day
    if playbook.reflect_on == Playbook.ReflectOn.ALL:
        how = "Every run is reflected on."
    else:
        if not playbook.screen:  # What the screen will flag cannot be known beforehand, but the rest can.
            has_sign = Q(success=False) | Q(signals__len__gt=0) | ~Q(score_source="") | Q(signals=None)
            flagged = runs.filter(has_sign | cases.has_feedback_in()).count()
            most = flagged + math.ceil((most - flagged) * triage.SAMPLE_SHARE)
        how = f"Flagged runs and a small sample are reflected on: up to about {most:,}."
    if allowance is None:
        return most, how
    left = max(allowance - triage.used_today(playbook), 0)
    # A person's feedback is reflected on whatever the allowance.
    room = left + runs.filter(cases.has_feedback_in()).count()
    if room >= most:
        return most, how
    return room, (
        f"Up to {room:,} are reflected on, since {left:,} of today's allowance of {allowance:,} are left, "
        "and the rest are skipped. Runs that are read after midnight UTC draw on that day's allowance too."
    )


def _usual_call(playbook: Playbook, role: str, model: llm.Model) -> Usage:
    """The mean of the playbook's recent calls, or an assumption until it has a few."""
    calls = playbook.model_calls.filter(role=role, model=str(model), error="", output_tokens__gt=0)
    recent = calls.order_by("-created_at")[:RECENT_CALLS]
    if recent.count() < ENOUGH_CALLS:
        return model.profile.assumed_for_runs[role]
    means = recent.aggregate(read=Avg("input_tokens"), written=Avg("output_tokens"))
    return Usage(round(means["read"]), round(means["written"]))


def _mean_size(run_ids: Sequence[int], most: int) -> int:
    """A transcript's mean tokens, from an even spread of the runs. Long ones are condensed to `most`."""
    spread = run_ids[:: len(run_ids) // MEASURED_RUNS + 1]
    size = Func(Cast("messages", TextField()), function="octet_length", output_field=IntegerField())
    sizes = Transcript.objects.filter(run__in=spread).values_list(size, flat=True)
    tokens = [min(each // BYTES_PER_TOKEN, most) for each in sizes]
    return sum(tokens) // max(len(tokens), 1)
