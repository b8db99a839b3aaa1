"""What the gate saved and cost, against sending everything. All of it is estimated, from counted tokens."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import Any

from django.db.models import Count, F, FloatField, Func, IntegerField, Q, Sum, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from agents.gate import modes
from agents.gate.fields import savings
from agents.gate.models import Fetch
from agents.gate.profiles import Profile
from playbooks.insight.totals import Totals
from playbooks.models import Playbook, Transcript
from playbooks.serving import snapshots

SAMPLED_RUNS = 50


def _stored(name: str) -> Cast:
    return Cast(KT(f"detail__{name}"), FloatField())


def _total(value: Any, mode: str = "") -> Sum:
    return Sum(value, filter=Q(mode=mode) if mode else None, output_field=FloatField())


CONTEXTS = Totals(
    "contexts",
    lambda playbook: playbook.contexts.all(),
    {
        "calls": Count("pk", filter=Q(mode="preload")),
        "sent": _total("tokens", "preload"),
        "whole": _total(_stored("whole"), "preload"),
        "whole_intact": _total(_stored("whole") * _stored("intact"), "preload"),
        "broken": _total(F("tokens") * (1 - _stored("intact")), "full"),
        "cost": _total(_stored("cost")),
        "faults": Count("pk", filter=Q(detail__has_key="fault")),
    },
)


@dataclass(frozen=True)
class Line:
    """One mechanism, or one tool. Money is in dollars."""

    name: str
    calls: int
    tokens: float  # Not sent, over all the turns that would have carried them, less those fetched back.
    saved: float
    lost_cache: float = 0
    misses: int = 0
    miss_cost: float = 0
    scorer_cost: float = 0
    faults: int = 0

    @property
    def net(self) -> float:
        return self.saved - self.lost_cache - self.miss_cost - self.scorer_cost


@dataclass(frozen=True)
class Ledger:
    mechanisms: list[Line]
    tools: list[Line]
    total: Line
    shadow_saving: float  # What shadow mode would have added, had nothing been missed.
    withholding_cost: float  # Cache hits lost to measuring effects, which is not the gate's doing.
    # The input price, per million tokens, below which the gate loses money. None if it loses at any price.
    break_even: float | None
    stored_until: datetime | None  # As in playbooks.insight.totals.


def ledger(playbook: Playbook, profile: Profile, since: datetime) -> Ledger:
    price = profile.price
    conversation = _conversation_tokens(playbook)
    contexts, filterings = CONTEXTS.read(playbook, since), savings.BY_TOOL.read(playbook, since)
    by_tool = savings.by_tool(filterings)
    # A payload arrives, on average, half-way through a run, and is sent with each turn after that.
    later = max(profile.turns / 2, 1)
    extra_turn = conversation * price.read / 1e6

    def filtering(
        name: str, rows: list[savings.ToolSavings], lossless: bool = True, drops: bool = True
    ) -> Line:
        tokens = sum(row.lossless_tokens * lossless + row.dropped_tokens * drops for row in rows)
        fetched, misses, scorer_cost, faults = (
            sum(getattr(row, figure) for row in rows) * drops
            for figure in ("miss_tokens", "misses", "scorer_cost", "faults")
        )
        return Line(
            name,
            calls=sum(row.calls for row in rows),
            tokens=(tokens - fetched) * later,
            saved=price.carry(tokens, later),
            misses=misses,
            miss_cost=price.carry(fetched, later) + misses * extra_turn,
            scorer_cost=scorer_cost,
            faults=faults,
        )

    sums = contexts.by_key.get("", Counter())
    preloading, withholding_cost = _preloading(playbook, profile, since, sums, extra_turn)
    mechanisms = [
        preloading,
        filtering("Compact payloads", by_tool, drops=False),
        filtering("Dropped fields", by_tool, lossless=False),
    ]
    summed = ("tokens", "saved", "lost_cache", "misses", "miss_cost", "scorer_cost", "faults")
    total = Line(
        "Total",
        calls=preloading.calls + mechanisms[1].calls,
        **{name: sum(getattr(line, name) for line in mechanisms) for name in summed},
    )
    gain = total.net + total.scorer_cost  # In proportion to the model's price, as the scorer's cost is not.
    return Ledger(
        mechanisms,
        sorted((filtering(row.tool, [row]) for row in by_tool), key=lambda line: -line.net),
        total,
        price.carry(sum(row.shadow_tokens for row in by_tool), later),
        withholding_cost,
        price.input * total.scorer_cost / gain if gain > 0 else None,
        contexts.stored_until or filterings.stored_until,
    )


def saving_a_task(playbook: Playbook, profile: Profile, tokens: float) -> float:
    """Dollars saved by preloading this many tokens, before misses."""
    snapshot = snapshots.current(playbook)
    whole = min(snapshot.tokens, playbook.token_budget)
    intact = modes.intact(snapshot, playbook) if whole == snapshot.tokens else 0
    cached = profile.cache_hits * intact
    price, turns = profile.price, profile.turns
    return price.carry(whole, turns, cached=cached) - price.carry(tokens, turns)


def _preloading(
    playbook: Playbook, profile: Profile, since: datetime, sums: Counter[str], extra_turn: float
) -> tuple[Line, float]:
    misses = Fetch.objects.filter(playbook=playbook, created_at__gte=since).aggregate(
        count=Count("pk"), fetched=Sum("tokens", default=0)
    )
    price, turns = profile.price, profile.turns
    # What a token that matches the cached text saves, in a run, over one that does not.
    discount = price.carry(1, turns) - price.carry(1, turns, cached=profile.cache_hits)
    line = Line(
        "Preloading",
        calls=sums["calls"],
        tokens=(sums["whole"] - sums["sent"] - misses["fetched"]) * turns,
        saved=price.carry(sums["whole"] - sums["sent"], turns),
        lost_cache=sums["whole_intact"] * discount,
        misses=misses["count"],
        miss_cost=price.carry(misses["fetched"], turns) + misses["count"] * extra_turn,
        scorer_cost=sums["cost"],
        faults=sums["faults"],
    )
    return line, sums["broken"] * discount


def _conversation_tokens(playbook: Playbook) -> float:
    """What the extra turn that a miss takes must read again: half a run's messages, on average."""
    newest = Transcript.objects.filter(run__playbook=playbook, run__message_count__gt=0).order_by("-run")
    size = Func(Cast("messages", TextField()), function="octet_length", output_field=IntegerField())
    sizes = list(newest.annotate(size=size).values_list("size", flat=True)[:SAMPLED_RUNS])
    return fmean(sizes or [0]) / 4 / 2  # Four bytes make a token.
