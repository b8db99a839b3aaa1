"""Uploading a playbook file, with a preview, and trace files, with progress and an estimate."""

from collections import Counter
from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.learning import estimates
from filmroom.web.pages import done, is_partial, paged, playbook_page, url
from filmroom.web.uploads.forms import ImportForm, PlaybookFileForm, ProposeForm, ReflectForm, TraceFilesForm
from playbooks import formats, jobs
from playbooks.actors import Actor
from playbooks.intake import telemetry, uploads
from playbooks.intake.models import Upload
from playbooks.models import Playbook, Revision, Run
from playbooks.rollout import mentions
from playbooks.runs import backlog
from playbooks.text import plural
from playbooks.transfer import plans, restore

LABELS = {"all": "All", "failures": "Failures only", "sample": "A sample", "none": "None"}


@playbook_page("review")
def start(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    context = {"uploads": uploads.recent(playbook).defer("reports")[:20], "otlp": telemetry.status(playbook)}
    return render(request, "uploads/start.html", context)


@playbook_page("review", post=True)
def receive_playbook(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    files = PlaybookFileForm.read(request.POST, request.FILES).cleaned_data["file"]
    upload = uploads.receive(playbook, Upload.Kind.PLAYBOOK, files[:1], actor)
    return done(request, url("upload", playbook, upload.pk))


@playbook_page("review", post=True)
def receive_traces(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    files = TraceFilesForm.read(request.POST, request.FILES).cleaned_data["files"]
    upload = uploads.receive(playbook, Upload.Kind.TRACES, files, actor)
    return done(request, url("upload", playbook, upload.pk))


@playbook_page("review")
def show(request: HttpRequest, playbook: Playbook, actor: Actor, upload_id: int) -> HttpResponse:
    upload = uploads.get_upload(playbook, upload_id)
    if upload.kind == Upload.Kind.PLAYBOOK:
        return render(request, "uploads/preview.html", _preview(request, playbook, actor, upload))
    template = "uploads/progress.html" if is_partial(request) else "uploads/traces.html"
    return render(request, template, _progress(request, playbook, upload))


@playbook_page("review", post=True)
def propose(request: HttpRequest, playbook: Playbook, actor: Actor, upload_id: int) -> HttpResponse:
    form = ProposeForm.read(request.POST)
    whole, seen = form.cleaned_data["restore"], form.cleaned_data["seen"]
    upload = uploads.get_upload(playbook, upload_id, Upload.Kind.PLAYBOOK)
    imported = uploads.import_playbook(upload, actor, form.options(), whole=whole, seen=seen)
    if imported.restored:
        return done(request, url("releases", playbook), f"Restored {upload} with its history.")
    return done(request, url("inbox", playbook), f"{upload}: {imported}.")


@playbook_page("review", post=True)
def reflect(request: HttpRequest, playbook: Playbook, actor: Actor, upload_id: int) -> HttpResponse:
    upload = uploads.get_upload(playbook, upload_id, Upload.Kind.TRACES)
    uploads.choose(upload, actor=actor, **ReflectForm.read(request.POST).cleaned_data)
    return done(request, url("upload", playbook, upload.pk))


@playbook_page("review", post=True)
def discard(request: HttpRequest, playbook: Playbook, actor: Actor, upload_id: int) -> HttpResponse:
    upload = uploads.get_upload(playbook, upload_id)
    kept = " Runs stored so far stay." if upload.status == Upload.Status.READING else ""
    upload.delete()
    return done(request, url("uploads", playbook), f"Discarded {upload}.{kept}")


def _preview(request: HttpRequest, playbook: Playbook, actor: Actor, upload: Upload) -> dict[str, Any]:
    outline = uploads.read_outline(upload)
    options = ImportForm.read(request.GET).options()
    plan = plans.plan_import(playbook, outline, upload.names[0], options)
    page = paged(request, plan.deltas)
    bases = [delta.base[0] for delta in page if delta.base]
    before = Revision.objects.defer("embedding", "summary_embedding").in_bulk(bases)
    return {
        "upload": upload,
        "outline": outline,
        "format": formats.NAMES.get(outline.format, outline.format),
        "plan": plan,
        "options": options,
        "warnings": [*plan.warnings, *mentions.warn_of_file(playbook, outline), *outline.warnings],
        "ops": Counter(str(delta.op) for delta in plan.deltas),
        "obstacle": restore.obstacle(playbook, actor),
        "page": page,
        "rows": [(delta, before[delta.base[0]] if delta.base else None) for delta in page],
        "proposal": f"Propose {plural(len(plan.deltas), 'delta')}",
    }


def _progress(request: HttpRequest, playbook: Playbook, upload: Upload) -> dict[str, Any]:
    context: dict[str, Any] = {"upload": upload, "polling": not upload.is_over}
    if not upload.is_over or not upload.runs:
        return context
    counts = dict(playbook.runs.filter(pk__in=upload.runs).values_list("status").annotate(Count("pk")))
    context["statuses"] = [(status, counts[status]) for status in Run.Status.values if status in counts]
    if playbook.jobs.filter(kind="backlog", key=str(upload.pk)).exclude(status__in=jobs.ENDED).exists():
        return context | {"polling": True, "queueing": True}
    sent = ReflectForm.read(request.GET).cleaned_data
    options = backlog.options(playbook, upload.runs, sent["sample"])
    if options["all"]:
        priced = [(name, LABELS[name], estimates.estimate(playbook, ids)) for name, ids in options.items()]
        context |= {"options": priced, "sample": sent["sample"], "chosen": sent["choice"]}
    return context
