"""Measured effects as forest plots."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web import charts
from filmroom.web.pages import paged, playbook_page, text, url
from playbooks.actors import Actor
from playbooks.models import Entry, Playbook

VERDICTS = {"hurts": "bad", "helps": "good", "unclear": "muted"}
AXIS = charts.Axis("Points of success that serving it adds", charts.points)
SHOWN = 10


def overview(playbook: Playbook) -> dict[str, Any]:
    counts = _counts(playbook)
    return {
        "counts": counts,
        "plot": plot(playbook, playbook.entries.measured().worded()[:SHOWN]),
        "shown": SHOWN,
    }


@playbook_page(tab="evidence")
def page(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    entries, verdict = playbook.entries.measured(), text(request.GET, "verdict")
    counts = _counts(playbook)
    if verdict in VERDICTS:
        entries = entries.filter(effect_verdict=verdict)
    count = counts[verdict if verdict in VERDICTS else "measured"]
    rows = paged(request, entries.values_list("pk", flat=True), count=count)  # The wordings are wide.
    shown = playbook.entries.live().worded().in_bulk(list(rows))
    effects = {"counts": counts, "plot": plot(playbook, [shown[pk] for pk in rows if pk in shown])}
    return render(request, "evidence/effects.html", {"effects": effects, "page": rows, "verdict": verdict})


def plot(playbook: Playbook, entries: Iterable[Entry]) -> str:
    rows = [
        charts.Interval(
            entry.key,
            entry.effect["estimate"],
            entry.effect["low"],
            entry.effect["high"],
            note=_note(entry),
            tone=VERDICTS[entry.effect_verdict],
            url=url("entry", playbook, entry.key),
            about=entry.current.title,
        )
        for entry in entries
    ]
    return charts.forest("Measured effects, with their intervals", rows, x=AXIS)


def _note(entry: Entry) -> str:
    effect = entry.effect
    note = f"{entry.effect_verdict.capitalize()}: {effect['served_runs']:,} served, "
    note += f"{effect['withheld_runs']:,} withheld"
    return note + (f"; needs about {effect['runs_needed']:,} more" if effect.get("runs_needed") else "")


def _counts(playbook: Playbook) -> dict[str, int]:
    found = dict(playbook.entries.live().values_list("effect_verdict").annotate(n=Count("*")))
    counts = {verdict: found.get(verdict, 0) for verdict in VERDICTS}
    return {**counts, "measured": sum(counts.values()), "unmeasured": found.get("unmeasured", 0)}
