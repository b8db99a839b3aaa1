"""What upkeep knows of a playbook's traffic and prices, in the few numbers that a context needs."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import pairwise
from statistics import fmean

from agents.gate import prices, thresholds
from agents.gate.models import GateSettings, Training
from agents.gate.prices import ASSUMED_MODEL, ASSUMED_PRICE, Price
from playbooks.models import Playbook

SAMPLE = 1000  # The newest runs, or contexts.
ENOUGH = 50  # Contexts, below which a measured rate is noise and the assumed one stands.
CACHE_LIFE = timedelta(minutes=5)


@dataclass(frozen=True)
class Profile:
    """The defaults are what is assumed until there is something to measure."""

    training: int | None = None
    threshold: float = thresholds.DEFAULT  # The calibrated one.
    miss_rate: float | None = None  # At most, of preloading on held-out tasks at the threshold in force.
    preload_tokens: float = 500
    turns: float = 1  # Calls to the model in a run.
    cache_hits: float = 0.92  # Contexts that find an unchanged playbook cached. This is the ACE paper's.
    cache_measured: bool = False
    runs_model: str = ""
    model: str = ASSUMED_MODEL
    price_source: str = "assumed"  # Or "list", or "given".
    rates: list[float] = field(default_factory=lambda: list(vars(ASSUMED_PRICE).values()))

    @property
    def is_well_trained(self) -> bool:
        return self.miss_rate is not None

    @property
    def price(self) -> Price:
        return Price(*self.rates)


def profile_of(playbook: Playbook, chosen: GateSettings) -> Profile:
    profile = Profile(**chosen.profile)
    if playbook.parent_id:
        # An experiment's copy has entries of its own, of which the parent's training knows nothing.
        return replace(profile, training=None, threshold=thresholds.DEFAULT, miss_rate=None)
    return profile


def measure(playbook: Playbook, chosen: GateSettings) -> Profile:
    runs = list(playbook.runs.order_by("-pk").values_list("message_count", "model")[:SAMPLE])
    turns = [max(messages // 2, 1) for messages, _ in runs if messages]  # Every other message is the model's.
    models = Counter(model for _, model in runs if model).most_common(1)
    profile = Profile(turns=fmean(turns or [1]), runs_model=models[0][0] if models else "")

    asked = list(playbook.contexts.order_by("-created_at").values_list("created_at", "release")[:SAMPLE])
    if len(asked) >= ENOUGH:
        hits = [new[0] - old[0] < CACHE_LIFE and new[1] == old[1] for new, old in pairwise(asked)]
        profile = replace(profile, cache_hits=fmean(hits), cache_measured=True)

    if training := Training.objects.filter(playbook=playbook).defer("arrays").first():
        report = training.report
        profile = replace(profile, training=training.pk, threshold=report["threshold"])
        if report["with_needs"] >= thresholds.WELL_TRAINED:
            in_force = profile.threshold if chosen.preload_threshold is None else chosen.preload_threshold
            point = thresholds.nearest_step(report["curve"], in_force)
            # A report stored by 0.1.0 lacks the upper bound until upkeep trains again.
            miss_rate = point.get("missed_at_most", point["missed"])
            profile = replace(profile, miss_rate=miss_rate, preload_tokens=point["tokens"])
    return priced(profile, chosen)


def priced(profile: Profile, chosen: GateSettings) -> Profile:
    model = chosen.model or profile.runs_model
    listed = prices.list_price(model) if model else None
    price, source = (listed, "list") if listed else (ASSUMED_PRICE, "assumed")
    if chosen.input_price is not None:
        price, source = price.scaled(chosen.input_price), "given"
    if not chosen.prompt_cache:
        price = price.uncached()
    name = ASSUMED_MODEL if source == "assumed" else model
    return replace(profile, model=name, price_source=source, rates=list(vars(price).values()))
