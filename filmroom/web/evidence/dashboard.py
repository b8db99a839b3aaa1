"""One playbook at a glance."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from agents.llm import costs
from filmroom.web import charts
from filmroom.web.charts import Axis, Bar, Marker, Point, Series
from filmroom.web.evidence.forms import RANGES, RangeForm
from filmroom.web.pages import playbook_page, url
from playbooks.actors import Actor
from playbooks.insight import health
from playbooks.insight.health import Outcomes
from playbooks.insight.periods import Period
from playbooks.insight.totals import Summed
from playbooks.models import Playbook, Release
from playbooks.text import excerpt, plural


@playbook_page(tab="dashboard")
def page(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    days = RangeForm.read(request.GET).cleaned_data["days"]
    since = datetime.fromtimestamp(0, UTC) if days == "all" else timezone.now() - timedelta(int(days))
    outcomes = health.outcomes(playbook, since)
    spent = costs.BY_ROLE.read(playbook, since)
    total = outcomes.total
    releases = health.recent_releases(playbook)
    inbox = health.inbox_age(playbook)
    ages = [Bar(name, count) for name, count in inbox["bands"] if inbox["count"]]
    context = {
        "days": days,
        "ranges": RANGES.items(),
        "total": total,
        "success_rate": charts.percent(total.successes / total.verified) if total.verified else "",
        "success": _success(outcomes.period, outcomes.steps, releases),
        "coverage": _coverage(playbook, total, {} if days == "all" else {"since": f"{since:%Y-%m-%dT%H:%M}"}),
        "has_earlier": days != "all" and playbook.runs.filter(started_at__lt=since).exists(),
        "size": _size(playbook, releases),
        "drawn_releases": len(releases) if playbook.release > len(releases) else 0,
        "budget_used": charts.percent(playbook.tokens / playbook.token_budget),
        "inbox": inbox,
        "ages": charts.bars("Pending deltas by age", ages, x=Axis("Deltas", whole=True)),
        "work": health.work(playbook, since),
        "spend": _spend(spent),
        "stored_until": outcomes.stored_until or spent.stored_until,
    }
    return render(request, "evidence/dashboard.html", context)


def _success(period: Period, steps: list[Outcomes], releases: list[Release]) -> str:
    def series(name: str, counts: list[tuple[datetime, int, int]], **look: str) -> Series:
        points = [Point(start, good / of, f"{good:,} of {of:,}") for start, good, of in counts if of]
        return Series(name, points, **look)

    verified = series("Verified outcomes", [(s.start, s.successes, s.verified) for s in steps])
    claims = [(s.start, s.claimed, s.unverified) for s in steps]
    unverified = series("Judged by a model", claims, tone="muted", style="dots")
    markers = [
        Marker(
            release.created_at, f"r{release.number}", f"Release {release.number}: {excerpt(release.summary)}"
        )
        for release in releases
        if steps and release.created_at >= steps[0].start
    ]
    return charts.lines(
        "Success over time, with releases marked",
        [verified, unverified],
        x=Axis(f"{period.unit.capitalize()} ({timezone.get_current_timezone_name()})"),
        y=Axis("Successes" if verified.points else "Successes, judged by a model", charts.percent, 0, 1),
        markers=markers,
    )


def _coverage(playbook: Playbook, total: Outcomes, period: dict[str, str]) -> str:
    kinds = (
        ("Verified", total.verified, "good", ""),
        ("Unverified", total.unverified, "warn", url("runs", playbook, outcome="unverified", **period)),
        ("No outcome", total.missing, "muted", url("runs", playbook, outcome="none", **period)),
    )
    rows = [
        Bar(name, count / total.runs, plural(count, "run"), tone, link)
        for name, count, tone, link in kinds
        if total.runs
    ]
    return charts.bars("Runs by kind of outcome", rows, x=Axis("Share of runs", charts.percent, 0, 1))


def _size(playbook: Playbook, releases: list[Release]) -> str:
    sizes = [Point(r.number, r.tokens, plural(r.entry_count, "entry", "entries")) for r in releases]
    return charts.lines(
        "The playbook's size at each release, against its budget",
        [Series("Tokens", sizes, style="steps")],
        x=Axis("Release", whole=True),
        y=Axis("Tokens", low=0, whole=True),
        levels=[Marker(playbook.token_budget, f"Budget: {playbook.token_budget:,}")],
    )


def _spend(spent: Summed) -> dict[str, Any]:
    roles = sorted(spent.by_key.items(), key=lambda role: (-role[1]["dollars"], -role[1]["tokens"]))
    total = sum(sums["dollars"] for _, sums in roles)
    # A local model has no price, and a chart of zeros would say nothing.
    unit, axis = ("dollars", Axis("US dollars", charts.dollars)) if total else ("tokens", Axis("Tokens"))
    rows = [Bar(role.capitalize(), float(sums[unit]), plural(sums["calls"], "call")) for role, sums in roles]
    return {
        "total": total,
        "unpriced": sum(sums["unpriced"] for _, sums in roles),
        "chart": charts.bars("Model spend by role", rows, x=axis),
    }
