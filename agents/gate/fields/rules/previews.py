"""A rule shown on a real payload, line by line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import jsonpath
from django.utils import timezone

from agents.gate.fields import history, paths
from agents.gate.fields.models import Payload
from agents.gate.fields.paths import Location
from agents.gate.fields.permits import Rule, named_by
from agents.gate.fields.rules.comparison import RuleComparison
from agents.gate.fields.text import compact, parser
from playbooks.limits import clean
from playbooks.models import Playbook, Run
from playbooks.privacy import scrub

SEARCHED = 8  # This many runs, and as many stored payloads, are searched for one that the rule matches.
LINES, ITEMS, VALUE_CHARS = 400, 2, 70


@dataclass(frozen=True)
class PreviewLine:
    indent: str
    text: str
    action: str = ""  # "dropped", "protected", or "earlier" for what a live rule drops already.
    note: str = ""


@dataclass(frozen=True)
class Preview:
    run: Run | None  # None if the payload is one that the filter received lately.
    lines: list[PreviewLine]
    matches: bool


def preview(playbook: Playbook, rule: Rule) -> Preview | None:
    """None if the tool has returned no JSON that is still stored."""
    sources = [_from_runs(playbook, rule["tool"]), _from_filter(playbook, rule["tool"])]
    if rule["action"] == "protect":
        sources.reverse()  # A field that needs protecting is being dropped, so runs no longer hold it.
    chosen = None
    for run, data in chain(*sources):
        selected = _selected(rule, data)
        if selected or not chosen:
            chosen = run, data, selected
        if selected:
            break
    if chosen is None:
        return None
    run, data, selected = chosen
    comparison = RuleComparison(playbook, rule)
    before, after = comparison.compare(data, run.task if run else "")
    actions = dict.fromkeys(after.removed, "dropped")
    actions |= {at: "earlier" for at in before.removed if at in after.removed}
    notes = {}
    if rule["action"] == "protect":
        actions |= dict.fromkeys(selected, "protected")
    else:
        for decision in (decision for decision in after.decisions if decision.kept):
            covered = (
                at for at in decision.field.locations if any(at[:n] in selected for n in range(len(at) + 1))
            )
            notes.update(dict.fromkeys(covered, f"kept: {decision.kept}"))
    named = named_by(comparison.including) | paths.names_in(rule["paths"])
    lines = list(islice(_lines(data, (), actions, notes, named, ""), LINES + 1))
    if len(lines) > LINES:
        lines[LINES] = PreviewLine("", "…")
    return Preview(run, lines, bool(selected))


def _from_runs(playbook: Playbook, tool: str) -> Iterator[tuple[Run | None, Any]]:
    for past in history.past_runs(playbook, SEARCHED, tool):
        yield from islice(((past.run, result.data) for result in past.results if result.tool == tool), 3)


def _from_filter(playbook: Playbook, tool: str) -> Iterator[tuple[Run | None, Any]]:
    kept = Payload.objects.filter(
        filtering__playbook=playbook,
        filtering__tool=tool,
        filtering__tokens_in__lt=history.LARGEST_CHARS // 4,
        expires_at__gt=timezone.now(),
    )
    for body in kept.order_by("-pk").values_list("body", flat=True)[:SEARCHED]:
        if data := parser.as_data(json.loads(body)):
            yield None, scrub(playbook, data)  # It is stored whole, and viewers read this page.


def _selected(rule: Rule, data: Any) -> set[Location]:
    with suppress(jsonpath.JSONPathError):
        return {location for path in rule["paths"] for location in paths.locate(path, data)}
    return set()


def _lines(
    value: Any,
    at: Location,
    actions: dict[Location, str],
    notes: dict[Location, str],
    named: frozenset[str],
    inherited: str,
) -> Iterator[PreviewLine]:
    indent = "  " * len(at)
    action = inherited if inherited == "earlier" else actions.get(at, inherited)
    label = f"{_short(at[-1])}: " if at and isinstance(at[-1], str) else ""
    members = paths.members(value, named)
    if members is None:
        yield PreviewLine(indent, label + _short(value), action, notes.get(at, ""))
        return
    opening, closing = "[]" if isinstance(value, list) else "{}"
    yield PreviewLine(indent, label + opening, action)
    for key, item in islice(members[0], ITEMS if members[1] else None):
        yield from _lines(item, (*at, key), actions, notes, named, action)
    if members[1] and len(value) > ITEMS:
        yield PreviewLine(f"{indent}  ", f"… and {len(value) - ITEMS:,} more", action)
    yield PreviewLine(indent, closing, action)


def _short(value: Any) -> str:
    text = clean(compact.minify(value))
    return text if len(text) <= VALUE_CHARS else text[: VALUE_CHARS - 1] + "…"
