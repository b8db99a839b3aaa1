"""Choosing a task's entries, and saying why."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from agents.gate import config, modes, scorer_cache, scorers, thresholds
from agents.gate.models import GateSettings
from agents.gate.profiles import Profile, profile_of
from agents.gate.scorers import Candidate
from agents.gate.scorers.jev import Jev
from playbooks.rendering import HANDLE, Served
from playbooks.serving import candidates
from playbooks.serving.selection import Explanation, Selection, SelectionRequest, fit, likeliest
from playbooks.text import count_tokens, excerpt

JEV = Jev("Does this playbook entry apply to the request in `task`? Entry: {candidate}")
JEV_TASK_CHARS = 8000
LISTED = 20  # Documents.
LIST_HEADING = "\n## Documents not loaded\nIf one applies, fetch it first: fetch_document(key).\n"
HASTY_EMBEDDINGS = 12  # For a playbook served whole, the scores only explain, and are not worth a wait.


@dataclass(frozen=True)
class Scored:
    probabilities: NDArray[np.float64]
    threshold: float
    scorer: str = "local"
    cost: float = 0.0
    fault: str = ""


def choose(request: SelectionRequest) -> Selection:
    snapshot = request.snapshot
    if not snapshot.entries:
        return Selection([], "full", explanation=Explanation("The playbook has no entries."))
    settings = config.settings_of(request.playbook)
    profile = profile_of(request.playbook, settings)
    choice = modes.choose_mode(request, settings, profile)
    mode = choice.mode
    scored = _score(request, settings, profile, mode)
    probabilities = scored.probabilities
    ranked = likeliest(probabilities, candidates.LIKELIEST + len(snapshot.pinned))

    bar, footer = 0.0, ""
    if mode == "full":
        chosen = list(range(len(snapshot.entries)))
    else:
        if mode == "preload":
            bar = scored.threshold
            if scored.scorer == "local" and profile.is_well_trained:
                bar = thresholds.bar(probabilities[ranked[~np.isin(ranked, snapshot.pinned)]], bar)
        chosen, footer = fill(request, probabilities, bar)

    explanation = Explanation(
        why=choice.why,
        scorer=scored.scorer,
        whole=min(snapshot.tokens, request.budget),
        intact=modes.intact(snapshot, request.playbook) if request.fits_whole else 0,
        threshold=scored.threshold if mode == "preload" else None,
        cost=scored.cost or None,
        fault=scored.fault or None,
    )
    top, loaded = ranked[: candidates.LIKELIEST].tolist(), set(chosen)
    reasons = {}
    for index in [*top, *chosen[: candidates.MOST]]:
        if snapshot.entries[index].pinned:
            reasons[index] = "pinned"
        elif index in loaded:
            reasons[index] = _why_loaded(mode, probabilities[index] >= scored.threshold)
        elif probabilities[index] < bar:
            reasons[index] = "below"
        else:
            reasons[index] = _which_limit(request, probabilities, chosen, index)
    return Selection(chosen, mode, footer, explanation, candidates.Ranking(probabilities, top, reasons))


def fill(request: SelectionRequest, probabilities: NDArray[np.float64], bar: float) -> tuple[list[int], str]:
    """The entries that reach the bar and fit, and the list of documents that follows them."""
    chosen, room = fit(request, probabilities, bar)
    footer = _list_documents(request, probabilities, chosen, room if chosen else request.budget)
    return chosen, footer


def _why_loaded(mode: str, has_cleared: bool) -> str:
    if mode == "preload":
        return "cleared" if has_cleared else "runner_up"
    return "whole" if mode == "full" else "nearest"


def _which_limit(
    request: SelectionRequest, probabilities: NDArray[np.float64], chosen: list[int], index: int
) -> str:
    """The limit that kept out an entry which was likely enough."""
    if not request.max_entries or len(chosen) < request.max_entries:
        return "budget"
    last = chosen[-1]
    is_outranked = request.snapshot.entries[last].pinned or probabilities[index] <= probabilities[last]
    return "max_entries" if is_outranked else "budget"


def describe(entry: Served) -> str:
    """Imported entries often have no summary."""
    return entry.summary or entry.content


def _score(request: SelectionRequest, settings: GateSettings, profile: Profile, mode: str) -> Scored:
    local = scorer_cache.local_scorer(request.snapshot, profile.training)
    if mode == "full":
        probabilities, fault = local.score_all(request.task, inline=HASTY_EMBEDDINGS)
    else:
        probabilities, fault = local.score_all(request.task)
    given = settings.preload_threshold
    scored = Scored(probabilities, profile.threshold if given is None else given, fault=fault)
    if settings.scorer != GateSettings.Scorer.JEV or mode == "full":
        return scored

    entries = request.snapshot.entries
    shortlist = np.sort(likeliest(probabilities, modes.SHORTLIST))
    asked = [Candidate(entries[index].key, describe(entries[index])) for index in shortlist]
    answer = scorers.score(JEV, {"task": request.task[:JEV_TASK_CHARS]}, asked)
    if answer.fault:  # A threshold that was set for Jev's probabilities does not suit these.
        return replace(scored, threshold=profile.threshold, cost=answer.cost, fault=answer.fault)
    # Those not asked about rank below the rest, in the local order.
    merged = probabilities * 1e-9
    merged[shortlist] = answer.probabilities
    return Scored(merged, thresholds.JEV_DEFAULT if given is None else given, "jev", answer.cost)


def _list_documents(
    request: SelectionRequest, probabilities: NDArray[np.float64], chosen: list[int], room: int
) -> str:
    snapshot = request.snapshot
    left = np.setdiff1d(snapshot.documents, chosen)
    room -= count_tokens(LIST_HEADING)
    lines = {}
    for index in left[likeliest(probabilities[left], LISTED)]:
        entry = snapshot.entries[index]
        name = entry.key if request.keys else f"{HANDLE}{entry.entry_id}"
        line = f"- {name}: {excerpt(describe(entry), 100 if entry.summary else 60)}\n"
        if (room := room - count_tokens(line)) < 0:
            break
        lines[index] = line
    # In the playbook's order, so that tasks that load the same entries get the same text.
    return LIST_HEADING + "".join(lines[index] for index in sorted(lines)) if lines else ""
