"""Which entries helped which tasks."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web import charts
from filmroom.web.evidence.forms import MEASURES, ORDERS, HeatMapForm
from filmroom.web.markup import headline, subtitle
from filmroom.web.pages import paged, playbook_page, url
from playbooks.actors import Actor
from playbooks.insight import placements, rankings, summary
from playbooks.insight.summary import Cell, UsageSummary
from playbooks.models import Playbook
from playbooks.serving import search
from playbooks.text import excerpt, plural

# A cell is coloured as if it also had this many neutral runs, so one run looks paler than fifty.
NEUTRAL_RUNS = 3


@playbook_page(tab="evidence")
def page(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    usage = summary.read(playbook)
    heat = draw(request, playbook, usage, rows=40)
    return render(request, "evidence/map.html", {"usage": usage, "heat": heat, "page": heat["page"]})


def draw(request: HttpRequest, playbook: Playbook, usage: UsageSummary, rows: int) -> dict[str, Any]:
    asked = HeatMapForm.read(request.GET).cleaned_data
    query, order, measure = asked["q"], asked["order"], asked["measure"]
    among = search.search_entries(playbook, query) if query else None
    used = rankings.used(playbook, usage, order, among)
    if not measure:
        measure = "success" if used.has_only_outcomes() else "verdicts"
    page = paged(request, used.ids, rows)
    entries = playbook.entries.live().worded().in_bulk(list(page))
    figures = summary.with_rows(usage, entries)
    runs = url("runs", playbook)
    titles = placements.find_titles(playbook)
    rows_of = {pk: figures.row(entries[pk]) for pk in page if pk in entries}
    # Imported runs were given no entry, and their groups would push the figures out of sight.
    shown = [group for group in figures.groups if any(group[0] in row for row in rows_of.values())]
    columns = [
        charts.Column(
            titles.get(key) or excerpt(label, 40),
            plural(size, "run"),
            url("runs", playbook, group=key),
            label if key in titles else "",
        )
        for key, label, size in shown
    ]
    lines = []
    for pk, row in rows_of.items():
        entry = entries[pk]
        cells = [
            _cell(row[key], measure, column.label, f"{runs}?{urlencode({'entry': entry.key, 'group': key})}")
            if key in row
            else None
            for (key, _, _), column in zip(shown, columns, strict=True)
        ]
        lines.append(
            charts.HeatRow(headline(entry, 100), cells, subtitle(entry), url("entry", playbook, entry.key))
        )
    return {
        "map": charts.heat_map("Which entries helped which tasks", columns, lines, corner="Entry"),
        "page": page,
        "query": query,
        "order": order,
        "orders": ORDERS.items(),
        "measure": measure,
        "measures": MEASURES.items(),
        "hidden_groups": max(figures.group_count - summary.COLUMNS, 0),
        "empty_groups": len(figures.groups) - len(shown),
        "waiting": next((size for key, _, size in figures.groups if key == "waiting"), 0),
    }


def _cell(cell: Cell, measure: str, group: str, runs: str) -> charts.Cell:
    """Each figure links to the runs that it counts. `runs` is the list for this entry and group."""
    link = f"{runs}&verdict=used"
    note = f"{group}, {plural(cell.runs, 'run')}. "
    if measure == "success":
        note += f"{cell.successes:,} of {cell.verified:,} verified outcomes were successes."
        if not cell.verified:
            return charts.Cell("·", None, note, link)
        heat = (2 * cell.successes - cell.verified) / (cell.verified + NEUTRAL_RUNS)
        return charts.Cell(f"{cell.successes / cell.verified:.0%}", heat, note, f"{link}&outcome=verified")
    note += f"Judged helpful in {cell.helpful:,} and harmful in {cell.harmful:,}."
    parts = [
        charts.Cell(f"{sign}{count:,}", None, f"{group}, judged {verdict}", f"{runs}&verdict={verdict}")
        for sign, verdict, count in (("+", "helpful", cell.helpful), ("−", "harmful", cell.harmful))
        if count
    ]
    heat = (cell.helpful - cell.harmful) / (cell.helpful + cell.harmful + NEUTRAL_RUNS)
    return charts.Cell("·", heat, note, link, parts)
