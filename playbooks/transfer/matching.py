"""Which entry each rule of a file is, and the wording that the file and the playbook last had in common."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.db.models import Q

from playbooks.formats import Stamp
from playbooks.models import Entry, Playbook, Revision
from playbooks.review import releases
from playbooks.text import digest
from playbooks.transfer import exports, sources
from playbooks.transfer.provenance import History, Record, Rule


@dataclass(frozen=True)
class Match:
    entry: Entry  # It may have been removed or merged since.
    base: Record | Revision


def is_own(playbook: Playbook, stamp: Stamp | None) -> bool:
    """Whether this playbook has the very release that was exported."""
    ours = stamp and exports.stamp_of(playbook, stamp.release)
    return bool(stamp and ours and (ours.history, ours.moment) == (stamp.history, stamp.moment))


class Matcher:
    """Pairs rules with entries, by the surest evidence first. No entry is given to two rules."""

    def __init__(self, playbook: Playbook, rules: list[Rule], history: History, source: str) -> None:
        self.playbook, self.rules = playbook, rules
        holdings = history.holdings()
        self.records = holdings.pop(source, {})
        self.others: dict[str, list[Record]] = defaultdict(list)  # Other sources' records, by entry.
        for held in holdings.values():
            for key, record in held.items():
                self.others[key].append(record)
        self.entries = {entry.key: entry for entry in self._concerned()}
        self.revisions: dict[str, list[Revision]] = defaultdict(list)  # Of the entries that a rule names.
        named = Revision.objects.filter(
            entry__playbook=playbook, entry__key__in=_keys(rules), rule__isnull=True
        )
        by_id = {entry.pk: key for key, entry in self.entries.items()}
        for revision in named.defer("embedding", "summary_embedding").order_by("pk"):
            self.revisions[by_id[revision.entry_id]].append(revision)
        self.matches: dict[Rule, Match] = {}
        self.new_keys: set[Rule] = set()  # Rules that are added under their own key.
        self.collisions: list[Rule] = []  # Rules whose key another entry has.
        self._used: set[str] = set()

    def run(self, name: str, stamp: Stamp | None) -> None:
        self._by_key(name, stamp)
        own = [record for record in self.records.values() if record.entry in self.entries]
        # A live entry is preferred to one with the same text that was removed.
        own.sort(key=lambda record: self.entries[record.entry].revision_id is None)
        self._by_text(own, Record.is_placed_like)
        self._by_text(own, lambda record, _: not self.is_shared(record.entry))
        self._by_live_text()
        theirs = [record for key in self.entries for record in self.others.get(key, [])]
        self._by_text(theirs, Record.is_placed_like)
        self._by_likeness([record for record in own if not self.is_shared(record.entry)])

    def is_shared(self, key: str) -> bool:
        """Whether another file has this entry too, and not merely as an export that names it."""
        return any(record.key != key for record in self.others.get(key, []))

    def dropped(self) -> list[Record]:
        """The rules that the source had, and this file has not."""
        return [r for key, r in self.records.items() if key not in self._used and key in self.entries]

    def _concerned(self) -> Iterable[Entry]:
        digests = {rule.digest for rule in self.rules}
        keys = {*_keys(self.rules), *self.records}
        keys.update(key for key, held in self.others.items() if any(r.digest in digests for r in held))
        named = self.playbook.entries.filter(Q(key__in=keys) | Q(is_field_rule=True))
        alike = Revision.objects.filter(digest__in=digests).values("entry_id")
        return self.playbook.entries.filter(pk__in=named.values("pk").union(alike)).order_by("pk").worded()

    def _open(self) -> list[Rule]:
        return [rule for rule in self.rules if rule not in self.matches and rule not in self.new_keys]

    def _pair(self, rule: Rule, key: str, base: Record | Revision) -> None:
        self.matches[rule] = Match(self.entries[key], base)
        self._used.add(key)

    def _by_key(self, name: str, stamp: Stamp | None) -> None:
        firsts: dict[str, Rule] = {}
        for rule in self.rules:
            if rule.key:
                firsts.setdefault(rule.key, rule)
        recorded: dict[str, list[Record]] = defaultdict(list)
        for held in self.records.values():
            if held.key in firsts and held.entry in self.entries:
                recorded[held.key].append(held)
        exported = self._exported(stamp, firsts)
        keys_agree = not is_own(self.playbook, stamp) and self._keys_agree(name, stamp, firsts)
        foreign = {} if stamp else self._wordings_elsewhere(firsts)
        for key, rule in firsts.items():
            records = recorded[key]
            record = self._likeliest(rule, records)
            revisions = self.revisions[key]
            if key in exported:
                target = key
            elif record:
                target = record.entry
            else:
                is_entry = any(keys_agree or _is_same(rule, revision) for revision in revisions)
                target = key if is_entry else ""
            known = {each.digest for each in self.revisions[target]} | {each.digest for each in records}
            if key in foreign and known.isdisjoint(foreign[key]):
                target = ""
            if target and target not in self._used:
                record = record if record and record.entry == target else self.records.get(target)
                self._pair(
                    rule, target, _base(rule, record, revisions if target == key else [], exported.get(key))
                )
            elif key not in self.entries:
                self.new_keys.add(rule)
            else:
                self.collisions.append(rule)

    def _likeliest(self, rule: Rule, records: list[Record]) -> Record | None:
        """A key has several records if the file had it twice, or had it again after its entry was removed."""

        def fit(record: Record) -> tuple[bool, bool, bool]:
            is_live = self.entries[record.entry].revision_id is not None
            return record.digest == rule.digest, is_live, record.entry == rule.key

        return max(reversed(records), key=fit, default=None)

    def _exported(self, stamp: Stamp | None, keyed: dict[str, Rule]) -> dict[str, int]:
        """For an export of this playbook, the revision that each key had in it."""
        if stamp is None or not is_own(self.playbook, stamp):
            return {}
        keys = {self.entries[key].pk: key for key in keyed if self.revisions[key]}
        state = releases.state_at(self.playbook, stamp.release, only=list(keys))
        return {keys[pk]: revision for pk, (revision, _) in state.items() if revision}

    def _keys_agree(self, name: str, stamp: Stamp | None, keyed: dict[str, Rule]) -> bool:
        """Whether the file's keys are this playbook's. Any playbook has a `str-00001`, so words decide."""
        if stamp:
            first = exports.stamp_of(self.playbook, 1)
            if first is None or first.history != stamp.history:
                return False
        elif re.fullmatch(rf"{re.escape(self.playbook.slug)}-\d+\.\w+", name):
            return True
        votes = {
            key: any(sources.is_alike(rule, Rule(key, each.wording())) for each in self.revisions[key])
            for key, rule in keyed.items()
            if self.revisions[key]
        }
        # A copy that has gone its own way agrees on the old entries, and gives new ones the same numbers.
        return all(votes.values()) if stamp else sum(votes.values()) * 2 >= len(votes)

    def _wordings_elsewhere(self, keyed: dict[str, Rule]) -> dict[str, set[str]]:
        """For each key that another playbook on this site has with the file's text, all its texts there."""
        changed = {
            key: rule.digest
            for key, rule in keyed.items()
            if self.revisions[key] and all(each.digest != rule.digest for each in self.revisions[key])
        }
        found = Revision.objects.filter(digest__in=changed.values(), entry__playbook__parent=None)
        rows = found.exclude(entry__playbook=self.playbook).values_list("entry_id", "entry__key", "digest")
        ids = [pk for pk, key, text in rows if changed.get(key) == text]
        wordings = defaultdict(set)
        for key, text in Revision.objects.filter(entry__in=ids).values_list("entry__key", "digest"):
            wordings[key].add(text)
        return wordings

    def _by_text(self, records: list[Record], fits: Callable[[Record, Rule], bool]) -> None:
        by_digest = defaultdict(list)
        for record in records:
            by_digest[record.digest].append(record)
            if record.key and record.is_legacy:  # Version 0.1.0 took `[PROJ-1234]` for a key.
                by_digest[digest(f"[{record.key}] {record.wording['content']}")].append(record)
        for rule in self._open():
            free = (record for record in by_digest[rule.digest] if record.entry not in self._used)
            if found := next((record for record in free if fits(record, rule)), None):
                self._pair(rule, found.entry, found)

    def _by_live_text(self) -> None:
        """One text is two rules under "Always" and "Never", so the section must be the same too."""
        live = defaultdict(list)
        for key, entry in reversed(self.entries.items()):
            if entry.revision and not entry.is_field_rule and key not in self._used:
                live[entry.revision.section, entry.revision.digest].append(entry)
        for rule in self._open():
            if alike := live[rule.wording["section"], rule.digest]:
                entry = alike.pop()
                self._pair(rule, entry.key, entry.current)

    def _by_likeness(self, records: list[Record]) -> None:
        records = [record for record in records if record.entry not in self._used]
        scored = []
        for rule in self._open():
            for record in records:
                if record.is_placed_like(rule) and (score := _likeness(rule, record)):
                    scored.append((score, rule, record))
        for _, rule, record in sorted(scored, key=lambda each: -each[0]):
            if rule not in self.matches and record.entry not in self._used:
                self._pair(rule, record.entry, record)


