"""What importing a file would propose. The preview shows this plan and the import saves it.

Three wordings are compared: the file's, the live one, and the last that they had in common.
"""

from collections import Counter, defaultdict
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q

from playbooks.errors import Invalid
from playbooks.formats import Item, Outline
from playbooks.limits import clean
from playbooks.models import COUNTERS, Delta, Op, Origin, Playbook, Revision, Status
from playbooks.rendering import NO_SECTION
from playbooks.review import drafts
from playbooks.review.drafts import Draft
from playbooks.text import count_tokens, diffs, digest, excerpt, list_some, plural
from playbooks.transfer import matching, provenance, sources
from playbooks.transfer.matching import Match, Matcher
from playbooks.transfer.provenance import FIELDS, History, Record, Rule

MAX_COUNTER = 10**12


@dataclass(frozen=True)
class Options:
    path: str = ""  # Where the file lies, if more is known than its name.
    is_upload: bool = False  # A browser tells only the name, so the content must show which file it is.
    source: str = ""  # The source that a person says it is. Nothing is then guessed.
    overwrite: bool = False  # Whether the file wins over what was changed or rejected here.
    pin: bool = False  # Whether its entries are policy: always served, and left alone by upkeep.


@dataclass
class ImportPlan:
    """What an import would propose. Nothing in it is saved."""

    source: str = ""
    namesakes: list[str] = field(default_factory=list)  # Earlier sources whose file has this one's name.
    spare_source: str = ""  # Its name, if it is none of those.
    is_new_source: bool = False
    sections: list[str] = field(default_factory=list)  # The playbook's, with the file's.
    deltas: list[Delta] = field(default_factory=list)
    unchanged: int = 0
    kept: list[str] = field(default_factory=list)  # Changed, removed or rejected here, but not in the file.
    waiting: list[Delta] = field(default_factory=list)  # Pending from an earlier import, and still wanted.
    disputed: list[Delta] = field(default_factory=list)  # Changed on both sides, so a person must look.
    superseded: list[Delta] = field(default_factory=list)  # Pending for a rule that now reads otherwise.
    collisions: list[str] = field(default_factory=list)
    matches: list[dict[str, Any]] = field(default_factory=list)  # For `Batch.matches`.
    renamed: list[int] = field(default_factory=list)  # Earlier batches that take this source's name.
    unpinned: list[str] = field(default_factory=list)  # New rules, in a file whose others are all pinned.
    over_budget: str = ""  # A warning, if what it pins does not fit a context.

    @property
    def delta_ids(self) -> list[int]:
        """Once the import is saved, all that it leaves to approve."""
        return [delta.pk for delta in (*self.waiting, *self.deltas)]

    @property
    def fingerprint(self) -> str:
        """Equal for plans that would propose the same."""
        return digest(*(repr(_identity(delta)) for delta in self.deltas))

    @property
    def warnings(self) -> list[str]:
        disputed = [key for delta in self.disputed for key in delta.targets or [excerpt(delta.content, 40)]]
        namesakes = self.namesakes if self.is_new_source else []
        told = [
            ("Taken for another file, and not for a later version of", namesakes),
            ("These keys belong to other entries here, so the file's get new ones", self.collisions),
            ("Changed, removed or rejected here but not in the file, so left as they are", self.kept),
            ("Changed both here and in the file, so left for a reviewer", disputed),
            ("The file's earlier rules are pinned, but this import does not pin its new ones", self.unpinned),
        ]
        listed = [f"{text}: {list_some(names)}." for text, names in told if names]
        return [*listed, self.over_budget] if self.over_budget else listed

    def __str__(self) -> str:
        ops = Counter(delta.op for delta in self.deltas)
        parts = [
            f"{plural(count, 'field rule')} to add" if op == Op.FIELD_RULE else f"{count:,} to {op}"
            for op, count in ops.items()
        ]
        counts = {"pending already": len(self.waiting), "unchanged": self.unchanged, "kept": len(self.kept)}
        parts += [f"{count:,} {name}" for name, count in counts.items() if count]
        return ", ".join(parts) or "no entries"


