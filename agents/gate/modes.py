"""Whether a task gets the whole playbook, the nearest entries, or only those that clear the threshold."""

from dataclasses import dataclass

from agents.gate.models import GateSettings
from agents.gate.profiles import Profile
from agents.gate.scorers import jev
from playbooks.models import Playbook
from playbooks.serving.selection import SelectionRequest
from playbooks.serving.snapshots import Snapshot

ASSUMED_MISS_RATE = 0.45  # Untrained; about what the benchmark's tuning split shows.
MISS_PRICE = 2  # A miss is priced as two attempts at the task, with the whole playbook and no cache.
LEAST_ATTEMPT = 8000  # Tokens. A small playbook does not make another attempt cheap.
LEAST_MISS_RATE = 0.05  # Past tasks with no miss do not rule out a new kind of task.
SHORTLIST = 200  # Entries that Jev is asked about.
QUESTION_TOKENS = 70
DEFAULT_BUDGET = Playbook._meta.get_field("token_budget").default


@dataclass(frozen=True)
class ModeChoice:
    mode: str  # "full", "nearest" or "preload"
    why: str


def choose_mode(request: SelectionRequest, chosen: GateSettings, profile: Profile) -> ModeChoice:
    playbook, snapshot = request.playbook, request.snapshot
    if playbook.selection == Playbook.Selection.PRELOAD:
        return ModeChoice("preload", "The playbook is set to preload.")
    if request.fits_whole:
        if playbook.selection == Playbook.Selection.FULL:
            return ModeChoice("full", "The playbook is set to be served whole, and it fits.")
        usual, name = "full", "the whole playbook"
        cached = profile.cache_hits * intact(snapshot, playbook)
    else:
        limited = request.limits_given or playbook.max_entries or playbook.token_budget < DEFAULT_BUDGET
        if playbook.selection == Playbook.Selection.FULL or limited or not profile.is_well_trained:
            return ModeChoice(
                "nearest", "The whole playbook does not fit, so the likeliest entries were taken."
            )
        usual, name, cached = "nearest", "filling the budget", 0

    price, tokens = profile.price, min(snapshot.tokens, request.budget)
    whole = price.carry(tokens, profile.turns, cached=cached)
    miss_rate = ASSUMED_MISS_RATE if profile.miss_rate is None else max(profile.miss_rate, LEAST_MISS_RATE)
    missing = miss_rate * MISS_PRICE * max(tokens, LEAST_ATTEMPT)
    preload = price.carry(profile.preload_tokens + missing, profile.turns)
    if chosen.scorer == GateSettings.Scorer.JEV:
        preload += min(len(snapshot.entries), SHORTLIST) * QUESTION_TOKENS * jev.DOLLARS_PER_TOKEN
    why = f"Expected cost a task: ${whole:.4f} for {name}, ${preload:.4f} for preloading with its misses."
    return ModeChoice("preload" if preload < whole else usual, why)


def intact(snapshot: Snapshot, playbook: Playbook) -> float:
    """The chance that withholding leaves the whole playbook's text as the cache has it."""
    rate = playbook.withhold_rate
    exposed = len(snapshot.entries) - len({*snapshot.pinned, *snapshot.documents.tolist()}) if rate else 0
    if not exposed:
        return 1.0
    # A prompt cache is read only up to a breakpoint, and the playbook is one block: any gap loses it all.
    return float((1 - rate) ** exposed)
