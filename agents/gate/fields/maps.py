"""Telling a map, whose keys are data and whose members are items, from a record, whose keys name fields."""

import re
from collections import Counter
from collections.abc import Set
from functools import lru_cache
from typing import Any

MOSTLY = 0.8
FIELD_LIKE = 0.2  # With this share of keys such as `id` or `created_at`, an object is a record.
# How many like members make a map of an object whose keys could as well be the names of fields.
LEAST_MEMBERS = {"id": 3, "number": 5, "object": 5, "list": 5}
MANY = 12

_DATA_KEY = re.compile(r"\A\d|\d{3}|\w@\w")
_CODE = re.compile(r"[A-Z]{2,4}")
_RUN = re.compile(r"[^\W_]+")
_FIELD_NAME = re.compile(r"[a-z_$@][\w:-]*|(?:[A-Z]+[a-z0-9]+){2,}", re.ASCII)
_FIELD_ENDING = re.compile(
    r"(?:\A|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:ids?|key|code|number|count|total|url|at|name|type|status|hash)\Z"
)
_TEXTS = {
    "link": re.compile(r"\w+://.*"),
    "date": re.compile(r"\d{4}-\d\d-\d\d.*"),
    "id": re.compile(r"(?=.*\d)[\w#.:-]+"),
}


def is_map(value: dict[str, Any], named: Set[str] = frozenset()) -> bool:
    """A rule that has `named` one of its keys overrules a guess from the values, and only that."""
    if not value:
        return False
    return _has_ids_for_keys(value) or (named.isdisjoint(value) and _has_like_members(value))


def _has_ids_for_keys(value: dict[str, Any]) -> bool:
    return all(
        _DATA_KEY.search(key)
        or (len(value) > 4 and _CODE.fullmatch(key))
        or (isinstance(item, dict) and key in (item.get("id"), item.get("key"), item.get("name")))
        for key, item in value.items()
    )


def _has_like_members(value: dict[str, Any]) -> bool:
    """As in a catalogue from products' names to their ids, prices or details."""
    styles = list(map(_style_of, value))
    if styles.count("field") >= FIELD_LIKE * len(value):
        return False
    items = [item for item in value.values() if item is not None]
    if not items:
        return False
    kinds = Counter(map(_kind_of, items))
    are_labels = 2 * styles.count("label") >= len(value)
    if len(value) == 1:
        return are_labels and "id" in kinds
    if are_labels or len(value) >= MANY:
        kinds["text"] += kinds.pop("id", 0)
        kind, count = kinds.most_common(1)[0]
        return count >= MOSTLY * len(items) and (are_labels or kind != "link")
    kind = next(iter(kinds))
    if len(kinds) > 1 or len(value) < LEAST_MEMBERS.get(kind, MANY):
        return False
    if kind == "id":  # A record's version, serial number and checksum look like ids too, but not alike.
        return len({_RUN.sub("0", item) for item in items}) == 1 or len(set(map(len, items))) == 1
    # The parts of a record are objects too, but they have different fields.
    return kind != "object" or bool(set(items[0]).intersection(*items))


@lru_cache(maxsize=50_000)
def _style_of(key: str) -> str:
    """A "field" is plainly named as one, a "label" is written for people, and a "word" could be either."""
    if _FIELD_ENDING.search(key):
        return "field"
    return "word" if _FIELD_NAME.fullmatch(key) else "label"


def _kind_of(item: Any) -> str:
    if isinstance(item, str):
        return next((kind for kind, form in _TEXTS.items() if form.fullmatch(item[:100])), "text")
    if isinstance(item, bool):
        return "flag"
    if isinstance(item, (dict, list)):
        return "object" if isinstance(item, dict) else "list"
    return "number"
