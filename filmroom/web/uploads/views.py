"""Uploading a playbook file, with a preview, and trace files, with progress and an estimate."""

from collections import Counter
from typing import Any

from django.db import transaction
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.learning import estimates
from filmroom.web.pages import done, integer, is_partial, paged, playbook_page, text, url
from playbooks import formats, jobs
from playbooks.actors import Actor
from playbooks.intake import telemetry, uploads
from playbooks.intake.models import Upload
from playbooks.models import Playbook, Revision, Run
from playbooks.runs import backlog
from playbooks.text import plural
from playbooks.transfer import imports, restore

LABELS = {"all": "All", "failures": "Failures only", "sample": "A sample", "none": "None"}


@playbook_page("review")
def start(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    context = {"uploads": uploads.recent(playbook).defer("reports")[:20], "otlp": telemetry.status(playbook)}
    return render(request, "uploads/start.html", context)


@playbook_page("review", post=True)
def receive_playbook(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    files = request.FILES.getlist("file")[:1]
    uploads.check_size(Upload.Kind.PLAYBOOK, files)
    name = files[0].name or ""
    # Read at once, so that a wrong file is refused beside the form and never stored.
    imports.plan_import(playbook, formats.read_playbook(files[0].read(), name), name)
    upload = uploads.receive(playbook, Upload.Kind.PLAYBOOK, files, actor)
    return done(request, url("upload", playbook, upload.pk))


@playbook_page("review", post=True)
def receive_traces(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    upload = uploads.receive(playbook, Upload.Kind.TRACES, request.FILES.getlist("files"), actor)
    return done(request, url("upload", playbook, upload.pk))


@playbook_page("review")
def show(request: HttpRequest, playbook: Playbook, actor: Actor, upload_id: int) -> HttpResponse:
    upload = uploads.get_upload(playbook, upload_id)
    if upload.kind == Upload.Kind.PLAYBOOK:
        return render(request, "uploads/preview.html", _preview(request, playbook, actor, upload))
    template = "uploads/progress.html" if is_partial(request) else "uploads/traces.html"
    return render(request, template, _progress(request, playbook, upload))


@playbook_page("review", post=True)
@transaction.atomic
def propose(request: HttpRequest, playbook: Playbook, actor: Actor, upload_id: int) -> HttpResponse:
    playbook.lock()  # Of two clicks, the second finds the upload gone.
    upload = uploads.get_upload(playbook, upload_id, Upload.Kind.PLAYBOOK)
    name = upload.names[0]
    outline = formats.read_playbook(uploads.content(upload), name)
    upload.delete()
    if outline.archive and "restore" in request.POST:
        restore.restore(playbook, outline.archive, name, actor)
        return done(request, url("releases", playbook), f"Restored {name} with its history.")
    imported = imports.import_outline(playbook, outline, name, actor)
    return done(request, url("inbox", playbook), f"{name}: {imported}.")


@playbook_page("review", post=True)
def reflect(request: HttpRequest, playbook: Playbook, actor: Actor, upload_id: int) -> HttpResponse:
    upload = uploads.get_upload(playbook, upload_id, Upload.Kind.TRACES)
    uploads.choose(upload, text(request.POST, "choice"), _sample(request.POST), actor)
    return done(request, url("upload", playbook, upload.pk))


@playbook_page("review", post=True)
def discard(request: HttpRequest, playbook: Playbook, actor: Actor, upload_id: int) -> HttpResponse:
    upload = uploads.get_upload(playbook, upload_id)
    kept = " Runs stored so far stay." if upload.status == Upload.Status.READING else ""
    message = f"Discarded {upload}.{kept}"
    upload.delete()
    return done(request, url("uploads", playbook), message)


def _preview(request: HttpRequest, playbook: Playbook, actor: Actor, upload: Upload) -> dict[str, Any]:
    outline = formats.read_playbook(uploads.content(upload), upload.names[0])
    plan = imports.plan_import(playbook, outline, upload.names[0])
    page = paged(request, plan.deltas)
    bases = [delta.base[0] for delta in page if delta.base]
    before = dict(Revision.objects.filter(pk__in=bases).values_list("pk", "content"))
    return {
        "upload": upload,
        "outline": outline,
        "format": formats.NAMES.get(outline.format, outline.format),
        "plan": plan,
        "ops": Counter(str(delta.op) for delta in plan.deltas),
        "obstacle": restore.obstacle(playbook, actor),
        "page": page,
        "rows": [(delta, before[delta.base[0]] if delta.base else "") for delta in page],
        "proposal": f"Propose {plural(len(plan.deltas), 'delta')}",
    }


def _progress(request: HttpRequest, playbook: Playbook, upload: Upload) -> dict[str, Any]:
    context: dict[str, Any] = {"upload": upload, "polling": not upload.is_over}
    if not upload.is_over or not upload.runs:
        return context
    fates = dict(playbook.runs.filter(pk__in=upload.runs).values_list("status").annotate(Count("pk")))
    context["fates"] = [(status, fates[status]) for status in Run.Status.values if status in fates]
    if playbook.jobs.filter(kind="backlog", key=str(upload.pk)).exclude(status__in=jobs.ENDED).exists():
        return context | {"polling": True, "queueing": True}
    sample = _sample(request.GET)
    options = backlog.options(playbook, upload.runs, sample)
    if options["all"]:
        priced = [(name, LABELS[name], estimates.estimate(playbook, ids)) for name, ids in options.items()]
        context |= {"options": priced, "sample": sample, "chosen": text(request.GET, "choice")}
    return context


def _sample(form: Any) -> int:
    return integer(form["sample"], "The sample's size") if form.get("sample") else backlog.SAMPLE
