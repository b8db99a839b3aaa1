"""Keyword search in memory: the TF-IDF cosine between one text and each of many."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from playbooks.embeddings import Vector
from playbooks.text import terms

Terms = NDArray[np.uint32]

STEM = 6  # Letters. Cutting there joins most inflections, in any alphabet, with no dictionary.
MAX_CHARS = 20_000


def hashed(text: str) -> Terms:
    """A text's distinct terms as numbers, which are small in memory and can be stored without the words."""
    stems = {term[:STEM] if term.isalpha() else term for term in terms(text[:MAX_CHARS])}
    return np.unique(np.array([zlib.crc32(stem.encode()) for stem in stems], dtype=np.uint32))


class Index:
    def __init__(self, texts: Sequence[Terms]) -> None:
        self.size = len(texts)
        flat = np.concatenate([np.empty(0, np.uint32), *texts])
        owners = np.repeat(np.arange(self.size, dtype=np.int32), [len(text) for text in texts])
        order = np.argsort(flat, kind="stable")
        self._terms, self._owners = flat[order], owners[order]
        self._lengths = np.sqrt(np.bincount(owners, self._rarity(flat) ** 2, self.size)).clip(1e-9)

    def weights(self, text: Terms) -> NDArray[np.float64]:
        """Of unit length. Terms that no text has weigh most, so they dilute a match on common words."""
        rarity = self._rarity(text)
        return rarity / max(float(np.linalg.norm(rarity)), 1e-9)

    def cosines(self, text: Terms) -> Vector:
        scores = np.zeros(self.size)
        starts, ends = self._spans(text)
        for start, end, weight in zip(starts, ends, self.weights(text) * self._rarity(text), strict=True):
            if start < end:
                scores[self._owners[start:end]] += weight
        return (scores / self._lengths).astype(np.float32)

    def _spans(self, text: Terms) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return np.searchsorted(self._terms, text), np.searchsorted(self._terms, text, "right")

    def _rarity(self, text: Terms) -> NDArray[np.float64]:
        starts, ends = self._spans(text)
        return np.log((self.size + 1) / (ends - starts + 0.5))
