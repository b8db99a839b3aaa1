"""The words that the rules know. They are English, apart from the commonest negations of other languages."""

import re
from functools import lru_cache


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Crude, but alike for the forms of one word. Names from code are left alone."""
    if not word.isalpha() or len(word) < 4:
        return word
    word = re.sub(r"ie[sd]$", "y", word)
    word = re.sub(r"(?<![su])s$", "", word)
    word = re.sub(r"(?<=\w{3})(ing|ed|ly)$|(?<=\w{5})(ation|ment|al)$", "", word)
    return re.sub(r"(?<=\w{3})e$|(?<=\w\w([b-df-hj-np-tv-z]))\1$|(?<=\w{4})ate?$", "", word)


NEGATORS = _set(
    """not no never none nothing nobody neither nor avoid avoids avoiding refrain skip skips skipping omit
    ignore disregard forbidden prohibited refuse decline unnecessary stop nunca jamas nao nicht nie niemals
    kein keine pas jamais mai niet nooit не никогда нельзя 不 别 勿 禁止 ない"""
)
# “Never forget to” asks for something.
LAPSES = _set("forget fail neglect hesitate")
# In “never X until Y”, both are to be done, Y first.
GATES = _set("without until unless before")
EARLIER_FIRST = _set("before then")
LATER_FIRST = _set("after once")
CONDITIONS = _set("if when whenever while where because since as so")

FILLERS = _set(
    """a an the this that these those it its they them their he she his her you your yours we our us i my me
    is are was were be been being am do does did done doing have has had having will would shall should
    must may might can could need needs needed ought to of in on at by for with from into onto about via per
    and or but also too just simply please always ever every each any some such there here what which who
    whom whose how why than up out own very really actually remember note tip important rule lesson make
    sure ensure ensures use uses used using call calls calling get gets go goes try e g eg etc s one
    agent agents first only all still even well way thing things whether both either itself"""
) | (NEGATORS | GATES | EARLIER_FIRST | LATER_FIRST | CONDITIONS | {"instead"})

NOT_NAMES = FILLERS | _set("api apis http id ids url urls")

# Words that advice uses for one another. Each line counts as its first word.
SYNONYMS = {
    stem(word): stem(line.split()[0])
    for line in (
        "check verify verification validate confirm inspect",
        "customer user client caller",
        "tell inform notify",
        "fetch retrieve obtain",
        "delete deletion remove erase",
        "start begin",
    )
    for word in line.split()
}

_OPPOSED = """
    enable activate / disable deactivate; include inclusive / exclude exclusive; allow permit / deny block
    forbid prohibit ban; accept approve grant / reject deny; increase raise / decrease reduce lower;
    ascending / descending; above over exceed more greater higher / below under less fewer lower;
    maximum max most highest largest longest / minimum min least lowest smallest shortest;
    newest latest / oldest earliest; newer later / older earlier; early / late; first / last;
    add keep retain preserve / delete drop discard strip; open / close; true / false; up / down; on / off;
    public / private; required mandatory / optional; show reveal / hide mask; success succeed / failure;
    upper uppercase / lowercase; long / short; large big / small; high / low; fast quick / slow; left / right;
    inside within / outside; internal / external; import / export; upload / download; buy / sell;
    credit / debit; deposit / withdraw; encrypt / decrypt; encode / decode; upgrade / downgrade;
    parallel concurrent / sequential serial; manual / automatic automatically; absolute / relative;
    gross / net; same / different; good / bad; right correct / wrong; safe / dangerous; easy simple / hard
    difficult; cheap cheapest / expensive; strong / weak; full / empty partial; old / new; always / rarely
    seldom; multiply / divide; plus add / minus subtract; positive / negative; present / absent;
    permanent / temporary; even / odd; prepend / append; synchronous / asynchronous;
    production / staging; < / >"""


def _opposites() -> dict[str, set[str]]:
    table: dict[str, set[str]] = {}
    for pair in _OPPOSED.split(";"):
        one, other = ({stem(word) for word in side.split()} for side in pair.split("/"))
        for these, those in ((one, other), (other, one)):
            for word in these:
                table.setdefault(word, set()).update(those)
    return table


_OPPOSITES = _opposites()
# These are too common to mean much, except between texts that are otherwise nearly the same.
WEAK_OPPOSITES = {
    stem(word)
    for word in _set(
        """on off up down first last over under more most left right add keep new old same always even later
        within full show long open"""
    )
}
# Each negating prefix, with the shortest stem that it is taken to negate: “input” is not against “put”.
_PREFIXES = {"un": 3, "dis": 3, "non": 3, "in": 4, "im": 4, "il": 4, "ir": 4}


@lru_cache(maxsize=50_000)
def opposites_of(word: str) -> frozenset[str]:
    found = set(_OPPOSITES.get(word, ()))
    for prefix, shortest in _PREFIXES.items():
        if len(word) >= shortest:
            found.add(prefix + word)
        if word.startswith(prefix) and len(word) - len(prefix) >= shortest:
            found.add(word.removeprefix(prefix))
    return frozenset(found)


NUMBER_WORDS = {
    **{"zero": 0, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6},
    **{"seven": 7, "eight": 8, "nine": 9, "ten": 10, "eleven": 11, "twelve": 12, "thirteen": 13},
    **{"fourteen": 14, "fifteen": 15, "sixteen": 16, "seventeen": 17, "eighteen": 18, "nineteen": 19},
    **{"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80},
    **{"ninety": 90, "twice": 2, "thrice": 3},
}
SCALES = {"hundred": 100, "thousand": 1000, "k": 1000, "million": 1_000_000}
SECONDS = {
    **{"ms": 0.001, "millisecond": 0.001, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60},
    **{"h": 3600, "hr": 3600, "hour": 3600, "day": 86_400, "week": 604_800, "fortnight": 1_209_600},
    **{"month": 2_592_000, "year": 31_536_000},
}
