"""The page that a playbook opens on."""

from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from filmroom.web.overview import answers, waiting
from filmroom.web.overview.forms import RANGES, USUAL, RangeForm, start_of
from filmroom.web.pages import playbook_page, url
from playbooks.actors import Actor
from playbooks.insight import health
from playbooks.models import Playbook


@playbook_page(tab="playbook")
def overview(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    newest = playbook.runs.aggregate(newest=Max("started_at"))["newest"]
    is_recent = newest is None or newest >= start_of(USUAL)
    # Uploaded traces are often older than the usual period, and would give an empty page.
    days = RangeForm.read(request.GET).cleaned_data["days"] or (USUAL if is_recent else "all")
    since = start_of(days)
    history = health.outcomes(playbook, since)
    problems = answers.why_it_fails(playbook, since)
    cost = answers.what_it_costs(playbook, since, history.total.runs)
    within = {} if days == "all" else {"since": f"{since:%Y-%m-%dT%H:%M}"}
    kinds = ("verified", "unverified", "none", "failure")
    context = {
        "days": days,
        "ranges": RANGES.items(),
        "period": "in all" if days == "all" else f"in the last {RANGES[days]}",
        "runs_href": url("runs", playbook, **within),
        "outcome_hrefs": {kind: url("runs", playbook, outcome=kind, **within) for kind in kinds},
        "newest": newest,
        "is_recent": is_recent,
        "total": history.total,
        "tasks": waiting.list_tasks(playbook, actor, problems["returned"]),
        "problems": problems,
        "better": answers.is_it_better(playbook, history),
        "last": answers.last_release(playbook),
        "cost": cost,
        "stored_until": history.stored_until or cost["stored_until"],
    }
    return render(request, "overview/page.html", context)


@playbook_page()
def dashboard(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """An earlier address of the overview."""
    return redirect(url("playbook", playbook, **RangeForm.read(request.GET).cleaned_data))
