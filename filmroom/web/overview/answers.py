"""What the overview says to each of its four questions. None costs more queries for more rows."""

import math
from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

from django.db.models import Count, Q

from agents.learning import estimates
from agents.llm import costs
from filmroom.web import charts
from filmroom.web.charts import Axis, Marker, Point, Series
from playbooks.insight import health, progress
from playbooks.insight.health import OutcomeHistory
from playbooks.models import VERIFIED, Canary, Change, Playbook, Problem, Sighting
from playbooks.problems import listing
from playbooks.rollout import canaries, reports
from playbooks.text import excerpt

SHOWN_PROBLEMS = 5
SHOWN_CHANGES = 2
SHOWN_MEASURES = 2
STEADY_RUNS = 10
# What each role's calls were for.
PURPOSES = {
    "screen": "Checking runs",
    "reflector": "Reading runs closely",
    "curator": "Writing fixes",
    "judge": "Comparing texts",
    "grouper": "Grouping problems",
    "check": "Testing models",
    **dict.fromkeys(("generator", "replay_with", "replay_without", "replay_judge"), "Trying fixes"),
}


def why_it_fails(playbook: Playbook, since: datetime) -> dict[str, Any]:
    """The problems that most of the period's runs show, with the fixed ones last."""
    statuses = dict(
        listing.listed(playbook).exclude(marked=Problem.Status.IGNORED).values_list("pk", "status")
    )
    seen = Sighting.objects.filter(problem__playbook=playbook, run__started_at__gte=since)
    runs = {pk: count for pk, count in seen.values_list("problem").annotate(Count("pk")) if pk in statuses}
    unfixed = {pk for pk in runs if statuses[pk] != Problem.Status.FIXED}
    top = sorted(runs, key=lambda pk: (pk not in unfixed, -runs[pk], pk))[:SHOWN_PROBLEMS]
    problems, trends = listing.listed(playbook).in_bulk(top), listing.trends(top)
    shown = [problems[pk] for pk in top if pk in problems]
    return {
        "rows": [(problem, runs[problem.pk], charts.spark("run", trends[problem.pk])) for problem in shown],
        "trend_days": listing.TREND_DAYS,
        "unfixed": len(unfixed),
        "fixed": len(runs) - len(unfixed),
        "returned": list(statuses.values()).count(Problem.Status.RETURNED),
        "has_faults": any(problem.kind == Problem.Kind.FAULT for problem in shown),
        "has_tool_errors": any(problem.kind == Problem.Kind.TOOL_ERROR for problem in shown),
    }


def is_it_better(playbook: Playbook, history: OutcomeHistory) -> dict[str, Any]:
    measured = playbook.entries.live().filter(effect_verdict__in=["helps", "hurts"])
    return {
        "progress": progress.compare_halves(history.steps),
        "chart": _draw_success(playbook, history),
        "unit": history.period.unit,
        "effects": dict(measured.values_list("effect_verdict").annotate(Count("pk"))),
    }


def last_release(playbook: Playbook) -> dict[str, Any] | None:
    release = playbook.releases.defer("sections").filter(number=playbook.release).first()
    if release is None:
        return None
    vectors = [
        f"{side}__{name}" for side in ("before", "after") for name in ("embedding", "summary_embedding")
    ]
    changes = release.changes.exclude(before=None, after=None)
    shown = list(
        changes.select_related("entry", "before", "after").defer(*vectors).order_by("pk")[:SHOWN_CHANGES]
    )
    number = release.number
    reasons = reports.find_reasons(playbook, number - 1, number, [change.entry_id for change in shown])
    verified = Q(source__in=VERIFIED)
    canary = playbook.canaries.order_by("pk").last()
    return {
        "release": release,
        "changes": [(change, _verb(change), reasons[change.entry_id][0].problems[:1]) for change in shown],
        "more": changes.count() - len(shown),
        "served": playbook.runs.filter(release=number).aggregate(
            runs=Count("pk"),
            verified=Count("pk", filter=verified),
            successes=Count("pk", filter=verified & Q(success=True)),
        ),
        "canary": canary,
        "measures": _measures(canary) if canary else [],
    }


