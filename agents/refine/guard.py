"""Rules that keep two texts apart, however near their embeddings are and whatever a model says."""

from functools import lru_cache
from itertools import combinations

from agents.refine import lexicon, quantities
from agents.refine.claims import Claim, read, sentences
from agents.refine.lexicon import stem
from playbooks.text import embeddings, terms

NEARLY_THE_SAME = 0.7  # The overlap from which any one differing word is likely to be the point.
SYNONYMOUS = 0.55  # The cosine below which a replaced word is taken to change the subject.
LONG = 15  # Meaningful words. Beyond it, two texts can clash by chance, across unrelated sentences.
EMBEDDED_CHARS = 1000  # About what an embedding reads.

_BEFORE_AND_AFTER = {stem("before"), stem("after")}
_TIME_WORDS = {*_BEFORE_AND_AFTER, "until", "unless", stem("once")}
_JOINING = {
    stem(word) for word in (*lexicon.CONDITIONS, *lexicon.GATES, "after", "for", "in", "on", "always")
}


def overlap(one: str, other: str) -> float:
    """The share of their meaningful words that two texts have in common."""
    return _overlap(read(one), read(other))


@lru_cache(maxsize=100_000)
def clash(one: str, other: str) -> str:
    """Why two texts on one subject cannot both be followed; empty when the rules see no reason."""
    a, b = read(one), read(other)
    ours, theirs = a.numbers.keys() - b.numbers.keys(), b.numbers.keys() - a.numbers.keys()
    if ours and theirs:
        return f"one says {a.numbers[min(ours)]} where the other says {b.numbers[min(theirs)]}"
    if a.numbers.keys() == b.numbers.keys() and _numbers_exchanged(a, b):
        return "they give the same numbers to different things"
    if reason := quantities.difference(one, other):
        return reason
    if _forbids(a, b) or _forbids(b, a):
        return "one forbids what the other asks for"
    if _steps_swapped(a, b) or _words_exchanged(a, b):
        return "they put the same things in a different order"
    if any((end, start) in b.moves - a.moves for start, end in a.moves - b.moves):
        return "they go in opposite directions"
    if _opposed(a, b):
        return "they use words of opposite meaning"
    return ""


def contradiction(one: str, other: str) -> str:
    """A clash between texts that are plainly on one subject, worth a warning with no model's word."""
    a, b = read(one), read(other)
    shared = len(a.words & b.words) / max(1, min(len(a.words), len(b.words)))
    if shared < 0.6 or not (reason := clash(one, other)):
        return ""
    if max(len(a.words), len(b.words)) > LONG and not _clash_on_one_point(one, other):
        return ""
    return "" if (_names_missing(a, b) and _names_missing(b, a)) or _changes_subject(a, b) else reason


@lru_cache(maxsize=100_000)
def doubt(one: str, other: str) -> str:
    """Why nearness alone is not enough to show two texts as one lesson. An able judge may overrule this."""
    if reason := clash(one, other):
        return reason
    a, b = read(one), read(other)
    if _names_missing(a, b) and _names_missing(b, a):
        return "they name different things"
    shared = _overlap(a, b)
    if shared < 0.6 and not (_embeds_well(one) and _embeds_well(other)):
        return "they share few words"
    if shared >= 0.6 and (_only_forbids(a, b) or _only_forbids(b, a)):
        return "only one of them forbids something"
    return "they say the same about different things" if _changes_subject(a, b) else ""


def _clash_on_one_point(one: str, other: str) -> bool:
    """Whether two like sentences clash, in texts that are not headed as being for different cases."""
    ours, theirs = (
        read(text.partition(": ")[0] if ": " in text[:150] else "").words for text in (one, other)
    )
    if ours - theirs and theirs - ours:
        return False
    these, those = set(sentences(one)[:30]), set(sentences(other)[:30])
    return any(overlap(x, y) >= 0.6 and clash(x, y) for x in these - those for y in those - these)


def _changes_subject(a: Claim, b: Claim) -> bool:
    ours, theirs = a.words - b.words, b.words - a.words
    if not (ours and theirs and len(ours) + len(theirs) <= 3 and _shared_in_order(a, b)) or _opposed(a, b):
        return False
    replaced, replacement = (embeddings.embed(" ".join(sorted(words))) for words in (ours, theirs))
    return bool(replaced @ replacement < SYNONYMOUS)


def _overlap(a: Claim, b: Claim) -> float:
    return 2 * len(a.words & b.words) / (len(a.words) + len(b.words)) if a.words or b.words else 1.0


