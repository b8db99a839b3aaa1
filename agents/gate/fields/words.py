"""Finding a field's name in prose: `deliveredAt` in "within 30 days of delivery"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from playbooks.text import terms

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SUFFIX = re.compile(r"(?<=...)(?:ations?|ions?|ments?|ings?|ies|ied|ed|es|(?<!s)s|e|y)\Z")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]")
_FILLERS = frozenset(
    {"a", "an", "and", "are", "at", "by", "can", "for", "has", "in", "is", "of", "on", "or", "the", "to"}
)


@lru_cache(maxsize=50_000)
def split(name: str) -> tuple[str, ...]:
    return tuple(terms(_HUMP.sub(" ", name[:200])))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Crude on purpose: joining two words that differ only keeps a field that could have gone."""
    root = _SUFFIX.sub("", word)
    return (root[:-1] if len(root) > 3 and root[-1] == root[-2] else root)[:7]


@lru_cache(maxsize=50_000)
def stems(name: str) -> frozenset[str]:
    words = [word for word in split(name) if word not in _FILLERS and not word.isdigit()]
    return frozenset(map(stem, words or split(name)))


def sentences(text: str) -> list[str]:
    return [sentence[:2000] for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


@lru_cache(maxsize=50_000)  # Each release indexes the playbook anew, and changes few of its sentences.
def _stems_in(sentence: str) -> tuple[str, ...]:
    return tuple({stem(word) for form in {sentence, _HUMP.sub(" ", sentence)} for word in terms(form)})


class Prose:
    """Sentences, indexed by their words."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.sentences = list(dict.fromkeys(s for text in texts for s in sentences(text)))
        self._holding: dict[str, set[int]] = defaultdict(set)
        self._shares: dict[frozenset[str], float] = {}
        for number, sentence in enumerate(self.sentences):
            for word in _stems_in(sentence):
                self._holding[word].add(number)

    def share(self, words: frozenset[str]) -> float:
        """The largest share of these stems that any one sentence has."""
        if (known := self._shares.get(words)) is None:
            hits = Counter(number for word in words for number in self._holding.get(word, ()))
            known = max(hits.values()) / len(words) if hits else 0.0
            if len(self._shares) < 50_000:
                self._shares[words] = known
        return known