def what_it_costs(playbook: Playbook, since: datetime, runs: int) -> dict[str, Any]:
    usage, spent = health.USAGE.read(playbook, since), costs.BY_ROLE.read(playbook, since)
    agent = usage.by_key.get("", Counter())
    is_supposed = playbook.is_sample and runs > 0 and not spent.by_key
    by_role = _suppose_spending(playbook, since) if is_supposed else spent.by_key
    own: Counter[str] = sum(by_role.values(), Counter())
    purposes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for role, sums in by_role.items():
        purposes[PURPOSES.get(role, role.capitalize())].update(sums)
    return {
        "agent": agent,
        "agent_each": agent["dollars"] / agent["priced"] if agent["priced"] else None,
        "tokens_each": agent["tokens"] // agent["metered"] if agent["metered"] else None,
        "seconds_each": agent["time"] / agent["timed"] if agent["timed"] else None,
        "own": own,
        "is_supposed": is_supposed,
        "own_each": own["dollars"] / runs if runs else None,
        "purposes": sorted(purposes.items(), key=lambda each: (-each[1]["dollars"], -each[1]["tokens"])),
        "stored_until": usage.stored_until or spent.stored_until,
    }


def _suppose_spending(playbook: Playbook, since: datetime) -> dict[str, Counter[str]]:
    """The sample's readings were written beforehand. This is what asking the models for them would cost."""
    by_role: dict[str, Counter[str]] = {}
    for role, part in estimates.price_readings(playbook, since).items():
        sums: dict[str, Any] = {
            "dollars": part.calls * (part.price or 0),
            "tokens": part.calls * (part.each.input_tokens + part.each.output_tokens),
            "unpriced": part.calls if part.price is None else 0,
        }
        by_role[role] = Counter(sums)
    return by_role


def _verb(change: Change) -> str:
    if change.after:
        return "revised" if change.before else "added"
    return "merged" if change.merged_into_id else "removed"


def _measures(canary: Canary) -> list[tuple[Any, Problem | None]]:
    """Those with a verdict come first. A model's verdict is left out if it repeats the verified one."""
    results = [result for result in canaries.results_of(canary) if result.verdict != "unmeasured"]
    verified = {result.verdict for result in results if result.measure == "verified"}
    results = [each for each in results if each.measure != "screened" or each.verdict not in verified]
    results = sorted(results, key=lambda result: ("hurts", "helps", "unclear").index(result.verdict))
    shown = results[:SHOWN_MEASURES]
    problems = Problem.objects.in_bulk([result.problem for result in shown if result.problem])
    return [(result, problems.get(result.problem or 0)) for result in shown]


def _draw_success(playbook: Playbook, history: OutcomeHistory) -> str:
    steps = history.steps
    # Beside points that rest on many runs, one that rests on a few would draw the eye to chance.
    is_busy = sum(max(step.verified, step.unverified) >= STEADY_RUNS for step in steps) > len(steps) / 2
    least = STEADY_RUNS if is_busy else 1

    def points(counts: list[tuple[datetime, int, int]]) -> list[Point]:
        return [Point(start, good / of, f"{good:,} of {of:,}") for start, good, of in counts if of >= least]

    verified = points([(step.start, step.successes, step.verified) for step in steps])
    judged = points([(step.start, step.claimed, step.unverified) for step in steps])
    if is_busy and len(judged) < len(verified) / 4:  # A few stray points make no line.
        judged = []
    markers = [
        Marker(each.created_at, f"r{each.number}", f"Release {each.number}: {excerpt(each.summary)}")
        for each in health.recent_releases(playbook)
        if steps and each.created_at >= steps[0].start
    ]
    lowest = min((point.y for point in verified + judged), default=0)
    return charts.lines(
        "Success over time, with releases marked",
        [Series("Verified", verified), Series("Judged by a model", judged, tone="2", style="dashed")],
        x=Axis(history.period.unit.capitalize()),
        y=Axis(
            f"Success by the {history.period.unit}", charts.percent, min(math.floor(lowest * 5) / 5, 0.6), 1
        ),
        markers=markers,
    )
