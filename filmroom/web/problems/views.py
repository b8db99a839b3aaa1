"""The ranked list of problems, and one problem with its runs, its fix and its rate."""

from collections import Counter
from typing import Any

from django.db.models import Max, Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents import llm
from filmroom.web import charts
from filmroom.web.frame import site_url
from filmroom.web.pages import paged, playbook_page, url
from filmroom.web.problems.forms import FilterForm, ProblemForm, TickedForm
from playbooks.actors import Actor
from playbooks.models import Cause, Playbook, Problem, Run
from playbooks.problems import briefs, listing, rates
from playbooks.text import plural

RUNS_ON_A_PAGE = 20
MERGE_CHOICES = 100
SHOWN_FIXES = 5


@playbook_page(tab="problems")
def problem_list(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    asked = FilterForm.read(request.GET).cleaned_data
    problems = listing.listed(playbook).filter(Q(cause=asked["cause"]) if asked["cause"] else Q())
    counts = Counter(problems.values_list("status", flat=True))
    if asked["status"]:
        problems = problems.filter(status=asked["status"])
    problems = problems.alias(is_ignored=Q(marked=Problem.Status.IGNORED))
    count = counts[asked["status"]] if asked["status"] else counts.total()
    page = paged(request, problems.order_by("is_ignored", "-run_count", "pk"), count=count)
    trends = listing.trends([problem.pk for problem in page])
    context = {
        "page": page,
        "rows": [(problem, charts.spark("run", trends[problem.pk])) for problem in page],
        "asked": asked,
        "total": counts.total(),
        "statuses": [(status, counts[status]) for status in Problem.Status.values],
        "causes": Cause.choices,
        "trend_days": listing.TREND_DAYS,
        "has_runs": playbook.runs.exists(),
        "is_reading": playbook.runs.filter(status__in=[Run.Status.QUEUED, Run.Status.REFLECTING]).exists(),
        "lacks_model": bool(llm.what_is_missing(playbook)),
    }
    return render(request, "problems/list.html", context)


@playbook_page(tab="problems")
def problem_page(request: HttpRequest, playbook: Playbook, actor: Actor, problem_id: int) -> HttpResponse:
    problem = listing.get_problem(playbook, problem_id)
    here = url("problem", playbook, problem.pk)
    if problem.pk != problem_id:
        return redirect(here)
    page = paged(request, briefs.examples(problem), RUNS_ON_A_PAGE, count=problem.run_count)
    moments = briefs.moments_of(page)
    mistakes = problem.findings.filter(reflection__run__in=[moment.run for moment in moments])
    said = dict(mistakes.values_list("reflection__run", "mistake"))
    measured = rates.measure(problem)
    fixes = list(listing.fixes_of(problem).select_related("decision__release")[:SHOWN_FIXES])
    context = {
        "problem": problem,
        "shown": ProblemForm.shown(problem),
        "causes": Cause.choices,
        "page": page,
        "moments": [(moment, said.get(moment.run.pk, "")) for moment in moments],
        "span": problem.sightings.aggregate(first=Min("run__started_at"), last=Max("run__started_at")),
        "trend": charts.spark("run", listing.trends([problem.pk])[problem.pk]),
        "trend_days": listing.TREND_DAYS,
        "fixes": fixes,
        "is_fix_waiting": any(fix.is_undecided for fix in fixes),
        "is_diagnosed": problem.findings.exists(),
        "rates": measured,
        "rate_chart": _rate_chart(problem, measured) if measured else "",
        "brief": briefs.write_brief(problem, measured, site_url(request) + here),
        "comments": problem.comments.order_by("pk"),
    }
    return render(request, "problems/problem.html", context)


@playbook_page("review")
def merge_dialog(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Asks which of several problems to keep or, given only one, which other it is part of."""
    ids = TickedForm.read(request.GET).cleaned_data["problems"]
    ticked = list(playbook.problems.filter(pk__in=ids).order_by("-run_count", "pk"))
    choices = ticked if len(ticked) > 1 else listing.listed(playbook).exclude(pk__in=ids)[:MERGE_CHOICES]
    return render(request, "problems/merge.html", {"ticked": ticked, "choices": choices})


def _rate_chart(problem: Any, measured: rates.Rates) -> str:
    sides = [
        ("Before the fix" if problem.fixed_at else "At present", measured.before, "muted"),
        ("After the fix", measured.after, "good" if measured.has_fallen else "0"),
    ]
    rows = [
        charts.Interval(
            label, rate.share, *rate.interval, note=f"{rate.hits:,} of {plural(rate.runs, 'run')}", tone=tone
        )
        for label, rate, tone in sides
        if rate
    ]
    return charts.forest("How often it happens", rows, x=charts.Axis("Share of runs", charts.percent, low=0))
