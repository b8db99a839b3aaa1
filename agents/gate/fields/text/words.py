"""Finding a field's name in prose: `deliveredAt` in "within 30 days of delivery"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from snowballstemmer.english_stemmer import EnglishStemmer

from playbooks.text import terms

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NOUN_ENDING = re.compile(r"(?<=...)(?:ment|i)\Z")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]")
_FILLERS = frozenset(
    {"a", "an", "and", "are", "at", "by", "can", "for", "has", "in", "is", "of", "on", "or", "the", "to"}
)


@lru_cache(maxsize=50_000)
def split(name: str) -> tuple[str, ...]:
    return tuple(terms(_HUMP.sub(" ", name[:200])))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Snowball's stem, less two endings that it leaves on nouns: "shipment" must match "shipped".

    Joining two unrelated words only keeps a field that could have gone.
    """
    stemmer = EnglishStemmer()  # It holds the word that it works on, so threads cannot share one.
    return stemmer.stemWord(_NOUN_ENDING.sub("", stemmer.stemWord(word)))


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
        self._sentences_with: dict[str, set[int]] = defaultdict(set)
        self.share = lru_cache(maxsize=50_000)(self._share)
        for number, sentence in enumerate(self.sentences):
            for word in _stems_in(sentence):
                self._sentences_with[word].add(number)

    def _share(self, words: frozenset[str]) -> float:
        """The largest share of these stems that any one sentence has."""
        hits = Counter(number for word in words for number in self._sentences_with.get(word, ()))
        return max(hits.values()) / len(words) if hits else 0.0
