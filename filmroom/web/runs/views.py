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
from filmroom.web.runs import conversation, forms
from filmroom.web.runs.forms import FeedbackForm, FilterForm, LessonForm, PlaceForm, RetryForm, VerdictForm
from playbooks.actors import Actor
from playbooks.insight import groups, placements
from playbooks.models import Evidence, Op, Playbook, Run, Transcript, Verdict
from playbooks.problems import listing
from playbooks.review import counters
from playbooks.runs import conversations, record
from playbooks.runs.feedback import give_feedback, write_lesson
from playbooks.runs.filters import NEWEST_FIRST, filter_runs, neighbour
from playbooks.text import plural

NOTABLE = Q(cited=True) | Q(withheld=True) | Q(verdict__in=["helpful", "harmful"]) | ~Q(overruled_by="")


@playbook_page(tab="runs")
def run_list(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = FilterForm.read(request.GET)
    filters, asked = form.cleaned_data, form.asked()
    group, most = filters["group"], reach(request) + 1
    ids = filter_runs(playbook, **filters, most=most).values_list("pk", flat=True)
    page = paged_so_far(request, list(ids[:most])) if asked else paged(request, ids)
    page.object_list = list(playbook.runs.filter(pk__in=list(page)).order_by(*NEWEST_FIRST))
    key, verdict = filters["entry"].strip("[] "), filters["verdict"]
    entry = playbook.entries.filter(key=key).first() if key else None
    if entry and verdict in Verdict.values:
        judged = Evidence.objects.filter(entry__in=counters.with_merged_parts(entry), model_verdict=verdict)
        reasons = dict(judged.filter(run__in=page.object_list).values_list("run", "reason"))
        for each in page.object_list:
            each.reason = reasons.get(each.pk)
    context = {
        "entry": entry,
        "part": forms.PARTS.get(verdict),
        "query": form.query(),
        "group": _name_group(playbook, group) if group else "",
        "problem": listing.get_problem(playbook, asked["problem"]) if "problem" in asked else None,
        "page": page,
        "outcomes": forms.OUTCOMES.items(),
        "statuses": forms.STATUSES.items(),
        "failed": playbook.runs.filter(status=Run.Status.FAILED).count(),
        "asked": asked,
        "a_day_ago": timezone.now() - timedelta(days=1),  # A month of runs would all be "1 month ago".
        "linked": {name: value for name, value in asked.items() if name in FilterForm.LINKED},
    }
    return render(request, "runs/list.html", context)


def _name_group(playbook: Playbook, key: str) -> str:
    return placements.find_titles(playbook).get(key) or groups.labels(playbook, [key])[key]


@playbook_page(tab="runs")
def run(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    run = record.get_run(playbook, run_id)
    filters, place = FilterForm.read(request.GET), PlaceForm.read(request.GET).cleaned_data
    if place["go"]:
        return _go(request, run, filters, older=place["go"] == "next")
    transcript, found = Transcript.objects.defer("search").filter(run=run).first(), in_run(run)
    messages = transcript.messages if transcript else []
    # A run that was given a whole playbook has a row for every entry.
    rows = run.evidence.annotate(is_notable=NOTABLE).select_related("entry", "revision")
    rows = rows.defer("revision__embedding", "revision__summary_embedding")
    counts = run.evidence.aggregate(all=Count("*"), others=Count("pk", filter=~NOTABLE))
    page = paged(request, rows.order_by("-is_notable", "entry_id"), count=counts["all"])
    supported = playbook.deltas.light().filter(pk__in=run.supports.values("holder"))
    context = {
        "run": run,
        "parts": conversations.parts_of(run),
        "found": found,
        "conversation": conversation.context(run, messages, found, place["line"] or 0),
        "asked": filters.asked(),
        "query": filters.query(),
        "turn_count": run.turns.count(),
        "waits_until": record.waits_until(run),
        "transcript": transcript,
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


def _go(request: HttpRequest, run: Run, filters: FilterForm, *, older: bool) -> HttpResponse:
    """The neighbour is sought only when asked for, so that a slow search holds up no run's page."""
    other = neighbour(filter_runs(run.playbook, **filters.cleaned_data), run, older=older)
    at_end = f"This is the {'last' if older else 'first'} run in the list."
    return done(request, _address(request, run.playbook, (other or run).public_id), "" if other else at_end)


def _address(request: HttpRequest, playbook: Playbook, run_id: str) -> str:
    """A run's page, within the list that the request came from."""
    return url("run", playbook, run_id) + FilterForm.read(request.GET).query()


@playbook_page()
def progress(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    """Polled while a run waits. It links to the reflection, since a reload could lose what is typed."""
    run = record.get_run(playbook, run_id)
    context = {"run": run, "waits_until": record.waits_until(run), "polled": True}
    return render(request, "runs/status.html", {**context, "query": FilterForm.read(request.GET).query()})


@playbook_page("review", post=True)
def retry(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    sent = RetryForm.read(request.POST).cleaned_data
    runs = playbook.runs.only("playbook")
    back = url("runs", playbook)
    if sent["failed"]:
        count = record.request_reflection(playbook, runs.filter(status=Run.Status.FAILED), actor)
    elif sent["stay"]:
        count = record.retry(record.get_run(playbook, sent["runs"][0]), actor)
        back = _address(request, playbook, sent["runs"][0])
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
        give_feedback(run, given["success"] == "yes", given["feedback"], given["expected"], actor)
    queued = " A new reflection is queued." if run.status == Run.Status.QUEUED else ""
    return done(request, _address(request, playbook, run_id), f"Saved.{queued}")


@playbook_page("review", post=True)
def lesson(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    run = record.get_run(playbook, run_id)
    form = LessonForm.read(request.POST)
    lines, publish = form.cleaned_data["lines"], form.cleaned_data["publish"]
    delta = write_lesson(run, form.draft(Op.ADD), lines, actor, publish=publish)
    message = f"Published release {playbook.release}." if delta.entry else "Your lesson is in the inbox."
    return done(request, _address(request, playbook, run_id), message)


@playbook_page("review", post=True)
def overrule(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str, key: str) -> HttpResponse:
    run = record.get_run(playbook, run_id)
    row = VerdictForm.read(request.POST).overrule(run, key, actor)
    return render(request, "runs/evidence_row.html", {"run": run, "row": row, "verdicts": Verdict.values})


@playbook_page("manage", post=True)
def erase(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    erase_run(record.get_run(playbook, run_id), actor)
    return done(request, url("run", playbook, run_id), "Erased.")
