"""Measured effects as forest plots."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web import charts
from filmroom.web.evidence.forms import EFFECT_TONES, EffectsForm
from filmroom.web.markup import headline, subtitle
from filmroom.web.pages import paged, playbook_page, url
from playbooks.actors import Actor
from playbooks.models import Entry, Playbook

AXIS = charts.Axis("More successes in 100 runs, with it", charts.points)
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
    verdict = EffectsForm.read(request.GET).cleaned_data["verdict"]
    entries, counts = playbook.entries.measured(), _counts(playbook)
    if verdict:
        entries = entries.filter(effect_verdict=verdict)
    # Paging over ids alone spares the database from sorting whole wordings.
    rows = paged(request, entries.values_list("pk", flat=True), count=counts[verdict or "measured"])
    shown = playbook.entries.live().worded().in_bulk(list(rows))
    effects = {"counts": counts, "plot": plot(playbook, [shown[pk] for pk in rows if pk in shown])}
    return render(request, "evidence/effects.html", {"effects": effects, "page": rows, "verdict": verdict})


def plot(playbook: Playbook, entries: Iterable[Entry]) -> str:
    rows = [
        charts.Interval(
            headline(entry, 60),
            entry.effect["estimate"],
            entry.effect["low"],
            entry.effect["high"],
            note=_note(entry),
            tone=EFFECT_TONES[entry.effect_verdict],
            url=url("entry", playbook, entry.key),
            about=subtitle(entry),
        )
        for entry in entries
    ]
    return charts.forest("Measured effects, with their intervals", rows, x=AXIS)


def _note(entry: Entry) -> str:
    effect = entry.effect
    note = f"{entry.effect_verdict.capitalize()}: {effect['served_runs']:,} runs with it, "
    note += f"{effect['withheld_runs']:,} without"
    if effect.get("runs_needed"):
        note += f"; needs about {effect['runs_needed']:,} more"
    return note


def _counts(playbook: Playbook) -> dict[str, int]:
    found = dict(playbook.entries.live().values_list("effect_verdict").annotate(n=Count("*")))
    counts = {verdict: found.get(verdict, 0) for verdict in EFFECT_TONES}
    return {**counts, "measured": sum(counts.values()), "unmeasured": found.get("unmeasured", 0)}