def _keys(rules: list[Rule]) -> list[str]:
    return [rule.key for rule in rules if rule.key]


def _is_same(rule: Rule, revision: Revision) -> bool:
    return (revision.section, revision.digest) == (rule.wording["section"], rule.digest)


def _likeness(rule: Rule, record: Record) -> float:
    if rule.wording["summary"] and rule.wording["summary"] == record.wording["summary"]:
        return 1.0
    # Most pairs have next to nothing in common, and sets show that many times quicker.
    if len(rule.vocabulary & record.vocabulary) * 3 < min(len(rule.vocabulary), len(record.vocabulary)):
        return 0.0
    return sources.likeness(record.words, rule.words, sources.REWORDED)


def _base(
    rule: Rule, record: Record | None, revisions: list[Revision], exported: int | None
) -> Record | Revision:
    """The last import's wording, unless the file has been exported from the playbook since then."""
    later = [each for each in reversed(revisions) if record is None or each.created_at > record.created_at]
    if stamped := [each for each in later if each.pk == exported]:
        return stamped[0]
    if record and record.digest == rule.digest:
        return record
    if same := [each for each in later if each.digest == rule.digest]:
        return max(same, key=lambda each: each.section == rule.wording["section"])
    return record or max(later, key=lambda each: sources.likeness(each.content.split(), rule.words))
