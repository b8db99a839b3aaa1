"""Upkeep's step that learns field use from stored runs, and calibrates the local scorer on it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Count, Max

from agents.gate.fields import history
from agents.gate.fields.knowledge import Knowledge, Learner, Observed, Use, count
from agents.gate.fields.models import FieldTraining
from agents.gate.fields.scorer import PRIOR, context_names
from agents.gate.fields.state import FilterState
from agents.gate.fields.text import words
from agents.gate.scorers.local import probability
from playbooks.limits import clean
from playbooks.models import Playbook
from playbooks.serving import snapshots
from playbooks.text import digest, embeddings

RUNS = 1000
SCORED_RUNS = 300  # Each costs an embedding, and seven weights need no more.
FOLDS = 5
LEAST_USES = 30  # With fewer, the prior weights and the default threshold stay.
PRIOR_STRENGTH = 2.0
MISS_RATE = 0.01  # The share of used fields that may score below the threshold.
HIGHEST_THRESHOLD = 0.2  # Below scorer.UNTRACEABLE, so only a threshold set by hand drops such fields.
BINS = (0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0001)


def train(playbook: Playbook) -> dict[str, Any]:
    runs = playbook.runs.aggregate(Max("pk"), Count("transcript"))
    source = digest(str(runs), str(playbook.release), embeddings.model_name())
    earlier = FieldTraining.objects.filter(playbook=playbook).first()
    if earlier and earlier.source == source:
        return {"runs": earlier.report["runs"]}
    learner = Learner(history.past_runs(playbook, RUNS))
    if not learner.observed:
        return {"runs": 0}
    known = learner.knowledge()
    if earlier:
        known.inherit(Knowledge.load(earlier.learned))
    state = FilterState(known, snapshots.current(playbook))
    _find_named_values(learner, state)
    report = {"runs": len(learner.observed), **_calibrate(learner.observed, state)}
    save(playbook, known, source, report)
    return {"runs": report["runs"]}


@transaction.atomic
def save(playbook: Playbook, known: Knowledge, source: str, report: dict[str, Any]) -> None:
    playbook.lock()
    learned = clean(known.dump())  # A key inside a stored result can still spell a NUL.
    FieldTraining.objects.filter(playbook=playbook).delete()
    FieldTraining.objects.create(playbook=playbook, source=source, learned=learned, report=report)


def _find_named_values(learner: Learner, state: FilterState) -> None:
    for (tool, pattern), labels in learner.labels.items():
        if use := state.known.profiles[tool].get(pattern):
            texts = state.policy, state.scorer(tool, "").toolbox.prose
            use.value_named = any(
                prose.share(words.stems(label)) == 1 for label in labels if len(label) > 2 for prose in texts
            )


def _calibrate(observed: Sequence[Observed], state: FilterState) -> dict[str, Any]:
    """Fit the weights, and choose the threshold from scores of tasks that each fit did not see."""
    x, y, folds = _examples(observed, state)
    if min(y.sum(), len(y) - y.sum()) < LEAST_USES or len(set(folds)) < 2:
        return {}
    held_out = np.zeros(len(y))
    for fold in set(folds):
        held_out[folds == fold] = probability(x[folds == fold] @ _fit(x[folds != fold], y[folds != fold]))
    threshold = min(float(np.quantile(held_out[y == 1], MISS_RATE, method="lower")), HIGHEST_THRESHOLD)
    state.known.weights, state.known.threshold = _fit(x, y).tolist(), threshold
    placed = np.digitize(held_out, BINS)
    bins = [
        {"count": int(inside.sum()), "predicted": held_out[inside].mean(), "observed": y[inside].mean()}
        for inside in (placed == index for index in np.unique(placed))
    ]
    return {
        "examples": len(y),
        "threshold": threshold,
        "below": float((held_out < threshold).mean()),
        "missed": float((held_out[y == 1] < threshold).mean()),
        "error": sum(b["count"] * abs(b["predicted"] - b["observed"]) for b in bins) / len(y),
        "bins": bins,
    }


def _examples(observed: Sequence[Observed], state: FilterState) -> tuple[Any, Any, Any]:
    """One row for each field in each run. Its past use is counted from the other folds alone."""
    fold_of = [int(digest(run.task), 16) % FOLDS for run in observed]
    elsewhere = [count(r for r, f in zip(observed, fold_of, strict=True) if f != k) for k in range(FOLDS)]
    rows, labels, folds = [], [], []
    with_results = [(run, fold) for run, fold in zip(observed, fold_of, strict=True) if run.fields]
    for run, fold in with_results[:SCORED_RUNS]:
        scorers = {tool: state.scorer(tool, run.task) for tool in {tool for tool, _ in run.fields}}
        for (tool, pattern), in_run in run.fields.items():
            use = state.known.profiles[tool].get(pattern)
            if use and not use.protection:  # The scorer is never asked about the others.
                past = elsewhere[fold].get((tool, pattern), Use())
                use = replace(use, seen=past.seen, used=past.used)
                rows.append((1, *scorers[tool].signals(context_names(pattern, use), use)))
                labels.append(in_run.used)
                folds.append(fold)
    return np.array(rows, dtype=float), np.array(labels, dtype=float), np.array(folds)


def _fit(x: Any, y: Any) -> Any:
    """Logistic regression, pulled towards the prior. No signal but `noise` may count against a field."""
    from scipy import optimize  # Slow to import, and web processes never train.

    def loss(weights: Any) -> tuple[float, Any]:
        z, away = x @ weights, weights - PRIOR
        value = np.logaddexp(0, z).sum() - z @ y + PRIOR_STRENGTH * away @ away / 2
        return value, x.T @ (probability(z) - y) + PRIOR_STRENGTH * away

    bounds = [(None, None), *[(0, None)] * (len(PRIOR) - 2), (None, 0)]
    return optimize.minimize(loss, PRIOR, jac=True, bounds=bounds).x
