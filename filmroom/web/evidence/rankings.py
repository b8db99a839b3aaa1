"""The lists of entries worth a look: helpful, harmful, never used, and paid for but never cited."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Case, F, Q, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web.pages import paged, playbook_page
from playbooks.actors import Actor
from playbooks.errors import NotFound
from playbooks.insight import summary
from playbooks.insight.summary import Figures
from playbooks.models import Playbook

TITLES = {
    "helpful": "Most helpful",
    "harmful": "Harmful",
    "unused": "Never used",
    "uncited": "Tokens spent on entries nobody cites",
}
SHOWN = 5

Ranked = list[tuple[int, int]]  # Entries, each with the tokens that it holds or has cost.


def overview(playbook: Playbook, figures: Figures) -> list[dict[str, Any]]:
    rankings = {name: _rank(playbook, name, figures) for name in TITLES}
    return [_present(playbook, name, ranked, ranked[:SHOWN]) for name, ranked in rankings.items()]


@playbook_page(tab="evidence")
def page(request: HttpRequest, playbook: Playbook, actor: Actor, name: str) -> HttpResponse:
    if name not in TITLES:
        raise NotFound(f"The lists are {', '.join(TITLES)}; there is none named {name!r}.")
    reading = summary.read(playbook)
    ranked = _rank(playbook, name, reading.figures)
    rows = paged(request, ranked)
    context = {"reading": reading, "ranking": _present(playbook, name, ranked, rows), "page": rows}
    return render(request, "evidence/list.html", context)


def _rank(playbook: Playbook, name: str, figures: Figures) -> Ranked:
    """A measurement outranks any number of a model's opinions, and overrides those against it."""
    live = playbook.entries.live().values_list("pk", "revision__tokens")
    helps, hurts = Q(effect_verdict="helps"), Q(effect_verdict="hurts")
    if name == "helpful":
        helpful = live.filter(helps | Q(helpful__gt=F("harmful")) & ~hurts)
        return list(helpful.order_by(_first(helps), F("harmful") - F("helpful"), "pk"))
    if name == "harmful":
        harmful = live.filter(hurts | Q(harmful__gt=0, harmful__gte=F("helpful")) & ~helps)
        return list(harmful.order_by(_first(hurts), F("helpful") - F("harmful"), "-harmful", "pk"))
    if name == "unused":
        return list(live.filter(served=0, cited=0).order_by("-revision__tokens", "pk"))
    spent = [(pk, tokens * figures.passed_over.get(str(pk), 0)) for pk, tokens in live.filter(cited=0)]
    return sorted((row for row in spent if row[1]), key=lambda row: (-row[1], row[0]))


def _first(condition: Q) -> Case:
    return Case(When(condition, then=0), default=1)


def _present(
    playbook: Playbook, name: str, ranked: Ranked, shown: Iterable[tuple[int, int]]
) -> dict[str, Any]:
    tokens = dict(shown)
    entries = playbook.entries.live().worded().in_bulk(tokens)
    return {
        "name": name,
        "title": TITLES[name],
        "count": len(ranked),
        "tokens": sum(each for _, each in ranked),
        "rows": [(entries[pk], each) for pk, each in tokens.items() if pk in entries],
    }
