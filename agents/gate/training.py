"""Upkeep's step: learn from the playbook's runs, and measure the result on runs held out."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from django.db import transaction
from numpy.typing import NDArray

from agents.gate import config, labels, reports, thresholds
from agents.gate.models import Training
from agents.gate.recall import Example, Ids, Memory, Past, Recall, offered_in, places_of
from agents.gate.scorer_cache import places_in
from agents.gate.scorers import local
from playbooks.models import Job, Playbook
from playbooks.review import similarity
from playbooks.serving import snapshots
from playbooks.serving.selection import SelectionRequest
from playbooks.serving.snapshots import Snapshot
from playbooks.text import digest, embeddings, keywords
from playbooks.text.embeddings import Vector

FOLDS = 5
JUDGED = 2000  # Tasks that the weights are fitted on. There are few weights.
HARDEST, SAMPLED = 30, 20  # Of a task's unneeded entries: the likeliest, and a weighted sample of the rest.
PULL, FIRM_PULL = 0.3, 20.0  # Towards the starting weights.

# An example; which entries it needed and was offered; and local.features, from a memory without it.
HeldOut = tuple[Example, NDArray[np.bool_], NDArray[np.bool_], Vector, Vector]


def train_job(job: Job) -> dict[str, Any]:
    return train(job.playbook)


def train(playbook: Playbook) -> dict[str, Any]:
    """Safe to repeat: with nothing new to learn from, it only measures the traffic again."""
    if playbook.parent_id:
        return {"tasks": 0}
    playbook.refresh_from_db()
    entry_ids, found = labels.collect(playbook)
    earlier = Training.objects.filter(playbook=playbook).defer("arrays").first()
    if not found or not playbook.entry_count:
        Training.objects.filter(playbook=playbook).delete()
    elif (source := _source(playbook, found)) != (earlier and earlier.source):
        similarity.embed_missing(playbook)
        snapshot = snapshots.current(playbook)
        memory, report = learn(playbook, snapshot, entry_ids, _examples(found, earlier))
        with transaction.atomic():
            playbook.lock()
            Training.objects.filter(playbook=playbook).delete()
            Training.objects.create(
                playbook=playbook,
                embedded_with=snapshot.model,
                source=source,
                arrays=memory.dump(),
                report=report,
            )
    config.refresh_profile(playbook)
    return {"tasks": len(found)}


def learn(
    playbook: Playbook, snapshot: Snapshot, entry_ids: Ids, examples: Sequence[Example]
) -> tuple[Memory, dict[str, Any]]:
    places = places_in(snapshot)
    # A handful of runs that all cite one entry would otherwise teach that it is always needed.
    known = [row for row in examples if not row.is_unknown]
    pull = PULL if len(known) >= thresholds.WELL_TRAINED else FIRM_PULL
    weights = _fit(_held_out(snapshot, entry_ids, examples, places), pull)
    unpinned = {pk for pk, place in places.items() if not snapshot.entries[place].pinned}
    with_needs = sum(not unpinned.isdisjoint(row.needed.tolist()) for row in examples[:JUDGED])
    is_well_trained = with_needs >= thresholds.WELL_TRAINED
    request = SelectionRequest(playbook, snapshot, "", playbook.token_budget, playbook.max_entries)
    # Computed twice over, since keeping every task's features for every entry would take gigabytes.
    tasks = [
        reports.replay(
            request, row, local.probability(plain + weights @ rows), needed, offered, is_well_trained
        )
        for row, needed, offered, plain, rows in _held_out(snapshot, entry_ids, examples, places)
    ]
    report = {"tasks": len(known), **reports.summarise(tasks, is_well_trained)}
    return Memory(entry_ids, examples, weights), report


def _held_out(
    snapshot: Snapshot, entry_ids: Ids, examples: Sequence[Example], places: Mapping[int, int]
) -> Iterator[HeldOut]:
    size = len(snapshot.entries)
    entry_vectors = snapshot.matrices(inline=size)[1]
    columns = places_of(entry_ids, places)
    folds = [int(row.digest, 16) % FOLDS for row in examples]  # So a task's repeats are held out with it.
    for fold in sorted(set(folds)):
        rest = [row for row, its in zip(examples, folds, strict=True) if its != fold]
        recall = Recall(Past(entry_ids, rest, entry_vectors.shape[1]), places, entry_vectors)
        for row in (row for row, its in zip(examples[:JUDGED], folds, strict=False) if its == fold):
            needed = np.zeros(size, dtype=bool)
            needed[[places[pk] for pk in row.needed.tolist() if pk in places]] = True
            offered = offered_in(row, columns, size)
            offered[snapshot.pinned] = needed[snapshot.pinned] = False  # They are served whatever they score.
            meaning, words = snapshot.closeness(row.vector), snapshot.overlap(row.terms)
            yield row, needed, offered, *local.features(recall, row.vector, row.terms, meaning, words)


def _fit(held_out: Iterator[HeldOut], pull: float) -> local.Weights:
    from scipy.optimize import minimize  # Only workers pay for this import.

    chance = np.random.default_rng(0)
    parts = []
    for _, needed, offered, plain, rows in held_out:
        unneeded = np.flatnonzero(offered & ~needed)
        unneeded = unneeded[np.argsort(-(plain + local.PRIOR @ rows)[unneeded], kind="stable")]
        easy = unneeded[HARDEST:]
        sample = chance.choice(easy, min(SAMPLED, len(easy)), replace=False)
        taken = np.concatenate([np.flatnonzero(needed), unneeded[:HARDEST], sample])
        counts = np.ones(len(taken))
        counts[len(taken) - len(sample) :] = len(easy) / max(len(sample), 1)
        parts.append(np.vstack([needed[taken], counts, plain[taken], rows[:, taken]]))
    table = np.hstack(parts)
    truth, counts, plain, rows = table[0], table[1], table[2], table[3:]

    def loss(weights: local.Weights) -> tuple[float, local.Weights]:
        odds, drift = plain + weights @ rows, weights - local.PRIOR
        value = counts @ (np.logaddexp(0, odds) - truth * odds) + pull * drift @ drift / 2
        return value, rows @ (counts * (local.probability(odds) - truth)) + pull * drift

    bounds = [(least, most) for _, least, most in local.LEARNED.values()]
    return np.array(minimize(loss, local.PRIOR, jac=True, method="L-BFGS-B", bounds=bounds).x)


def _examples(found: list[labels.Label], earlier: Training | None) -> list[Example]:
    """Only tasks that the last training lacks are embedded."""
    vectors = {}
    if earlier and earlier.embedded_with == embeddings.model_name():
        stored = Training.objects.filter(pk=earlier.pk).values_list("arrays", flat=True)
        vectors = {row.digest: row.vector for data in stored for row in Memory.load(bytes(data)).examples}
    examples = []
    for label in found:
        if (name := digest(label.task)) not in vectors:
            vectors[name] = embeddings.embed(label.task)
        terms = keywords.hashed(label.task[:4000])
        examples.append(Example(name, vectors[name], terms, label.needed, label.offered, label.none_applied))
    return examples


def _source(playbook: Playbook, found: list[labels.Label]) -> str:
    settled = embeddings.model_name(), playbook.release, playbook.token_budget, playbook.max_entries
    summed = hashlib.sha256(repr((settled, local.LEARNED)).encode())
    for label in found:
        summed.update(label.task.encode() + label.needed.tobytes() + label.offered.tobytes())
        summed.update(bytes([label.none_applied]))
    return summed.hexdigest()[:32]
