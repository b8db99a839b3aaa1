"""Telling whether a file is a later version of one that was imported before, or another file."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import count
from pathlib import PurePosixPath

from playbooks.formats import Stamp
from playbooks.transfer.provenance import History, Record, Rule

REWORDED = (
    0.6  # The share of words that two texts must have in common for one to pass for the other reworded.
)


@dataclass(frozen=True)
class Source:
    name: str
    # False if only its keys suggest it. Such a file may be a part of the source, so it removes nothing.
    is_whole: bool = True


def likeness(one: list[str], other: list[str], least: float = 0.0) -> float:
    """The share of their words that two texts have in common, or 0 if that is not above `least`."""
    # Without `autojunk`, matching long documents takes quadratic time.
    matcher = SequenceMatcher(None, one, other, autojunk=len(other) > 2000)
    if matcher.real_quick_ratio() <= least or matcher.quick_ratio() <= least:
        return 0.0
    return ratio if (ratio := matcher.ratio()) > least else 0.0


def identify(history: History, rules: list[Rule], path: str, stamp: Stamp | None, is_sure: bool) -> Source:
    """`stamp` is another playbook's. `is_sure` is False for a browser's file name, which many files have."""
    known = _by_source(history)
    if stamp:
        path = f"the playbook {stamp.slug} ({stamp.history})"
    if path in known and (is_sure or stamp):
        return Source(path, is_whole=not stamp)
    shares = {}
    for name, records in known.items():
        is_namesake = _could_be(name, path, is_sure)
        if stamp:  # An export with a stamp can only be the source of what 0.1.0 imported without one.
            records = [record for record in records if not record.batch.source]
        if is_namesake and is_sure:
            # Version 0.1.0 gave all files of one name one source, so only its batches that fit are counted.
            batches = {record.batch for record in _found(records, rules)}
            records = [record for record in records if record.batch.source or record.batch in batches]
        found = _found(records, rules, by_text=is_namesake)
        counted = [record for record in records if not is_comment(record)]
        if found and len(found) * 2 >= len(counted):
            shares[name] = (is_namesake, len(found) / max(len(counted), 1), records)
    if not shares:
        return Source(unused_name(history, path), is_whole=not stamp)
    name = max(shares, key=lambda name: shares[name][:2])
    is_namesake, _, records = shares[name]
    if stamp or (is_namesake and len(path) > len(name)):
        fitting = {record.batch.pk for record in records}
        for batch in history.batches.values():
            if batch.source == name or batch.pk in fitting:
                history.renamed[batch.pk] = path
        name = path
    return Source(name, is_namesake)


def namesakes(history: History, path: str) -> list[str]:
    """The sources whose file has this one's name."""
    return sorted(name for name in _by_source(history) if _parts(name)[-1:] == _parts(path)[-1:])


def unused_name(history: History, path: str) -> str:
    taken = {history.source(record) for record in (*history.taken, *history.pending, *history.declined)}
    names = (path if number == 1 else f"{path} ({number})" for number in count(1))
    return next(name for name in names if name not in taken)


def is_comment(record: Record) -> bool:
    """Version 0.1.0 made entries of comments. A file is no other file for lacking them."""
    return record.is_legacy and record.wording["content"].startswith("<!--")


def _by_source(history: History) -> dict[str, list[Record]]:
    """Each source's rules, with those that no reviewer has taken yet."""
    latest = history.holdings()
    for record in (*history.pending, *history.declined):
        if record.wording:
            latest[history.source(record)].setdefault(record.entry or record.digest, record)
    return {name: list(records.values()) for name, records in latest.items()}


def _found(records: list[Record], rules: list[Rule], by_text: bool = True) -> list[Record]:
    """The records that the file still has: under their key in much the same words, or word for word."""
    keyed = {rule.key: rule for rule in rules if rule.key}
    texts = {rule.digest for rule in rules} if by_text else set()
    return [r for r in records if r.digest in texts or (r.key in keyed and is_alike(r, keyed[r.key]))]


def is_alike(one: Rule, other: Rule) -> bool:
    return one.digest == other.digest or bool(likeness(one.words, other.words, REWORDED))


def _could_be(name: str, path: str, is_sure: bool) -> bool:
    """`CLAUDE.md` could be `api/CLAUDE.md`, which `web/CLAUDE.md` cannot."""
    one, other = _parts(name), _parts(path)
    shared = min(len(one), len(other)) if is_sure else 1
    return one[-shared:] == other[-shared:]


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(re.sub(r" \(\d+\)$", "", name).replace("\\", "/")).parts