def _shared_in_order(a: Claim, b: Claim) -> bool:
    """Whether one text is the other with a few words replaced, as opposed to a rewording."""
    ours, theirs = set(a.tokens), set(b.tokens)
    kept = [token for token in a.tokens if token in theirs]
    return len(ours ^ theirs) <= 4 and kept == [token for token in b.tokens if token in ours]


def _numbers_exchanged(a: Claim, b: Claim) -> bool:
    """Whether each of two numbers stands among the words that the other text has around the other number."""

    def moved(number: float, to: float) -> bool:
        ours, theirs = a.around[number] - a.around[to], b.around[to] - b.around[number]
        return len(ours & theirs) > len(ours & b.around[number])

    return any(moved(x, y) and moved(y, x) for x, y in combinations(list(a.numbers)[:12], 2))


def _forbids(a: Claim, b: Claim) -> bool:
    for negation in a.negations:
        ours, theirs = (a.supposed, b.supposed) if negation.in_condition else (a.affirmed, b.affirmed)
        theirs = theirs - b.negated
        forbidden = [word for word in negation.words if word not in ours]
        if forbidden and forbidden[0] in theirs and negation.preferred not in theirs:
            # Forbidding a special case (“never refund to another card”) leaves the general one alone.
            alike = sum(word in b.words for word in forbidden)
            if alike >= 0.6 * len(forbidden) or b.words <= a.words:
                return True
    # The same words, with one negation more. That covers what the reading of clauses misses.
    if a.words != b.words or (set(a.tokens) ^ set(b.tokens)) & _TIME_WORDS:
        return False
    return (a.negators - b.negators) % 2 == 1 and _shared_in_order(a, b)


def _only_forbids(a: Claim, b: Claim) -> bool:
    if a.affirmed & b.affirmed:  # It goes on to ask for what the other does.
        return False
    return len(a.negated) > 2 * len(a.affirmed) and not b.negators and not _antonyms(a, b)


def _steps_swapped(a: Claim, b: Claim) -> bool:
    for first, second in a.steps[:30]:
        first, second = first - second, second - first
        for earlier, later in b.steps[:30]:
            earlier, later = earlier - later, later - earlier
            crossed = len(first & later), len(second & earlier)
            if all(crossed) and sum(crossed) > len(first & earlier) + len(second & later):
                return (first, second) not in ((x - y, y - x) for x, y in b.steps)
    return False


def _words_exchanged(a: Claim, b: Claim) -> bool:
    """Two stretches have traded places around unchanged words: “from A to B” and “from B to A”."""
    if a.tokens == b.tokens or sorted(a.tokens) != sorted(b.tokens):
        return False
    differing = [at for at, (x, y) in enumerate(zip(a.tokens, b.tokens, strict=True)) if x != y]
    ours, theirs = (claim.tokens[differing[0] : differing[-1] + 1] for claim in (a, b))
    # One clause moved from the end to the front says the same. Moved within the text, it may not.
    is_rotation = " ".join(theirs) in " ".join(ours * 2)
    return not (is_rotation and any(token in _JOINING for token in (ours[0], theirs[0])))


def _opposed(a: Claim, b: Claim) -> bool:
    ours, theirs = set(a.tokens) - set(b.tokens), set(b.tokens) - set(a.tokens)
    changed = len(ours) + len(theirs)
    is_close = changed <= 2 or (changed <= 6 and _overlap(a, b) >= NEARLY_THE_SAME)
    if (
        is_close
        and ours | theirs >= _BEFORE_AND_AFTER
        and not ours >= _BEFORE_AND_AFTER
        and _shared_in_order(a, b)
    ):
        return bool(_BEFORE_AND_AFTER & ours) and (a.negators - b.negators) % 2 == 0
    return any(
        (word in a.negated) == (opposite in b.negated)  # “Do not include” agrees with “exclude”.
        for word, opposite in _antonyms(a, b)
        if is_close or not {word, opposite} & lexicon.WEAK_OPPOSITES
    )


def _antonyms(a: Claim, b: Claim) -> list[tuple[str, str]]:
    ours, theirs = set(a.tokens) - set(b.tokens), set(b.tokens) - set(a.tokens)
    return [(word, opposite) for word in ours for opposite in lexicon.opposites_of(word) & theirs]


def _names_missing(a: Claim, b: Claim) -> bool:
    """Whether `a` has a name that `b` does not even spell out in words."""
    spelled = {stem(part) for token in b.tokens for part in terms(token)}
    return any(not spelled.issuperset(map(stem, terms(name))) for name in a.names.keys() - b.names.keys())


def _embeds_well(text: str) -> bool:
    """The default embedding model finds all texts in another script alike, and reads only an opening."""
    return len(text) <= EMBEDDED_CHARS and 2 * len(text.encode("ascii", "ignore")) > len(text)
