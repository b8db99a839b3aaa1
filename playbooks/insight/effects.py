"""Measuring what each entry does to verified outcomes, from runs where chance decided if it was served."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db import transaction
from django.db.models import F, Q

from playbooks.insight.statistics import Draws, Effect, estimate_effects
from playbooks.models import VERIFIED, Entry, Evidence, Playbook
from playbooks.models.bulk import update_rows


def measure(playbook: Playbook) -> dict[str, int]:
    """Write every live entry's effect afresh. Returns how many have each verdict."""
    digests = dict(playbook.entries.live().values_list("pk", "revision__digest"))
    effects = estimate_effects(dict(_draws_by_entry(playbook)), playbook.withhold_rate)
    _store(playbook, effects, digests)
    return dict(Counter(effect.verdict for effect in effects.values()))


def _draws_by_entry(playbook: Playbook) -> Iterator[tuple[int, Draws]]:
    randomised = Evidence.objects.filter(
        Q(served=True) | Q(withheld=True),
        entry__playbook=playbook,
        withhold_rate__gt=0,
        revision__digest=F("entry__revision__digest"),
    )
    run_ids, outcomes = _draws(playbook)
    if not len(run_ids):
        return
    by_entry = randomised.values_list("entry_id").annotate(
        runs=ArrayAgg("run_id"), arms=ArrayAgg("withheld"), rates=ArrayAgg("withhold_rate")
    )
    for entry_id, runs, withheld, rates in by_entry.iterator(chunk_size=20):
        _, draws, rows = np.intersect1d(run_ids, runs, assume_unique=True, return_indices=True)
        if len(draws):
            yield entry_id, Draws.of(outcomes[draws], np.array(withheld)[rows], np.array(rates)[rows])


def _draws(playbook: Playbook) -> tuple[Any, Any]:
    """For each draw, its first verified run and its share of successes.

    Runs that share a context share its luck, so together they are one observation.
    """
    verified = playbook.runs.filter(source__in=VERIFIED, draw__isnull=False).order_by("pk")
    draws: dict[object, tuple[int, list[bool]]] = {}
    for pk, draw, success in verified.values_list("pk", "draw", "success").iterator(chunk_size=10_000):
        draws.setdefault(draw, (pk, []))[1].append(bool(success))
    return (
        np.array([pk for pk, _ in draws.values()], dtype=np.int64),
        np.array([sum(successes) / len(successes) for _, successes in draws.values()]),
    )


@transaction.atomic
def _store(playbook: Playbook, effects: dict[int, Effect], digests: dict[int, str]) -> None:
    playbook.lock_review()
    changed = {}
    for entry in playbook.entries.live().annotate(digest=F("revision__digest")):
        # An entry that was reworded while this was being worked out starts again.
        effect = effects.get(entry.pk) if digests.get(entry.pk) == entry.digest else None
        figures, verdict = (effect.figures(), effect.verdict) if effect else ({}, "unmeasured")
        if (figures, verdict) != (entry.effect, entry.effect_verdict):
            changed[entry.pk] = {"effect": figures, "effect_verdict": verdict}
    playbook.lock_runs()
    update_rows(Entry, changed)
