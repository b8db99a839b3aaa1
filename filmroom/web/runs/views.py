"""Runs: the list, one run as a conversation, and what a person can add to it."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from agents.erase import erase_run
from filmroom.web import versions
from filmroom.web.gate.views import run_panel
from filmroom.web.pages import done, paged, paged_so_far, playbook_page, reach, render_panel, url
from filmroom.web.problems.panels import in_run
from filmroom.web.runs.forms import FeedbackForm, FilterForm, LessonForm, RetryForm, VerdictForm
from playbooks.actors import Actor
from playbooks.insight import groups
from playbooks.models import Op, Playbook, Run, Transcript, Verdict
from playbooks.problems import listing
from playbooks.runs import conversations, record
from playbooks.runs.feedback import give_feedback, write_lesson
from playbooks.runs.filters import NEWEST_FIRST, OUTCOMES, filter_runs
from playbooks.text import plural

NOTABLE = Q(cited=True) | Q(withheld=True) | Q(verdict__in=["helpful", "harmful"]) | ~Q(overruled_by="")


@playbook_page(tab="runs")
def run_list(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    filters = FilterForm.read(request.GET).cleaned_data
    asked = {name: value for name, value in filters.items() if value not in ("", None)}
    group, most = filters["group"], reach(request) + 1
    ids = filter_runs(playbook, **filters, most=most).values_list("pk", flat=True)
    page = paged_so_far(request, list(ids[:most])) if asked else paged(request, ids)
    page.object_list = list(playbook.runs.filter(pk__in=list(page)).order_by(*NEWEST_FIRST))
    context = {
        "group": groups.labels(playbook, [group])[group] if group else "",
        "problem": listing.get_problem(playbook, asked["problem"]) if "problem" in asked else None,
        "page": page,
        "outcomes": list(OUTCOMES),
        "statuses": ["waiting", *Run.Status.values],
        "failed": playbook.runs.filter(status=Run.Status.FAILED).count(),
        "asked": asked,
        "a_day_ago": timezone.now() - timedelta(days=1),  # A month of runs would all be "1 month ago".
        "linked": {name: value for name, value in asked.items() if name in FilterForm.LINKED},
    }
    return render(request, "runs/list.html", context)


@playbook_page(tab="runs")
def run(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    run = record.get_run(playbook, run_id)
    # A run that was given a whole playbook has a row for every entry.
    rows = run.evidence.annotate(is_notable=NOTABLE).select_related("entry", "revision")
    rows = rows.defer("revision__embedding", "revision__summary_embedding")
    counts = run.evidence.aggregate(all=Count("*"), others=Count("pk", filter=~NOTABLE))
    page = paged(request, rows.order_by("-is_notable", "entry_id"), count=counts["all"])
    supported = playbook.deltas.light().filter(pk__in=run.supports.values("holder"))
    context = {
        "run": run,
        "parts": conversations.parts_of(run),
        "found": in_run(run),
        "turn_count": run.turns.count(),
        "waits_until": record.waits_until(run),
        "transcript": Transcript.objects.defer("search").filter(run=run).first(),
        "page": page,
        "notable": [row for row in page if row.is_notable],
        "others": [row for row in page if not row.is_notable],
        "other_count": counts["others"],
        "verdicts": Verdict.values,
        "deltas": supported.order_by("pk"),
        "spent": run.model_calls.aggregate(
            calls=Count("pk"),
            priced=Count("cost"),
            dollars=Sum("cost"),
            read=Sum("input_tokens"),
            written=Sum("output_tokens"),
            seconds=Sum("seconds"),
        ),
        "gate_panel": render_panel(request, "gate/run_panel.html", run_panel(run)),
        "shown": FeedbackForm.shown(run),
        "wording": {"section": next(iter(playbook.sections), "")},
    }
    return render(request, "runs/run.html", context)


@playbook_page()
def progress(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    """Polled while a run waits. It links to the reflection, since a reload could lose what is typed."""
    run = record.get_run(playbook, run_id)
    context = {"run": run, "waits_until": record.waits_until(run), "polled": True}
    return render(request, "runs/status.html", context)


@playbook_page("review", post=True)
def retry(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    sent = RetryForm.read(request.POST).cleaned_data
    runs = playbook.runs.only("playbook")
    back = url("runs", playbook)
    if sent["failed"]:
        count = record.request_reflection(playbook, runs.filter(status=Run.Status.FAILED), actor)
    elif sent["stay"]:
        count = record.retry(record.get_run(playbook, sent["runs"][0]), actor)
        back = url("run", playbook, sent["runs"][0])
    else:
        count = record.request_reflection(playbook, runs.filter(public_id__in=sent["runs"]), actor)
    return done(request, back, f"Queued {plural(count, 'run')} for reflection.")


@playbook_page("review", post=True)
def feedback(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    form = FeedbackForm.read(request.POST)
    with transaction.atomic():
        playbook.lock()
        run = record.get_run(playbook, run_id)
        current = FeedbackForm.shown(run)
        given = current | versions.changes(form, current, stated=["success"])
        expected = given["expected"] if "expected" in request.POST else run.expected
        give_feedback(run, given["success"] == "yes", given["feedback"], expected, actor)
    queued = " A new reflection is queued." if run.status == Run.Status.QUEUED else ""
    return done(request, url("run", playbook, run_id), f"Saved.{queued}")


@playbook_page("review", post=True)
def lesson(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    run = record.get_run(playbook, run_id)
    form = LessonForm.read(request.POST)
    lines, publish = form.cleaned_data["lines"], form.cleaned_data["publish"]
    delta = write_lesson(run, form.draft(Op.ADD), lines, actor, publish=publish)
    message = f"Published release {playbook.release}." if delta.entry else "Your lesson is in the inbox."
    return done(request, url("run", playbook, run_id), message)


@playbook_page("review", post=True)
def overrule(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str, key: str) -> HttpResponse:
    run = record.get_run(playbook, run_id)
    row = VerdictForm.read(request.POST).overrule(run, key, actor)
    return render(request, "runs/evidence_row.html", {"run": run, "row": row, "verdicts": Verdict.values})


@playbook_page("manage", post=True)
def erase(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    erase_run(record.get_run(playbook, run_id), actor)
    return done(request, url("run", playbook, run_id), "Erased.")
