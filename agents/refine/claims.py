"""What a text asks for, as far as rules can read it: its words, numbers, names, negations and steps."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, takewhile

from agents.refine import lexicon
from agents.refine.lexicon import stem
from playbooks.text import search_form, terms

Words = frozenset[str]

_LIST_MARK = re.compile(r"(?:^|(?<=\s))(?:step )?\(?\d{1,2}[.):](?=\s+\D)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?<!\d\.)(?<=[.!?])\s+|(?<=[。！？])|\n+")
_TOKEN = re.compile(r"(?:(?<![\w)])-)?\d+(?:[.,]\d+)*|禁止|ない|[不别勿]|[^\W不别勿禁]+|[,;:()—<>]| - ")
_NAME = re.compile(
    r"\b[A-Za-z]\w*_\w+|\b[a-z]+[A-Z]\w*|(?<=[a-z,] )[A-Z]\w+|(?<=`)[^`\s]+(?=`)|(?<!\S)--?[a-zA-Z][\w-]*"
)
_MOVE = re.compile(r"(\[.\]|\b\w{1,60})['\"`]? (?:to|into) (?:the )?(?=['\"`]?(\[.\]|\w+))")
_REWRITES = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\b(ca|wo)n['’]t\b|n['’]t\b|\bcannot\b|\bdont\b|\bunder no circumstances,?", " not"),
        (r"\b(rather than|instead of|as opposed to|in place of)\b", ", instead"),
        (r"(\b(?:prefer|favou?r|choose)\b[^.;]{1,80}?) over\b", r"\1, instead"),
        (r"\b(prior to|ahead of)\b", "before"),
        (r"\b(followed by|afterwards?|after that|only then)\b|->|→", "then"),
        (r"\b(no|not) (more|later|longer) than\b|\bat most\b|\bup to(?= \W?\d)", "maximum"),
        (r"\b(no|not) (less|fewer|earlier) than\b|\bat least\b", "minimum"),
        # “X is forbidden” reads as “never X”.
        (
            r"^([^,;:]{1,80}?) (?:is|are) (?:forbidden|prohibited|banned|not (?:allowed|permitted))",
            r"never \1",
        ),
        (r"^([^,;:]{1,80}?) (?:must|should|may) (?:not|never) be\b", r"never \1"),
        (r"\bhold off\b", "avoid"),
        (r"\bto (?:stop|avoid)\b", "to prevent"),
        (r"\bv(?=\d)", "version "),
        (r"\b(no matter|not only|or not|at once)\b", ""),
        (r"\b(retry|try|only|just) once\b", r"\1 1 time"),
        (r"\bhalf an hour\b", "30 minutes"),
        (r"\bnon-(?=[a-z]+able\b)", "non"),
        (r"必须|务必", "要"),
        (r"\b(an?|one|a single) (second|minute|hour|day|week|fortnight|month|year)\b", r"1 \2"),
    )
]
_BREAKS = {",", ";", ":", "(", ")", "—", " - ", "but"}


@dataclass
class Negation:
    words: list[str] = field(default_factory=list)  # What it reaches, in order.
    in_condition: bool = False
    preferred: str = ""  # The “cents” of “in cents, not dollars”.


@dataclass
class Claim:
    tokens: list[str] = field(default_factory=list)  # Every word's stem, in order.
    words: set[str] = field(default_factory=set)  # Those that carry meaning.
    numbers: dict[float, str] = field(default_factory=dict)  # Value to how it was written.
    around: dict[float, Words] = field(default_factory=dict)  # The other words of each one's clause.
    names: dict[str, str] = field(default_factory=dict)  # Of tools, fields and products; likewise.
    affirmed: set[str] = field(default_factory=set)
    negated: set[str] = field(default_factory=set)  # Every word under a negation.
    supposed: set[str] = field(default_factory=set)  # In an “if” or a “when”, so neither of those.
    negations: list[Negation] = field(default_factory=list)
    negators: int = 0  # How many negating words it has, whatever they reach.
    steps: list[tuple[Words, Words]] = field(default_factory=list)  # (earlier, later)
    is_numbered: bool = False  # Whether it lists numbered steps.
    moves: set[tuple[str, str]] = field(default_factory=set)  # The two ends of each “A to B”.


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


@lru_cache(maxsize=20_000)
def read(text: str) -> Claim:
    """Callers share the result, and must not change it."""
    claim = Claim()
    claim.names = {
        search_form(name): name for name in _NAME.findall(text) if search_form(name) not in lexicon.NOT_NAMES
    }
    claim.moves = {(start, end) for start, end in _MOVE.findall(search_form(text)) if start != end}
    listed = [_meaning(_tokens(item)) for item in _LIST_MARK.split(text)[1:]]
    claim.steps += pairwise(listed)
    claim.is_numbered = len(listed) > 2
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
    plain = search_form(sentence)
    for pattern, replacement in _REWRITES:
        plain = pattern.sub(replacement, plain)
    found: list[str] = _TOKEN.findall(plain)
    return [part for token in found for part in ([token] if token.isascii() else terms(token) or [token])]


def _word(token: str) -> str:
    """The form in which a token is compared, or nothing if it carries no meaning alone."""
    if (
        token in lexicon.FILLERS
        or token in _BREAKS
        or token in lexicon.NUMBER_WORDS
        or (token[-1].isdigit() and not token[0].isalpha())
    ):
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
        sides = (reversed(tokens[max(0, start - 8) : start]), tokens[at : at + 8])
        clause = [token for side in sides for token in takewhile(lambda t: t not in (*_BREAKS, "and"), side)]
        claim.around.setdefault(value, _meaning(clause))


def _value(token: str) -> float | None:
    if not re.match(r"-?[0-9]", token):
        return lexicon.NUMBER_WORDS.get(token)
    try:
        return float(re.sub(r",(?=\d{3}\b)", "", token).replace(",", "."))
    except ValueError:  # A version or an address, such as 1.2.3, which only needs telling apart.
        return float(hash(token))


def _read_negations(tokens: list[str], claim: Claim) -> None:
    """A negation reaches to the end of its clause."""
    negation: Negation | None = None
    in_condition, last = False, ""
    for at, token in enumerate(tokens):
        after_comma = at > 0 and tokens[at - 1] == ","
        negates = token in lexicon.NEGATORS or (token == "instead" and after_comma)
        claim.negators += negates or token == "without" or (token in lexicon.LAPSES and negation is not None)
        if token in _BREAKS or token in lexicon.CONDITIONS or token == "then":
            negation, in_condition = None, token in ("if", "when", "whenever")
        elif token in ("and", "after"):
            negation = None
        elif negation and not negation.words and (token in lexicon.LAPSES or negates):  # “Never skip”.
            claim.negations.pop()
            negation = None
        elif negates or token == "without":
            if _is_gated(tokens, at) if negates else _closes_gate(tokens, at):
                continue
            is_contrast = after_comma and token in ("not", "instead")
            negation = Negation(in_condition=in_condition, preferred=last if is_contrast else "")
            claim.negations.append(negation)
        elif word := _word(token):
            (claim.negated if negation else claim.supposed if in_condition else claim.affirmed).add(word)
            if negation:
                negation.words.append(word)
            last = word


def _is_gated(tokens: list[str], at: int) -> bool:
    """Whether this is the “never” of “never X until Y”, which forbids neither."""
    if tokens[at] not in ("not", "never", "no", "nothing", "avoid", "refuse"):
        return False
    if not (lexicon.LAPSES | lexicon.NEGATORS).isdisjoint(tokens[at + 1 : at + 2]):
        return False
    for token in tokens[at + 1 : at + 40]:
        if token in lexicon.GATES or token in _BREAKS:
            return token in lexicon.GATES
    return False


def _closes_gate(tokens: list[str], at: int) -> bool:
    return any(_is_gated(tokens, earlier) for earlier in range(max(0, at - 40), at))


def _read_steps(tokens: list[str], claim: Claim) -> None:
    cuts = [-1, *(at for at, token in enumerate(tokens) if token in (";", ":")), len(tokens)]
    if "then" in tokens:
        marks = [-1, *(at for at, token in enumerate(tokens) if token == "then"), len(tokens)]
        claim.steps += pairwise(_meaning(tokens[start + 1 : end]) for start, end in pairwise(marks))
    for start, end in pairwise(cuts):
        clause = tokens[start + 1 : end]
        for at, token in enumerate(clause):
            gated = token in lexicon.GATES and _closes_gate(clause, at)
            if token not in ("before", "after", "once") and not gated:
                continue
            main, other = clause[:at], clause[at + 1 :]
            if "," in other:
                comma = other.index(",")
                main, other = main if _meaning(main) else other[comma:], other[:comma]
            earlier, later = (main, other) if token == "before" and not gated else (other, main)
            claim.steps.append((_meaning(earlier), _meaning(later)))
