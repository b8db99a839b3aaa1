"""Upkeep's step that proposes field rules: drops for what goes unused, protection for what is missed."""

import re
from collections import Counter, defaultdict
from datetime import timedelta
from typing import Any

from django.db.models import Count, Max
from django.utils import timezone

from agents import checkpoints
from agents.gate.fields import paths, training
from agents.gate.fields.knowledge import Knowledge, Profile, Use
from agents.gate.fields.models import FieldTraining, Filtering
from agents.gate.fields.paths import Pattern
from agents.gate.fields.rules import comparison
from agents.gate.fields.scorer import IN_PROSE, LocalScorer, context_names
from agents.gate.fields.shapes import NOISE, Shape
from agents.gate.fields.state import FilterState, rules_for
from agents.gate.fields.text import words
from playbooks.actors import UPKEEP
from playbooks.models import Op, Origin, Playbook, Status
from playbooks.review import proposals
from playbooks.review.drafts import Draft
from playbooks.serving import snapshots
from playbooks.text import plural

RUNS_FOR_NOISE = 3
RUNS_FOR_VALUES = 20  # A value that varies may matter, so it must go unused for longer.
HINTED = 0.5  # A field is not proposed if the policy or a tool has this share of the words of its name.
MISSES = 3
MISS_SHARE = 0.02  # Of the payloads that a field was dropped from.
MISS_WINDOW = timedelta(days=30)

_TIME_SPAN = re.compile(r"\b(?:minute|hour|day|week|month|year)s?\b", re.IGNORECASE)


def propose_rules(playbook: Playbook) -> dict[str, int]:
    stored = FieldTraining.objects.filter(playbook=playbook).first()
    known = Knowledge.load(stored.learned) if stored else Knowledge()
    made = {"protect": _propose_protection(playbook, known), "drop": 0}
    if stored is None:
        return made
    decided = playbook.deltas.filter(op=Op.FIELD_RULE).aggregate(Max("decision"), Count("decision"))
    with checkpoints.changed(playbook, "field rules", stored.source, decided) as is_due:
        if is_due:
            state = FilterState(known, snapshots.current(playbook))
            drafts = [draft for tool in known.profiles if (draft := _draft_drop(playbook, state, tool))]
            if drafts:  # The filter must know each field's usual value before its rule can be approved.
                training.save(playbook, known, stored.source, stored.report)
            for draft in drafts:
                proposals.propose(playbook, draft, UPKEEP, Origin.UPKEEP)
            made["drop"] = len(drafts)
    return made


def _draft_drop(playbook: Playbook, state: FilterState, tool: str) -> Draft | None:
    profile, local = state.known.profiles[tool], state.scorer(tool, "")
    about_time = any(map(_TIME_SPAN.search, state.policy.sentences))
    unused = [pattern for pattern, use in profile.items() if _looks_unneeded(pattern, use, local, about_time)]
    settled = _settled(playbook, tool, "drop") + _settled(playbook, tool, "protect", rejected=False)
    unused = [pattern for pattern in unused if not paths.covers(settled, pattern)]
    if not unused:
        return None
    for use in (profile[pattern] for pattern in unused):
        if use.shape in (Shape.EMPTY, Shape.CONSTANT):
            use.premise = use.usual
    rule = {"tool": tool, "paths": list(map(paths.spell, _gather(unused, local))), "action": "drop"}
    replayed = comparison.replay(playbook, rule, state)
    if replayed["after"] >= replayed["before"] or replayed["acted_lost"]:
        return None
    runs = plural(max(profile[pattern].seen for pattern in unused), "run")
    unnamed = "neither its policy nor its tools name them" if state.policy.sentences else "no tool names them"
    rationale = (
        f"In {runs} the agent never passed on or repeated these fields, and {unnamed}. "
        "It may still read one to make a decision, so check the struck-out fields."
    )
    why = {paths.spell(pattern): profile[pattern].shape for pattern in unused}
    detail = {"proposed": rule["paths"], "why": why, "replay": replayed}
    return Draft(Op.FIELD_RULE, rationale=rationale, detail=detail, **rule)  # type: ignore[arg-type]


