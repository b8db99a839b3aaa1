"""What a text asks for, as far as rules can read it: its words, numbers, names, negations and steps."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from agents.refine import lexicon
from agents.refine.lexicon import stem
from playbooks.text import fold, terms

Words = frozenset[str]

_LIST_MARK = re.compile(r"(?:^|(?<=\s))(?:step )?\(?\d{1,2}[.):](?=\s+\D)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?<!\d\.)(?<=[.!?])\s+|(?<=[。！？])|\n+")
_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|禁止|ない|[不别勿]|[^\W不别勿禁]+|[,;:()—<>]| - ")
_NAME = re.compile(
    r"\b[A-Za-z]\w*_\w+|\b[a-z]+[A-Z]\w*|(?<=[a-z,] )[A-Z]\w+|(?<=`)[^`\s]+(?=`)|(?<!\S)--?[a-zA-Z][\w-]*"
)
_REWRITES = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"n['’]t\b|\bcannot\b|\bdont\b|\bunder no circumstances,?", " not"),
        (r"\b(rather than|instead of|as opposed to|in place of)\b", ", instead"),
        (r"(\b(?:prefer|favou?r|choose)\b[^.;]{1,80}?) over\b", r"\1, instead"),
        (r"\b(prior to|ahead of)\b", "before"),
        (r"\b(followed by|afterwards?|after that|only then)\b|->|→", "then"),
        (r"\b(no|not) (more|later|longer) than\b|\bat most\b|\bup to(?= \W?\d)", "maximum"),
        (r"\b(no|not) (less|fewer|earlier) than\b|\bat least\b", "minimum"),
        (r"\b(no matter|not only|or not|at once)\b", ""),
        (r"\b(retry|try|only|just) once\b", r"\1 1 time"),
        (r"\b(an?|one|a single) (second|minute|hour|day|week|fortnight|month|year)\b", r"1 \2"),
    )
]
_BREAKS = {",", ";", ":", "(", ")", "—", " - ", "but"}


@dataclass
class Claim:
    tokens: list[str] = field(default_factory=list)  # Every word's stem, in order.
    words: set[str] = field(default_factory=set)  # Those that carry meaning.
    numbers: dict[float, str] = field(default_factory=dict)  # Value to how it was written.
    names: dict[str, str] = field(default_factory=dict)  # Of tools, fields and products; likewise.
    affirmed: set[str] = field(default_factory=set)
    negated: set[str] = field(default_factory=set)  # Every word under a negation.
    forbidden: set[str] = field(default_factory=set)  # The first word under each.
    negations: int = 0
    steps: list[tuple[Words, Words]] = field(default_factory=list)  # (earlier, later)


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


@lru_cache(maxsize=20_000)
def read(text: str) -> Claim:
    """Callers share the result, and must not change it."""
    claim = Claim()
    claim.names = {fold(name): name for name in _NAME.findall(text) if fold(name) not in lexicon.FILLERS}
    listed = [_meaning(_tokens(item)) for item in _LIST_MARK.split(text)[1:]]
    claim.steps += pairwise(listed)
    previous: list[str] = []
    for sentence in sentences(_LIST_MARK.sub(" ", text)):
        tokens = _tokens(sentence)
        claim.tokens += [stem(token) for token in tokens if token not in _BREAKS]
        claim.words |= _meaning(tokens)
        _read_numbers(tokens, claim)
        _read_negations(tokens, claim)
        _read_steps([*previous, *tokens] if tokens[:1] in (["then"], ["next"]) else tokens, claim)
        previous = tokens
    return claim


def _tokens(sentence: str) -> list[str]:
    plain = fold(sentence)
    for pattern, replacement in _REWRITES:
        plain = pattern.sub(replacement, plain)
    found: list[str] = _TOKEN.findall(plain)
    return [part for token in found for part in ([token] if token.isascii() else terms(token) or [token])]


def _word(token: str) -> str:
    """The form in which a token is compared, or nothing if it carries no meaning alone."""
    if token in lexicon.FILLERS or token in _BREAKS or token in lexicon.NUMBER_WORDS or token[0].isdigit():
        return ""
    return lexicon.SYNONYMS.get(stem(token), stem(token))


def _meaning(tokens: list[str]) -> Words:
    return frozenset(filter(None, map(_word, tokens)))


def _read_numbers(tokens: list[str], claim: Claim) -> None:
    at = 0
    while at < len(tokens):
        start, value = at, _value(tokens[at])
        at += 1
        if value is None:
            continue
        if (
            tokens[start].endswith("ty")
            and at < len(tokens)
            and lexicon.NUMBER_WORDS.get(tokens[at], 10) < 10
        ):
            value, at = value + lexicon.NUMBER_WORDS[tokens[at]], at + 1
        if at < len(tokens) and tokens[at] in lexicon.SCALES:
            value, at = value * lexicon.SCALES[tokens[at]], at + 1
        unit = tokens[at] if at < len(tokens) else ""
        if unit in ("business", "working", "calendar") and at + 1 < len(tokens):
            at += 1
            unit = tokens[at]
        if seconds := lexicon.SECONDS.get(unit) or lexicon.SECONDS.get(unit.removesuffix("s")):
            value, at = value * seconds, at + 1
        elif tokens[start:at] == ["one"]:  # Mostly a pronoun.
            continue
        claim.numbers.setdefault(value, " ".join(tokens[start:at]))


def _value(token: str) -> float | None:
    if not (token[0].isascii() and token[0].isdigit()):
        return lexicon.NUMBER_WORDS.get(token)
    try:
        return float(re.sub(r",(?=\d{3}\b)", "", token).replace(",", "."))
    except ValueError:  # A version or an address, such as 1.2.3, which only needs telling apart.
        return float(hash(token))


def _read_negations(tokens: list[str], claim: Claim) -> None:
    """A negation reaches to the end of its clause."""
    negative = first = False
    for at, token in enumerate(tokens):
        if token in _BREAKS or token in lexicon.CONDITIONS or token == "then":
            negative = False
        elif token in lexicon.NEGATORS or token == "instead" or (negative and token in lexicon.LAPSES):
            if token == "instead" and tokens[at - 1] != ",":
                continue
            negative = first = not negative or token in ("nor", "no")
            if _is_gated(tokens, at):
                negative = False
            else:
                claim.negations += 1
        elif token == "without":
            negative = first = not any(_is_gated(tokens, i) for i in range(at))
            claim.negations += negative
        elif token in ("and", "after"):
            negative = False
        elif word := _word(token):
            (claim.negated if negative else claim.affirmed).add(word)
            if negative and first:
                claim.forbidden.add(word)
            first = False


def _is_gated(tokens: list[str], at: int) -> bool:
    """Whether this is the “never” of “never X until Y”, which forbids neither."""
    if tokens[at] not in ("not", "never", "no", "nothing", "avoid", "refuse"):
        return False
    for token in tokens[at + 1 :]:
        if token in lexicon.GATES or token in _BREAKS:
            return token in lexicon.GATES
    return False


def _read_steps(tokens: list[str], claim: Claim) -> None:
    cuts = [-1, *(at for at, token in enumerate(tokens) if token in (";", ":")), len(tokens)]
    if "then" in tokens:
        marks = [-1, *(at for at, token in enumerate(tokens) if token == "then"), len(tokens)]
        claim.steps += pairwise(_meaning(tokens[start + 1 : end]) for start, end in pairwise(marks))
    for start, end in pairwise(cuts):
        clause = tokens[start + 1 : end]
        for at, token in enumerate(clause):
            gated = any(_is_gated(clause, i) for i in range(at))
            if token not in ("before", "after", "once") and not (gated and token in lexicon.GATES):
                continue
            main, other = clause[:at], clause[at + 1 :]
            if "," in other:
                comma = other.index(",")
                main, other = main if _meaning(main) else other[comma:], other[:comma]
            earlier, later = (main, other) if token == "before" and not gated else (other, main)
            claim.steps.append((_meaning(earlier), _meaning(later)))
