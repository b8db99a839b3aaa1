from collections import Counter

import numpy as np
import pytest

from agents.gate.recall import WORDING_WEIGHT, Example, Past, Recall
from playbooks.serving.selection import likeliest

ENTRY_IDS = np.arange(100, 111)
# 102 and 109 were merged into 101, 105 is gone, and place 8 is newer than the memory.
PLACES = {100: 3, 101: 0, 102: 0, 103: 1, 104: 2, 106: 4, 107: 5, 108: 6, 109: 0, 110: 7}


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def examples(chance, count):
    for number in range(count):
        offered = chance.random(len(ENTRY_IDS)) < 0.4
        needed = ENTRY_IDS[offered & (chance.random(len(ENTRY_IDS)) < 0.4)]
        terms = np.unique(chance.integers(0, 12, 5)).astype(np.uint32)
        vector = unit(chance.random(6))
        yield Example(str(number), vector, terms, needed, np.packbits(offered), not len(needed))


@pytest.mark.parametrize("count", [1, 7, 60])
def test_lining_up_is_the_same_as_having_remembered_the_release(count):
    chance = np.random.default_rng(count)
    rows, wordings = list(examples(chance, count)), unit(chance.random((9, 6)))

    def rewritten(row):
        offered = [PLACES.get(pk) for pk in ENTRY_IDS[np.unpackbits(row.offered, count=11).view(bool)]]
        needed = np.array(sorted({PLACES[pk] for pk in row.needed if pk in PLACES}), dtype=np.int64)
        bits = np.packbits([place in offered for place in range(9)])
        return Example(row.digest, row.vector, row.terms, needed, bits, row.none_applied)

    plain = [rewritten(row) for row in rows]
    lined_up = Recall(Past(ENTRY_IDS, rows, 6), PLACES, wordings)
    direct = Recall(Past(np.arange(9), plain, 6), {place: place for place in range(9)}, wordings)
    asked = rows[0].vector, rows[0].terms, wordings @ rows[0].vector
    said = lined_up(*asked)
    for name, expected in vars(direct(*asked)).items():
        assert getattr(said, name) == pytest.approx(expected, abs=1e-5), name
    assert lined_up.times_offered.tolist() == sum(np.unpackbits(r.offered, count=9) for r in plain).tolist()

    holders = Counter(term for row in rows for term in row.terms.tolist())
    rarity = np.log((count + 1) / (np.array([holders[term] for term in range(12)]) + 0.5))
    words = unit(np.array([rarity * np.isin(range(12), row.terms) for row in rows]))
    for place in range(9):
        tasks = [number for number, row in enumerate(plain) if place in row.needed]
        centre = unit(sum((rows[number].vector for number in tasks), WORDING_WEIGHT * wordings[place]))
        assert said.centroid[place] == pytest.approx(centre @ rows[0].vector, abs=1e-5)
        summed = words[tasks].sum(axis=0)
        assert said.words[place] == pytest.approx(
            summed @ words[0] / max(np.linalg.norm(summed), 1), abs=1e-5
        )


@pytest.mark.parametrize("most", [0, 1, 5, 50, 80])
def test_the_likeliest_are_the_head_of_a_stable_sort(most):
    scores = np.random.default_rng(0).integers(0, 9, 50) / 10
    assert likeliest(scores, most).tolist() == np.argsort(-scores, kind="stable")[:most].tolist()