def _looks_unneeded(pattern: Pattern, use: Use, local: LocalScorer, about_time: bool) -> bool:
    """A field that the agent never repeats may still be needed: a policy can depend on it."""
    if use.used or use.acted or use.protection or use.seen < RUNS_FOR_NOISE or pattern[-1] is None:
        return False
    named = _mention(pattern[-1], local)
    if use.shape in NOISE:
        return named < IN_PROSE
    if named >= HINTED or use.value_named:
        return False
    if use.shape == Shape.CONSTANT:
        return True
    may_go = use.shape == Shape.VALUE or (use.shape == Shape.DATE and not about_time)
    hinted = any(_mention(name, local) >= HINTED for name in context_names(pattern, use))
    return may_go and use.seen >= RUNS_FOR_VALUES and not hinted


def _mention(name: str, local: LocalScorer) -> float:
    return max(prose.share(words.stems(name)) for prose in (local.policy, local.toolbox.prose))


def _gather(unused: list[Pattern], local: LocalScorer) -> list[Pattern]:
    """Name an object in place of its fields when all of them go. Never a list, which would lose its items."""
    going = set(unused)
    staying = {p[:depth] for p in local.profile if p not in going for depth in range(len(p) + 1)}

    def outermost(pattern: Pattern) -> Pattern:
        while len(pattern) > 1 and pattern[:-1] not in staying:
            parent = pattern[-2]
            if parent is None or _mention(parent, local) >= IN_PROSE or pattern[:-1] in with_lists:
                break
            pattern = pattern[:-1]
        return pattern

    with_lists = {p[:depth] for p in unused for depth in range(len(p)) if None in p[depth:]}
    return sorted(set(map(outermost, unused)), key=paths.spell)


def _propose_protection(playbook: Playbook, known: Knowledge) -> int:
    recent = Filtering.objects.filter(playbook=playbook, created_at__gte=timezone.now() - MISS_WINDOW)
    missed: dict[str, Counter[str]] = defaultdict(Counter)
    rows = recent.filter(missed=True).order_by("-pk").values_list("tool", "omitted", "wanted")
    for tool, omitted, wanted in rows[:5000]:
        missed[tool].update(wanted or _suspects(omitted, known.profiles.get(tool, {})))
    made = 0
    for tool, counts in missed.items():
        settled = _settled(playbook, tool, "protect")
        calls = recent.filter(tool=tool)
        wanted = sorted(
            path
            for path, misses in counts.items()
            if misses >= MISSES
            and path not in settled
            and misses >= MISS_SHARE * calls.filter(omitted__contains=[path]).count()
        )
        if wanted and any(rule["action"] != "protect" for rule in rules_for(playbook, tool)):
            most = max(counts[path] for path in wanted)
            rationale = (
                f"The agent fetched the whole payload {most:,} times in {MISS_WINDOW.days} days after these "
                "fields were omitted. Each fetch costs a turn and the payload's full size."
            )
            detail = {"proposed": wanted, "misses": {path: counts[path] for path in wanted}}
            draft = Draft(
                Op.FIELD_RULE, tool=tool, paths=wanted, action="protect", rationale=rationale, detail=detail
            )
            proposals.propose(playbook, draft, UPKEEP, Origin.UPKEEP)
            made += 1
    return made


def _suspects(omitted: list[str], profile: Profile) -> list[str]:
    """A fetch seldom says what it was for. Runs may: they show which omitted field was then used."""
    used = {paths.spell(p[:depth]) for p, use in profile.items() if use.used for depth in range(len(p) + 1)}
    return [path for path in omitted if path in used] or omitted


def _settled(playbook: Playbook, tool: str, action: str, *, rejected: bool = True) -> list[str]:
    """Paths that people have been asked about, including any that they edited out or later removed."""
    statuses = [Status.PENDING, Status.APPROVED]
    if rejected:
        statuses.append(Status.REJECTED)
    asked = playbook.deltas.filter(
        op=Op.FIELD_RULE, status__in=statuses, rule__tool=tool, rule__action=action
    )
    found = [path for rule in rules_for(playbook, tool) if rule["action"] == action for path in rule["paths"]]
    rows: Any = asked.values_list("rule__paths", "detail__proposed")
    for stated, proposed in rows:
        found += stated
        if rejected and proposed:
            found += proposed
    return found
