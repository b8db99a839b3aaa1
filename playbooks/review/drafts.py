"""Checking a proposed change, and turning it into an unsaved delta."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jsonpath

from playbooks.errors import Invalid
from playbooks.limits import MAX_ENTRY_CHARS, MAX_SECTION_CHARS, clean
from playbooks.models import Delta, Entry, Kind, Op, Playbook
from playbooks.text import digest, search_form

DEFAULT_SECTION = "Strategies"
MAX_SUMMARY_CHARS = 1024
RULE_ACTIONS = {"protect": "Always keep", "drop": "May drop", "score": "May drop by score alone"}
_TARGETS = {
    Op.ADD: (0, 0, "takes no targets"),
    Op.FIELD_RULE: (0, 0, "takes no targets"),
    Op.REVISE: (1, 1, "takes exactly one target"),
    Op.MERGE: (2, 1000, "takes 2 to 1,000 targets, the survivor first"),
    Op.REMOVE: (1, 1000, "takes 1 to 1,000 targets"),
}


@dataclass
class Draft:
    """A proposal. What is left as None stays as the first target has it."""

    op: str
    targets: Sequence[str] = ()
    section: str | None = None
    kind: str | None = None
    summary: str | None = None
    content: str | None = None
    pinned: bool | None = None
    tool: str | None = None
    paths: Sequence[str] | None = None
    action: str | None = None
    rationale: str = ""
    detail: dict[str, Any] = field(default_factory=dict)
    # The targets' revisions as the author saw them, if that was a while ago. Default: the live ones.
    base: Sequence[int] | None = None


def build(
    playbook: Playbook, draft: Draft, entries: Mapping[str, Entry] | None = None, *, may_repeat: bool = False
) -> Delta:
    """Raises Invalid with a message fit to hand back to a person or a model."""
    if draft.op not in Op.values:
        raise Invalid(f"op must be one of {', '.join(Op.values)}, not {draft.op!r}.")
    keys = list(dict.fromkeys(clean(list(draft.targets))))
    least, most, takes = _TARGETS[Op(draft.op)]
    if not least <= len(keys) <= most:
        raise Invalid(f"The op {draft.op} {takes}; this has {len(keys)}.")
    if entries is None:
        entries = {entry.key: entry for entry in playbook.entries.filter(key__in=keys).worded()}
    for key in keys:
        if key not in entries or entries[key].revision_id is None:
            raise Invalid(f"{key!r} is not the key of a live entry in {playbook.slug}.")
        if entries[key].is_field_rule and draft.op != Op.REMOVE:
            raise Invalid(f"{key} is a field rule. Remove it and propose another.")
    revisions = [entries[key].current for key in keys]
    delta = Delta(
        playbook=playbook,
        op=draft.op,
        targets=keys,
        base=list(draft.base or [revision.pk for revision in revisions]),
        rationale=clean(draft.rationale).strip(),
        detail=clean(draft.detail),
        **(revisions[0].wording() if revisions else {}),
    )
    if len(delta.base) != len(keys):
        raise Invalid("base must name one revision for each target.")
    if draft.op == Op.MERGE:
        if draft.content is None:
            raise Invalid("A merge needs content: the wording that replaces its targets.")
        delta.pinned = any(revision.pinned for revision in revisions)
    reword(delta, draft)
    if draft.op == Op.REVISE and delta.wording() == revisions[0].wording() and not may_repeat:
        raise Invalid(f"This would change nothing: {keys[0]} reads exactly so already.")
    return delta


def reword(delta: Delta, draft: Draft) -> None:
    """Give a delta the wording that a draft states, and all that derives from it."""
    if delta.op == Op.FIELD_RULE:
        _set_rule(delta, draft)
    elif delta.op != Op.REMOVE:
        _set_text(delta, draft)
    delta.digest = digest(delta.content)
    placed = [] if delta.op == Op.ADD else [json.dumps({**delta.wording(), "content": ""}, sort_keys=True)]
    delta.fingerprint = digest(delta.op, delta.digest, *sorted(delta.targets), *placed)
    delta.search = searchable(delta)


def searchable(delta: Delta) -> str:
    return search_form(
        "\n".join([*delta.targets, delta.section, delta.summary, delta.content, delta.rationale])
    )


def _set_text(delta: Delta, draft: Draft) -> None:
    if draft.content is not None:
        # Browsers send CRLF. Leading spaces stay: they may be the indentation of code.
        delta.content = clean(draft.content).replace("\r\n", "\n").strip("\n").rstrip()
    if draft.summary is not None:
        delta.summary = " ".join(clean(draft.summary).split())
    if draft.pinned is not None:
        delta.pinned = draft.pinned
    delta.kind = draft.kind or delta.kind
    delta.section = _choose_section(delta, draft)
    if delta.kind not in Kind.values:
        raise Invalid(f"kind must be one of {', '.join(Kind.values)}, not {delta.kind!r}.")
    if not delta.content:
        raise Invalid("content is empty: an entry needs some text.")
    limits = {"content": MAX_ENTRY_CHARS, "summary": MAX_SUMMARY_CHARS, "section": MAX_SECTION_CHARS}
    for name, limit in limits.items():
        if (length := len(getattr(delta, name))) > limit:
            raise Invalid(f"{name} has {length:,} characters; the limit is {limit:,}.")


def _choose_section(delta: Delta, draft: Draft) -> str:
    """A name that differs from an existing section's only by case means that section."""
    known = delta.playbook.sections
    name = " ".join(clean(draft.section or "").split()) or delta.section
    if not name:
        return known[0] if known else DEFAULT_SECTION
    if name in known:
        return name
    return next((each for each in known if each.casefold() == name.casefold()), name)


def _set_rule(delta: Delta, draft: Draft) -> None:
    stated = {"tool": draft.tool, "paths": draft.paths and list(draft.paths), "action": draft.action}
    rule = {**(delta.rule or {}), **clean({name: v for name, v in stated.items() if v is not None})}
    if not rule.get("tool") or not rule.get("paths"):
        raise Invalid("A field rule needs a tool and at least one JSONPath in paths.")
    if rule.get("action") not in RULE_ACTIONS:
        raise Invalid(f"action must be one of {', '.join(RULE_ACTIONS)}, not {rule.get('action')!r}.")
    rule["paths"] = list(dict.fromkeys(rule["paths"]))
    for path in rule["paths"]:
        try:
            jsonpath.compile(path, strict=True)
        except jsonpath.JSONPathError as error:
            raise Invalid(f"{path!r} is not a JSONPath such as $.items[*].id: {error.message}.") from None
    delta.rule = rule
    delta.summary = f"{RULE_ACTIONS[rule['action']]} in {rule['tool']}: {', '.join(rule['paths'])}"
    delta.content = "\n".join(rule["paths"])
