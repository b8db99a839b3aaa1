"""What a rule would have done to the payloads of past runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from agents.gate import config
from agents.gate.fields import history, paths
from agents.gate.fields.drops import Sifted, sift
from agents.gate.fields.history import PastRun, Result
from agents.gate.fields.permits import Rule
from agents.gate.fields.state import FilterState, rules_for, state_of
from agents.gate.fields.text import compact, notes
from playbooks.models import Playbook

RUNS = 100
SHOWN_FIELDS = 200
SHOWN_RUNS = 5
_REF = "p" * notes.REF_CHARS


class RuleComparison:
    """One tool's live rules, with and without one more. It uses the local scorer, so it costs nothing."""

    def __init__(self, playbook: Playbook, rule: Rule, state: FilterState | None = None) -> None:
        self.tool = rule["tool"]
        self.state = state or state_of(playbook)
        self.threshold = config.settings_of(playbook).field_threshold
        self.without = [live for live in rules_for(playbook, self.tool) if live != rule]
        self.including = [*self.without, rule]

    def compare(self, data: Any, task: str, tools: Sequence[Any] | None = None) -> tuple[Sifted, Sifted]:
        local = self.state.scorer(self.tool, task, tools or None)
        before = sift(data, self.without, local, self.threshold)
        after = sift(data, self.including, local, self.threshold)
        return before, after

    def over(self, runs: Iterable[PastRun]) -> Iterator[tuple[PastRun, Result, Sifted, Sifted]]:
        for past in runs:
            for result in past.results:
                if result.tool == self.tool:
                    yield past, result, *self.compare(result.data, past.run.task, past.schemas)


def replay(
    playbook: Playbook, rule: Rule, state: FilterState | None = None, runs: int = RUNS
) -> dict[str, Any]:
    """What the rule would have done, as counts, paths and run ids. No values, since a delta stores it."""
    totals: Counter[str] = Counter()
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    seen, harmed = set(), {}
    comparison = RuleComparison(playbook, rule, state)
    for past, result, before, after in comparison.over(history.past_runs(playbook, runs, comparison.tool)):
        seen.add(past.run.pk)
        whole = compact.write(result.data)
        totals.update(payloads=1, before=_length(before, whole), after=_length(after, whole))
        earlier = {(d.field.path, d.kept) for d in before.decisions}
        for decision in after.decisions:
            if (decision.field.path, decision.kept) not in earlier:
                reasons[decision.field.path][decision.kept] += 1
        acted, repeated = _used(past, result, before.data)
        left = {history.plain(v) for _, leaf, _ in paths.leaves(after.data) for v in paths.scalars(leaf)}
        totals.update(acted=len(acted), acted_lost=len(acted - left))
        totals.update(repeated=len(repeated), repeated_lost=len(repeated - left))
        if (acted | repeated) - left:
            harmed[past.run.public_id] = True
    names = ("payloads", "before", "after", "acted", "acted_lost", "repeated", "repeated_lost")
    fields = [
        {"path": path, "dropped": counts.pop("", 0), "kept": counts.most_common()}
        for path, counts in reasons.items()
    ]
    return {
        "rule": dict(rule),
        "basis": _basis(playbook),
        "runs": len(seen),
        **{name: totals[name] for name in names},
        "fields": fields[:SHOWN_FIELDS],
        "harmed": list(harmed)[:SHOWN_RUNS],
    }


def is_current(playbook: Playbook, rule: Rule, replayed: dict[str, Any]) -> bool:
    """Whether a stored replay is of this rule, beside the rules, policy and threshold that are live."""
    return (replayed.get("rule"), replayed.get("basis")) == (rule, _basis(playbook))


def _basis(playbook: Playbook) -> list[float | None]:
    return [playbook.release, config.settings_of(playbook).field_threshold]


def _length(sifted: Sifted, whole: str) -> int:
    if not sifted.removed:
        return len(whole)
    return len(notes.add_note(compact.write(sifted.data), whole, sifted.omitted, _REF))


def _used(past: PastRun, result: Result, data: Any) -> tuple[set[str], set[str]]:
    acted, repeated = set(), set()
    for pattern, leaf, _ in paths.leaves(data):
        for value in paths.scalars(leaf):
            if past.acted_on(result, paths.name_of(pattern), value):
                acted.add(history.plain(value))
            elif past.repeated(result, value):
                repeated.add(history.plain(value))
    return acted, repeated
