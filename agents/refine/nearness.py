"""Finding texts that look alike, in bulk. Nearness never says that two texts mean the same."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from playbooks.text import terms
from playbooks.text.embeddings import Vector
from playbooks.text.keywords import STEM

BLOCK = 500  # This many rows are compared at once, which takes 20 MB against 10,000 entries.
WORDS_WEIGHT = 0.25
# Long texts on one topic score high whatever they say, so each word past the eighth lowers the score.
SHORT_WORDS, PENALTY_PER_WORD, MOST_PENALTY = 8, 0.01, 0.27
EMBEDDED_CHARS = 1000  # An embedding reads about this much.
LOOKS_ALIKE = 0.7  # From this likeness, a delta is marked with the entry or rejection that it resembles.


def words(text: str) -> set[str]:
    """The stems of a text's words. The shortest words are left out, as nearly every text has them."""
    return {term[:STEM] for term in terms(text) if len(term) > 3 or not term.isascii()}


def nearest(rows: Vector, columns: Vector, floor: float, most: int) -> list[list[tuple[int, float]]]:
    """For each row, up to `most` columns with a cosine of at least `floor`, nearest first."""
    found: list[list[tuple[int, float]]] = []
    if not len(columns):
        return [[] for _ in rows]
    for start in range(0, len(rows), BLOCK):
        for cosines in rows[start : start + BLOCK] @ columns.T:
            near = np.flatnonzero(cosines >= floor)
            if len(near) > most:
                near = np.sort(near[np.argpartition(-cosines[near], most)[:most]])
            near = near[np.argsort(-cosines[near], kind="stable")]
            found.append(list(zip(near.tolist(), cosines[near].tolist(), strict=True)))
    return found


def likeness(texts: Sequence[str], cosines: Vector) -> Vector:
    """A score for every pair of texts, from their embeddings' cosine and the words that they share."""
    columns: dict[str, int] = {}
    held = [[columns.setdefault(word, len(columns)) for word in words(text)] for text in texts]
    sizes = np.array([len(row) for row in held])
    weights = np.repeat(1 / np.sqrt(np.maximum(sizes, 1)), sizes).astype(np.float32)
    counts = sparse.csr_array(
        (weights, [column for row in held for column in row], np.r_[0, sizes.cumsum()]),
        shape=(len(texts), len(columns) + 1),
    )
    shared = (counts @ counts.T).toarray()
    penalty = np.clip((sizes - SHORT_WORDS) * PENALTY_PER_WORD, 0, MOST_PENALTY).astype(np.float32)
    scores = (1 - WORDS_WEIGHT) * cosines + WORDS_WEIGHT * shared - np.minimum.outer(penalty, penalty)
    embeds_well = np.array([_embeds_well(text) for text in texts])
    return np.where(np.outer(embeds_well, embeds_well), scores, shared).astype(np.float32)


def look_alike(one: str, other: str, cosine: float) -> bool:
    return bool(likeness([one, other], np.full((2, 2), cosine, np.float32))[0, 1] >= LOOKS_ALIKE)


def _embeds_well(text: str) -> bool:
    """The default embedding model finds all texts in another script alike, and reads only an opening."""
    return len(text) <= EMBEDDED_CHARS and 2 * len(text.encode("ascii", "ignore")) > len(text)