def plan_import(
    playbook: Playbook, outline: Outline, name: str, options: Options | None = None
) -> ImportPlan:
    return _Planner(playbook, outline, name, options or Options()).plan


class _Planner:
    def __init__(self, playbook: Playbook, outline: Outline, name: str, options: Options) -> None:
        self.playbook, self.options, self.name = copy(playbook), options, name
        self.is_exact = bool(outline.archive)
        named = (" ".join(each.split()) for each in outline.sections)
        self.playbook.sections = list(dict.fromkeys([*playbook.sections, *filter(None, named)]))
        items = {self._rule(index, item): item for index, item in enumerate(outline.items)}
        self.history = history = History(playbook)
        path = clean(options.path or name)
        if options.source:
            source = sources.Source(clean(options.source))
        else:
            stamp = None if matching.is_own(playbook, outline.stamp) else outline.stamp
            source = sources.identify(history, list(items), path, stamp, is_sure=not options.is_upload)
        self.plan = plan = ImportPlan(
            source.name, sections=self.playbook.sections, renamed=list(history.renamed)
        )
        plan.namesakes, plan.spare_source = (
            sources.namesakes(history, path),
            sources.unused_name(history, path),
        )
        plan.is_new_source = not options.source and source.name == plan.spare_source
        self.declined = defaultdict(list)
        for record in history.declined:
            if history.source(record) == source.name and not options.overwrite:
                self.declined[record.digest if record.wording else record.entry].append(record)

        # A pin that a person took off is a change made here, like any other.
        once_pinned = playbook.entries.filter(revisions__pinned=True, revision__pinned=False)
        is_asked = options.pin and not options.overwrite
        self.unpinned = set(once_pinned.values_list("key", flat=True)) if is_asked else set()

        self.matcher = matcher = Matcher(playbook, list(items), history, source.name)
        matcher.run(name, outline.stamp)
        plan.collisions = [rule.key for rule in matcher.collisions if rule not in matcher.matches]
        for rule, item in items.items():
            if match := matcher.matches.get(rule):
                self._compare(rule, item, match)
            else:
                self._add(rule, item)
        self._add_field_rules(outline.field_rules)
        if source.is_whole:
            self._remove_dropped()
        self._skip_pending()
        if options.pin:
            self._check_budget()
        else:
            self._check_pins()
        if NO_SECTION not in plan.sections and any(delta.section == NO_SECTION for delta in plan.deltas):
            plan.sections.insert(0, NO_SECTION)

    def _rule(self, index: int, item: Item) -> Rule:
        wording = {name: getattr(item, name) for name in FIELDS}
        wording["section"] = item.section or NO_SECTION
        try:
            delta = drafts.build(self.playbook, Draft(Op.ADD, **wording), {})
        except Invalid as error:
            raise Invalid(f"Entry {item.key or index + 1} ({excerpt(item.content, 30)}): {error}") from None
        return Rule(clean(item.key), {name: getattr(delta, name) for name in FIELDS})

    def _propose(self, rule: Rule, draft: Draft, *, is_disputed: bool = False) -> Delta | None:
        if any(_says_the_same(record, rule) for record in self.declined[rule.digest]):
            self.plan.kept += draft.targets or [excerpt(rule.wording["content"], 40)]
            return None
        delta = drafts.build(self.playbook, draft, self.matcher.entries)
        provenance.note(delta, rule)
        self.plan.deltas.append(delta)
        if is_disputed:
            self.plan.disputed.append(delta)
        return delta

    def _add(self, rule: Rule, item: Item, rationale: str = "", *, is_disputed: bool = False) -> None:
        draft = Draft(Op.ADD, **rule.wording, rationale=rationale)
        draft.pinned = draft.pinned or self.options.pin
        if delta := self._propose(rule, draft, is_disputed=is_disputed):
            delta.key = rule.key if rule in self.matcher.new_keys else ""
            counts = {name: getattr(item, name) for name in COUNTERS}
            delta.opening = {name: min(count, MAX_COUNTER) for name, count in counts.items() if count > 0}

    def _compare(self, rule: Rule, item: Item, match: Match) -> None:
        entry, stated = match.entry, self._stated(rule, match.base)
        base = match.base.wording if isinstance(match.base, Record) else match.base.wording()
        if entry.revision is None:
            before = Rule("", base)
            if before.digest == rule.digest and not self.options.overwrite:
                self.plan.kept.append(entry.key)
                self._remember(rule, match)
            else:
                is_disputed = sources.is_alike(before, rule) and not self.options.overwrite
                rationale = f"An earlier wording, {entry.key}, was removed or merged here."
                self._add(rule, item, rationale, is_disputed=is_disputed)
            return
        live = entry.revision.wording()
        base = live if self.options.overwrite else base
        changes = {name: value for name, value in stated.items() if value not in (base[name], live[name])}
        if self.options.pin:
            stated = {**stated, "pinned": True}
            changes.pop("pinned", None)
            if not live["pinned"] and entry.key not in self.unpinned:
                changes["pinned"] = True
        if changes:
            self._revise(rule, match, changes, base)
            return
        if all(live[name] == value for name, value in stated.items()):
            self.plan.unchanged += 1
        else:
            self.plan.kept.append(entry.key)
        self._remember(rule, match)

    def _stated(self, rule: Rule, base: Record | Revision) -> dict[str, Any]:
        """Most formats cannot state a summary, pin or kind, so the entry keeps any that are left out."""
        if self.is_exact:
            return rule.wording
        stated = {name: value for name, value in rule.wording.items() if value and name != "kind"}
        # Only an earlier import of the file shows that a rule was taken out from under a heading.
        was_headed = isinstance(base, Record) and base.wording["section"] != drafts.DEFAULT_SECTION
        if stated["section"] == NO_SECTION and not was_headed:
            del stated["section"]
        return stated

    def _revise(self, rule: Rule, match: Match, changes: dict[str, Any], base: dict[str, Any]) -> None:
        entry, live = match.entry, match.entry.current.wording()
        clashes = {name for name in changes if live[name] != base[name]}
        draft = Draft(Op.REVISE, [entry.key], **changes)
        earlier = None
        if clashes:
            draft.rationale = f"Both {self.name} and this playbook have changed it since they last agreed."
            combined, fits = diffs.combine(base["content"], live["content"], rule.wording["content"])
            if clashes == {"content"} and fits and combined != live["content"]:
                draft.content = combined
                draft.rationale += " This wording has both changes."
            else:
                earlier = _revision_of(match)
        delta = self._propose(rule, draft, is_disputed=bool(clashes))
        if delta and earlier and earlier != entry.revision_id:
            # As a stale delta it cannot be approved unseen, and the inbox shows all three wordings.
            delta.base, delta.status = [earlier], Status.STALE

    def _remember(self, rule: Rule, match: Match) -> None:
        """Note a rule that needs no delta, unless its record or the entry's history tells it already."""
        key = match.entry.key
        record = self.matcher.records.get(key)
        if (record.key, record.wording) != (rule.key, rule.wording) if record else rule.key != key:
            self.plan.matches.append({"entry": key, "key": rule.key, "wording": rule.wording})

    def _add_field_rules(self, rules: list[dict[str, Any]]) -> None:
        live = [e.current.rule for e in self.matcher.entries.values() if e.is_field_rule and e.revision_id]
        for rule in rules:
            if rule in live:
                self.plan.unchanged += 1
            else:
                draft = Draft(Op.FIELD_RULE, tool=rule["tool"], paths=rule["paths"], action=rule["action"])
                self.plan.deltas.append(drafts.build(self.playbook, draft, {}))

    def _remove_dropped(self) -> None:
        entries = self.matcher.entries
        dropped = [record for record in self.matcher.dropped() if entries[record.entry].revision_id]
        shared = [record for record in dropped if self.matcher.is_shared(record.entry)]
        self.plan.matches += [{"entry": record.entry, "key": "", "wording": None} for record in shared]
        # A file that has lost over half of its rules is more likely cut off, or another of that name.
        lost = [record for record in dropped if not sources.is_comment(record)]
        held = [key for key in self.matcher.records if key in entries and entries[key].revision_id]
        if len(lost) * 2 > len(held) - (len(dropped) - len(lost)):
            return
        for record in dropped:
            if record.entry in self.declined:
                self.plan.kept.append(record.entry)
            elif record not in shared:
                is_changed = entries[record.entry].current.digest != record.digest
                rationale = f"{self.name} no longer has it." + " It has been reworded here." * is_changed
                draft = Draft(Op.REMOVE, [record.entry], rationale=rationale)
                self.plan.deltas.append(drafts.build(self.playbook, draft, entries))
                if is_changed and not self.options.overwrite:
                    self.plan.disputed.append(self.plan.deltas[-1])

    def _check_pins(self) -> None:
        """A rule that was rewritten comes as a removal and a new rule, and would lose its pin unnoticed."""
        earlier = [self.matcher.entries.get(key) for key in self.matcher.records]
        pins = [entry.current.pinned for entry in earlier if entry and entry.revision_id]
        if pins and all(pins):
            new = [delta for delta in self.plan.deltas if delta.op == Op.ADD and not delta.pinned]
            self.plan.unpinned = [excerpt(delta.content, 40) for delta in new]

    def _check_budget(self) -> None:
        deltas = [*self.plan.waiting, *self.plan.deltas]
        replaced = {key for delta in deltas for key in delta.targets}
        kept = [e.current for e in self.matcher.entries.values() if e.revision_id and e.key not in replaced]
        wordings = [*kept, *(delta for delta in deltas if delta.op != Op.REMOVE)]
        tokens = sum(count_tokens(wording.content) for wording in wordings if wording.pinned)
        if tokens > self.playbook.token_budget:
            self.plan.over_budget = (
                f"Pinned entries would take about {tokens:,} tokens of every context, which leaves nothing "
                f"of the budget of {self.playbook.token_budget:,} for the others."
            )

    def _skip_pending(self) -> None:
        plan, pending = self.plan, defaultdict(list)
        for delta in self.playbook.deltas.undecided().light().filter(origin=Origin.IMPORT).order_by("-pk"):
            pending[_identity(delta)].append(delta)
        wanted, plan.deltas = plan.deltas, []
        disputed = {id(delta): delta for delta in plan.disputed}
        for delta in wanted:
            if earlier := pending[_identity(delta)]:
                plan.waiting.append(earlier.pop())
                if id(delta) in disputed:
                    disputed[id(delta)] = plan.waiting[-1]
            else:
                plan.deltas.append(delta)
        plan.disputed = list(disputed.values())
        asked = {each for delta in plan.deltas for each in (delta.key, delta.digest, *delta.targets) if each}
        ours = {r.delta_id for r in self.history.pending if self.history.source(r) == plan.source}
        left = (delta for earlier in pending.values() for delta in earlier if delta.pk in ours)
        plan.superseded = [delta for delta in left if asked & {delta.key, delta.digest, *delta.targets}]


def _identity(delta: Delta) -> tuple[Any, ...]:
    return delta.fingerprint, delta.key, delta.section, delta.summary, delta.pinned, *delta.base


def _says_the_same(record: Record, rule: Rule) -> bool:
    return record.is_placed_like(rule) and all(
        record.wording[n] == rule.wording[n] for n in ("summary", "pinned")
    )


def _revision_of(match: Match) -> int | None:
    """The revision that the entry had when it last agreed with the file."""
    if isinstance(match.base, Revision):
        return match.base.pk
    fitting = Q(digest=match.base.digest) | Q(delta__in=[match.base.delta_id])
    return match.entry.revisions.filter(fitting).order_by("pk").values_list("pk", flat=True).first()
