"""Filmroom's own work on a playbook: what is queued, what failed, and how large the playbook has grown."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web import charts
from filmroom.web.charts import Axis, Bar, Marker, Point, Series
from filmroom.web.overview.forms import start_of
from filmroom.web.pages import playbook_page
from playbooks.actors import Actor
from playbooks.insight import health
from playbooks.models import Playbook, Release
from playbooks.text import plural


@playbook_page(tab="playbook")
def page(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    releases = health.recent_releases(playbook)
    inbox = health.inbox_age(playbook)
    ages = [Bar(name, count) for name, count in inbox["bands"] if inbox["count"]]
    context = {
        "size": _size(playbook, releases),
        "drawn_releases": len(releases) if playbook.release > len(releases) else 0,
        "inbox": inbox,
        "ages": charts.bars("Pending deltas by age", ages, x=Axis("Deltas", whole=True)),
        "work": health.work(playbook, start_of("all")),
    }
    return render(request, "overview/housekeeping.html", context)


def _size(playbook: Playbook, releases: list[Release]) -> str:
    sizes = [Point(r.number, r.tokens, plural(r.entry_count, "entry", "entries")) for r in releases]
    return charts.lines(
        "The playbook's size at each release, against its budget",
        [Series("Tokens", sizes, style="steps")],
        x=Axis("Release", whole=True),
        y=Axis("Tokens", low=0, whole=True),
        levels=[Marker(playbook.token_budget, f"Budget: {playbook.token_budget:,}")],
    )
