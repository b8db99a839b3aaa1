"""The lists of entries worth a look: helpful, harmful, never used, and paid for but never cited."""

from collections.abc import Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web.pages import paged, playbook_page
from playbooks.actors import Actor
from playbooks.errors import NotFound
from playbooks.insight import rankings, summary
from playbooks.insight.rankings import Listing
from playbooks.insight.summary import UsageSummary
from playbooks.models import Playbook

TITLES = {
    "helpful": "Most helpful",
    "harmful": "Harmful",
    "unused": "Never used",
    "uncited": "Tokens spent on entries nobody cites",
}
SHOWN = 5


def overview(playbook: Playbook, usage: UsageSummary) -> list[dict[str, Any]]:
    listings = {name: rankings.listing(playbook, usage, name) for name in TITLES}
    return [
        _present(playbook, name, each, each.rows[: min(SHOWN, each.count)]) for name, each in listings.items()
    ]


@playbook_page(tab="evidence")
def page(request: HttpRequest, playbook: Playbook, actor: Actor, name: str) -> HttpResponse:
    if name not in TITLES:
        raise NotFound(f"The lists are {', '.join(TITLES)}; there is none named {name!r}.")
    usage = summary.read(playbook)
    listing = rankings.listing(playbook, usage, name)
    rows = paged(request, listing.rows, count=listing.count)
    context = {"usage": usage, "ranking": _present(playbook, name, listing, rows), "page": rows}
    return render(request, "evidence/list.html", context)


def _present(
    playbook: Playbook, name: str, listing: Listing, shown: Iterable[tuple[int, int]]
) -> dict[str, Any]:
    tokens = dict(shown)
    entries = playbook.entries.live().worded().in_bulk(tokens)
    return {
        "name": name,
        "title": TITLES[name],
        "count": listing.count,
        "tokens": listing.tokens,
        "rows": [(entries[pk], each) for pk, each in tokens.items() if pk in entries],
    }
