"""Which tasks did this entry help or hurt?"""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from filmroom.web import charts
from filmroom.web.charts import Axis, Series
from filmroom.web.evidence import effects
from filmroom.web.evidence.forms import EFFECT_TONES, HEADINGS, EntryRunsForm, OverruleForm
from filmroom.web.pages import done, is_partial, paged_so_far, playbook_page, url
from playbooks.actors import Actor
from playbooks.insight import history, placements, summary
from playbooks.models import Entry, Kind, Playbook, Verdict
from playbooks.problems import listing
from playbooks.review import counters
from playbooks.runs import evidence, record
from playbooks.runs.filters import NEWEST_FIRST

SHOWN = 4


def context(request: HttpRequest, entry: Entry) -> dict[str, Any]:
    """For evidence/entry.html."""
    playbook, entry_ids = entry.playbook, counters.with_merged_parts(entry)
    counts = history.judged(entry_ids)
    by_verdict = [
        {
            "verdict": verdict,
            "heading": heading,
            "count": counts.get(verdict),
            "rows": rows[:SHOWN],
            "more": len(rows) > SHOWN,
        }
        for verdict, heading in HEADINGS.items()
        if (rows := list(history.with_verdict(entry_ids, verdict)[: SHOWN + 1]))
    ]
    usage = summary.read(playbook, entry)
    cells, titles = usage.figures.row(entry), placements.find_titles(playbook)
    by_group = [
        (titles.get(key, label), cells[key], url("runs", playbook, entry=entry.key, group=key))
        for key, label, _ in usage.figures.groups
        if key in cells
    ]
    ignoring = listing.ignoring(entry_ids)
    ignored = ignoring.count()
    revision = entry.revision
    measured = revision and entry.effect.get("low") is not None and entry.effect_verdict in EFFECT_TONES
    shown = {
        "groups": by_verdict,
        "verdicts": Verdict.values,
        "merged": len(entry_ids) - 1,
        "ignored": ignored,
        "ignoring": playbook.runs.filter(pk__in=ignoring).order_by(*NEWEST_FIRST)[:SHOWN] if ignored else [],
        "by_group": sorted(by_group, key=lambda row: (-row[1].harmful - row[1].helpful, -row[1].runs)),
        "usage": usage,
        "trend": _trend(entry_ids),
        "trend_rows": history.TREND_ROWS if entry.served > history.TREND_ROWS else 0,
        "plot": effects.plot(playbook, [entry]) if measured else "",
        "exempt": revision and (revision.pinned or revision.kind == Kind.DOCUMENT),
        "computed_at": summary.computed_at(playbook),
    }
    return {"entry": entry, "evidence": shown}


@playbook_page(tab="evidence")
def page(request: HttpRequest, playbook: Playbook, actor: Actor, key: str) -> HttpResponse:
    """All of an entry's runs that have one verdict."""
    entry = evidence.get_entry(playbook, key)
    verdict = EntryRunsForm.read(request.GET).cleaned_data["verdict"]
    rows = paged_so_far(request, history.with_verdict(counters.with_merged_parts(entry), verdict), 25)
    shown = {"entry": entry, "verdict": verdict, "headings": HEADINGS.items(), "verdicts": Verdict.values}
    return render(request, "evidence/entry_runs.html", {**shown, "page": rows})


@playbook_page("review", post=True)
def overrule(request: HttpRequest, playbook: Playbook, actor: Actor, key: str) -> HttpResponse:
    form = OverruleForm.read(request.POST)
    row = form.overrule(record.get_run(playbook, form.cleaned_data["run"]), key, actor)
    messages.success(request, f"The entry now counts as {row.verdict or 'not judged'} in that run.")
    # Reloading keeps the reader's place, and brings the counters, the table and the trend along.
    return HttpResponseClientRefresh() if is_partial(request) else done(request, url("entry", playbook, key))


def _trend(entry_ids: list[int]) -> str:
    trend = history.trend(entry_ids)
    if trend is None:
        return ""
    period, steps = trend
    series = [
        Series("Served or cited", [(step.start, step.used) for step in steps], "muted", "dashed"),
        Series("Cited", [(step.start, step.cited) for step in steps], "0"),
        Series("Judged helpful", [(step.start, step.helpful) for step in steps], "good"),
        Series("Judged harmful", [(step.start, step.harmful) for step in steps], "bad"),
    ]
    return charts.lines(
        "The entry's use and verdicts over time",
        series,
        x=Axis(period.unit.capitalize()),
        y=Axis("Runs", low=0, whole=True),
    )
