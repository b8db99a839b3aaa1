"""Runs: the list, one run as a conversation, and what a person can add to it."""

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from agents.erase import erase_run
from filmroom.web import panels
from filmroom.web.pages import done, draft_from, integer, paged, paged_so_far, playbook_page, reach, text, url
from playbooks.actors import Actor
from playbooks.errors import Invalid
from playbooks.insight import groups
from playbooks.models import VERIFIED, Evidence, Op, Origin, Playbook, Run, Support, Transcript, Verdict
from playbooks.review import counters, decisions, proposals
from playbooks.runs import evidence, record
from playbooks.serving import search
from playbooks.text import plural
from playbooks.traces import Outcome

OUTCOMES = {
    "success": Q(success=True),
    "failure": Q(success=False),
    "none": Q(success=None),
    "verified": Q(source__in=VERIFIED),
    "unverified": Q(source="model"),
}
ROLES_OF_AN_ENTRY = {
    **{verdict: Q(verdict=verdict) for verdict in Verdict.values},
    "unjudged": Q(verdict="", withheld=False),
    "cited": Q(cited=True),
    "used": Q(served=True) | Q(cited=True),
    "withheld": Q(withheld=True),
}
NOTABLE = Q(cited=True) | Q(withheld=True) | Q(verdict__in=["helpful", "harmful"]) | ~Q(overruled_by="")


def filtered(playbook: Playbook, form: QueryDict) -> QuerySet[Run]:
    found = playbook.runs.filter(OUTCOMES.get(text(form, "outcome"), Q()))
    if status := text(form, "status"):
        found = found.filter(status=status)
    if tag := text(form, "tag"):
        found = found.filter(tags__contains=[tag])
    if group := text(form, "group"):
        found = groups.narrow(found, group)
    if key := text(form, "entry").strip("[] "):
        entry = playbook.entries.filter(key=key).first()
        rows = Evidence.objects.filter(entry__in=counters.with_merged_parts(entry) if entry else [])
        found = found.filter(
            pk__in=rows.filter(ROLES_OF_AN_ENTRY.get(text(form, "verdict"), Q())).values("run")
        )
    if delta := text(form, "delta"):
        found = found.filter(
            Exists(Support.objects.filter(run=OuterRef("pk"), holder=integer(delta, "delta")))
        )
    return found.order_by("-pk")


@playbook_page(tab="runs")
def run_list(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    group, query = text(request.GET, "group"), text(request.GET, "q")
    narrowed = any(value for name, value in request.GET.items() if name != "page")
    found = filtered(playbook, request.GET)
    ids = (
        search.search_runs(found, query, reach(request) + 1)
        if query.strip()
        else found.values_list("pk", flat=True)
    )
    page = paged_so_far(request, ids) if narrowed else paged(request, ids)
    page.object_list = list(playbook.runs.filter(pk__in=list(page)).order_by("-pk"))
    context = {
        "group": groups.labels(playbook, [group])[group] if group else "",
        "page": page,
        "outcomes": list(OUTCOMES),
        "statuses": Run.Status.values,
        "failed": playbook.runs.filter(status=Run.Status.FAILED).count(),
        "narrowed": narrowed,
        "asked": list(request.GET.items()),  # In a template, `?items=` would hide the method.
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
        "panels": panels.render_panels(panels.RUN_ASIDE, request, run),
        "wording": {"section": next(iter(playbook.sections), "")},
    }
    return render(request, "runs/run.html", context)


@playbook_page()
def progress(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    """Polled while a run waits. It says when there is more to see, and disturbs nothing."""
    return render(request, "runs/fate.html", {"run": record.get_run(playbook, run_id), "polled": True})


@playbook_page("review", post=True)
def retry(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    ids = request.POST.getlist("runs")
    chosen = playbook.runs.filter(
        Q(status=Run.Status.FAILED) if "failed" in request.POST else Q(public_id__in=ids)
    )
    if not (ids or "failed" in request.POST):
        raise Invalid("Tick at least one run first.")
    count = record.request_reflection(playbook, chosen.only("pk"), actor)
    back = url("run", playbook, ids[0]) if ids and "stay" in request.POST else url("runs", playbook)
    return done(request, back, f"Queued {plural(count, 'run')} for reflection.")


@playbook_page("review", post=True)
def feedback(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    if request.POST.get("success") not in ("yes", "no"):
        raise Invalid("Say whether the run succeeded.")
    run, success = record.get_run(playbook, run_id), request.POST["success"] == "yes"
    score = run.score if success == run.success else None
    expected = text(request.POST, "expected").strip() if "expected" in request.POST else run.expected
    said = text(request.POST, "feedback").strip()
    record.set_outcome(run, Outcome(success, "human", score, said, expected), actor)
    queued = " A new reflection is queued." if run.status == Run.Status.QUEUED else ""
    return done(request, url("run", playbook, run_id), f"Saved.{queued}")


@playbook_page("review", post=True)
def lesson(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    run = record.get_run(playbook, run_id)
    lines = [integer(line, "A line") for line in request.POST.getlist("lines")]
    if any(line >= run.message_count for line in lines):
        raise Invalid(f"This run has only {plural(run.message_count, 'message')}.")
    draft = draft_from(request.POST, Op.ADD)
    if "publish" in request.POST:
        delta = decisions.change_now(playbook, draft, actor, {run: lines})
    else:
        delta = proposals.propose(playbook, draft, actor, Origin.PERSON, {run: lines})
    said = f"Published release {playbook.release}." if delta.entry else "Your lesson is in the inbox."
    return done(request, url("run", playbook, run_id), said)


@playbook_page("review", post=True)
def overrule(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str, key: str) -> HttpResponse:
    run = record.get_run(playbook, run_id)
    row = evidence.overrule(run, evidence.get_entry(playbook, key), text(request.POST, "verdict"), actor)
    return render(request, "runs/evidence_row.html", {"run": run, "row": row, "verdicts": Verdict.values})


@playbook_page("manage", post=True)
def erase(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    erase_run(record.get_run(playbook, run_id), actor)
    return done(request, url("run", playbook, run_id), "Erased.")
