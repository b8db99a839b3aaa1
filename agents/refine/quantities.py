"""Changed numbers that comparing their values cannot see: another unit, ordinal or label."""

import re
from collections import defaultdict
from functools import lru_cache

from playbooks.text import search_form

# Each line is one unit. Spans of time are not here: they are compared by their length.
_UNITS = {
    name: line.split()[0]
    for line in (
        *("$ usd dollar", "€ eur euro", "¥ jpy cny yen yuan", "£ gbp", "cent", "% percent"),
        *("kb kib kilobyte", "mb mib megabyte", "gb gib gigabyte", "tb tib terabyte"),
        *("mcg microgram", "mg milligram", "g gram", "kg kilogram kilo", "lb", "oz ounce"),
        *("mm", "cm", "km kilometre kilometer", "mile", "inch inche", "ml", "l litre liter"),
        *("am a.m", "pm p.m", "°c", "°f", "business working", "calendar"),
    )
    for name in line.split()
}
_AMOUNT = re.compile(r"([$€£¥]?) ?(\d+(?:[.,:]\d+)*) ?(%|[$€£¥]|[ap]\.m|°?[a-z]+)?")
_NUMERAL = re.compile(
    r"(?<=[a-z])\d+|[〇零一二两三四五六七八九十百千万]+"
    r"|\b(?:first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth)\b"
)


def difference(one: str, other: str) -> str:
    """Empty if there is none to be seen."""
    ours, theirs = _units(one), _units(other)
    for number in sorted(ours.keys() & theirs.keys()):
        if not ours[number] & theirs[number]:
            return f"they give {number} in different units"
    (frame, these), (other_frame, those) = _numerals(one), _numerals(other)
    return "they differ in a number alone" if frame == other_frame and these != those else ""


@lru_cache(maxsize=20_000)
def _units(text: str) -> dict[str, set[str]]:
    found = defaultdict(set)
    for sign, number, word in _AMOUNT.findall(search_form(text)):
        if unit := _UNITS.get(sign or word) or _UNITS.get(word.removesuffix("s")):
            found[number].add(unit)
    return dict(found)


@lru_cache(maxsize=20_000)
def _numerals(text: str) -> tuple[list[str], list[str]]:
    """The words around a text's numerals, and the numerals."""
    plain = search_form(text)
    return re.findall(r"\w+|#", _NUMERAL.sub("#", plain)), _NUMERAL.findall(plain)
