"""One playbook at a glance."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from agents.models import ModelCall
from filmroom.web import charts
from filmroom.web.charts import Axis, Bar, Marker, Point, Series
from filmroom.web.pages import playbook_page, text, url
from playbooks.actors import Actor
from playbooks.insight import health
from playbooks.insight.health import Outcomes
from playbooks.insight.periods import Period
from playbooks.models import Playbook, Release
from playbooks.text import plural, shorten

RANGES = {"1": "24 hours", "7": "7 days", "30": "30 days", "90": "90 days", "all": "All time"}


@playbook_page(tab="dashboard")
def page(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    days = text(request.GET, "days")
    days = days if days in RANGES else "30"
    since = datetime.fromtimestamp(0, UTC) if days == "all" else timezone.now() - timedelta(int(days))
    period, steps, total = health.outcomes(playbook, since)
    releases = health.recent_releases(playbook)
    inbox = health.inbox_age(playbook)
    ages = [Bar(name, count) for name, count in inbox["bands"] if inbox["count"]]
    context = {
        "days": days,
        "ranges": RANGES.items(),
        "total": total,
        "success_rate": charts.percent(total.successes / total.verified) if total.verified else "",
        "success": _success(period, steps, releases),
        "coverage": _coverage(playbook, total),
        "size": _size(playbook, releases),
        "budget_used": charts.percent(playbook.tokens / playbook.token_budget),
        "inbox": inbox,
        "ages": charts.bars("Pending deltas by age", ages, x=Axis("Deltas", whole=True)),
        "work": health.work(playbook, since),
        "spend": _spend(playbook, since),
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
            release.created_at, f"r{release.number}", f"Release {release.number}: {shorten(release.summary)}"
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


def _coverage(playbook: Playbook, total: Outcomes) -> str:
    kinds = (
        ("Verified", total.verified, "good", ""),
        ("Unverified", total.unverified, "warn", url("runs", playbook, outcome="unverified")),
        ("No outcome", total.missing, "muted", url("runs", playbook, outcome="none")),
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


def _spend(playbook: Playbook, since: datetime) -> dict[str, Any]:
    payers = [playbook.pk, *playbook.copies.values_list("pk", flat=True)]  # Experiments spend on copies.
    calls = ModelCall.objects.filter(playbook__in=payers, created_at__gte=since)
    roles: list[Any] = list(
        calls.values("role")
        .annotate(
            dollars=Sum("cost", default=0),
            calls=Count("*"),
            unpriced=Count("pk", filter=Q(cost=None, input_tokens__gt=0)),
            tokens=Sum("input_tokens") + Sum("output_tokens"),
        )
        .order_by("-dollars", "-tokens")
    )
    total = sum(role["dollars"] for role in roles)
    # A local model has no price, and a chart of zeros would say nothing.
    unit, axis = ("dollars", Axis("US dollars", charts.dollars)) if total else ("tokens", Axis("Tokens"))
    rows = [
        Bar(role["role"].capitalize(), float(role[unit]), plural(role["calls"], "call")) for role in roles
    ]
    return {
        "total": total,
        "unpriced": sum(role["unpriced"] for role in roles),
        "chart": charts.bars("Model spend by role", rows, x=axis),
    }
