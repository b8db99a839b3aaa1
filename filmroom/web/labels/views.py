"""Checking the screen by labelling runs, and having it read earlier ones."""

from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from agents import llm
from agents.learning import estimates
from agents.learning.screening import backfill, jev
from filmroom.web.labels.forms import ANSWERS, AnswerForm, EarlierForm, UndoForm
from filmroom.web.pages import done, playbook_page, url
from filmroom.web.runs import conversation
from filmroom.web.runs.forms import PlaceForm
from playbooks.actors import Actor
from playbooks.models import Playbook, Transcript
from playbooks.runs import backlog, labels, record
from playbooks.text import plural


@playbook_page("review", tab="problems")
def queue(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """The run's title and outcome may be the screen's, so the page shows its messages alone."""
    run = labels.next_run(playbook, actor)
    own = labels.labels_by(playbook, actor)
    transcript = Transcript.objects.defer("search").filter(run=run).first() if run else None
    line = PlaceForm.read(request.GET).cleaned_data["line"] or 0
    context = {
        "run": run,
        "conversation": conversation.context(run, transcript.messages, None, line)
        if run and transcript
        else None,
        "last": own.first(),
        "answered": own.exclude(success=None).count(),
        "agreement": labels.agreement(playbook),
    }
    return render(request, "labels/queue.html", context)


@playbook_page("review", post=True)
def answer(request: HttpRequest, playbook: Playbook, actor: Actor, run_id: str) -> HttpResponse:
    sent = AnswerForm.read(request.POST).cleaned_data
    run = record.get_run(playbook, run_id)
    labels.answer(run, ANSWERS[sent["success"]], sent["feedback"], actor, seen=sent["message_count"])
    return done(request, url("label_queue", playbook))


@playbook_page("review", post=True)
def undo(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    labels.undo(playbook, UndoForm.read(request.POST).cleaned_data["label"], actor)
    return done(request, url("label_queue", playbook), "Undone. The run is back in the queue.")


@playbook_page(tab="problems")
def screen(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    earlier = backlog.earlier(playbook) if playbook.screen else []
    recent = playbook.model_calls.filter(created_at__gte=timezone.now() - timedelta(days=1), role="screen")
    jev_faults = recent.filter(model__startswith=f"{jev.PROVIDER}:").exclude(error="")
    context = {
        "model": llm.spec_for(playbook, "screen"),
        "paused": llm.why_waiting(playbook, "screen"),
        "agreement": labels.agreement(playbook),
        "through": max(earlier, default=0),
        "estimate": estimates.estimate(playbook, earlier, may_reflect=playbook.reflect) if earlier else None,
        "is_queueing": backlog.is_queueing(playbook),
        "batched": backfill.waiting(playbook).count(),
        "batch": playbook.model_batches.filter(ended_at=None).first(),
        "jev_faults": jev_faults.count(),
        "jev_fault": jev_faults.order_by("pk").last(),
    }
    return render(request, "labels/screen.html", context)


@playbook_page("review", post=True)
def screen_earlier(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    count = backlog.screen_earlier(playbook, EarlierForm.read(request.POST).cleaned_data["through"], actor)
    return done(request, url("screen", playbook), f"{plural(count, 'run')} will be screened.")
