"""Keyword search in memory: the TF-IDF cosine between one text and each of many."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from playbooks.text import terms
from playbooks.text.embeddings import Vector

Terms = NDArray[np.uint32]

STEM = 6  # Letters. Cutting there joins most inflections, in any alphabet, with no dictionary.
MAX_CHARS = 20_000


def hashed(text: str) -> Terms:
    """A text's distinct terms as numbers, which are small in memory and can be stored without the words."""
    return np.array(sorted(set(map(_hash_stem, terms(text[:MAX_CHARS])))), dtype=np.uint32)


@lru_cache(maxsize=10_000)
def _hash_stem(term: str) -> int:
    return zlib.crc32((term[:STEM] if term.isalpha() else term).encode())


class Index:
    def __init__(self, texts: Sequence[Terms]) -> None:
        self.size = len(texts)
        flat = np.concatenate([np.empty(0, np.uint32), *texts]).astype(np.uint64)
        owners = np.repeat(np.arange(self.size, dtype=np.uint64), [len(text) for text in texts])
        postings = np.sort(flat << np.uint64(32) | owners)  # One plain sort is far quicker than an argsort.
        self._terms, self._owners = (postings >> np.uint64(32)).astype(np.uint32), postings.astype(np.int32)
        counts = np.diff(np.flatnonzero(np.r_[True, self._terms[1:] != self._terms[:-1], True]))
        self._rarities = np.repeat(self._rarity(counts), counts)[: len(postings)].astype(np.float32)
        self._lengths = np.sqrt(np.bincount(self._owners, self._rarities**2, self.size)).clip(1e-9)

    def cosines(self, text: Terms) -> Vector:
        """Terms that no text has weigh most, so they dilute a match on common words."""
        scores = np.zeros(self.size)
        starts, ends = np.searchsorted(self._terms, text), np.searchsorted(self._terms, text, "right")
        rarity = self._rarity(ends - starts)
        weights = rarity**2 / max(float(np.linalg.norm(rarity)), 1e-9)
        for start, end, weight in zip(starts, ends, weights, strict=True):
            if start < end:
                scores[self._owners[start:end]] += weight
        return (scores / self._lengths).astype(np.float32)

    def postings(self) -> tuple[NDArray[np.int32], Terms, NDArray[np.float64]]:
        """Each text's number, term and weight, in order of term. A text's weights have unit length."""
        return self._owners, self._terms, self._rarities / self._lengths[self._owners]

    def _rarity(self, counts: NDArray[np.intp]) -> NDArray[np.float64]:
        return np.log((self.size + 1) / (counts + 0.5))
