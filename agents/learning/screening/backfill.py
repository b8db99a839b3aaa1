"""Screening many stored runs through Message Batches.

A playbook has one batch under way at a time, and the first ones are small, so that later ones look for the
problems that earlier ones led to. A run that a batch does not answer gets an ordinary call.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents import llm
from agents.learning.screening import screen, triage
from agents.llm import batches, pauses, refusals
from agents.llm.calls import redacted
from agents.llm.conversation import read_structured, strict_schema
from agents.llm.errors import RequestRefused
from agents.llm.shapes import Request, Turn, Usage
from agents.llm.spending import left_today
from agents.models import BatchedRun, ModelBatch
from playbooks import jobs
from playbooks.errors import NotFound
from playbooks.models import Job, Playbook, Problem, Run, Screening
from playbooks.problems.findings import UNFINISHED

log = logging.getLogger(__name__)

FIRST_SIZE, LARGEST_SIZE = 100, 1000
GROWTH = 3  # A batch may hold this many times the runs that were screened before it.
POLL_SECONDS = 60
# A batch whose sending was cut short may take this long to be listed. Two clocks may differ by as much.
LISTED_WITHIN = timedelta(minutes=10)
LONGEST_LEARNING = timedelta(hours=1)  # The next batch waits this long for the last one's problems.
GIVE_UP_AFTER = timedelta(days=2)  # Anthropic ends every batch within one.
WAITING = "It is to be screened in a batch, at half price. A batch can take up to a day."


def is_possible(playbook: Playbook) -> bool:
    model = llm.parse_model(llm.spec_for(playbook, "screen"))
    return playbook.screen and not playbook.screen_with_jev and batches.are_offered(model)


@transaction.atomic
def add(run: Run, args: dict[str, object]) -> None:
    """`args` are those of the run's job, which it goes on with afterwards."""
    BatchedRun.objects.get_or_create(run=run, version=run.version, defaults={"args": args})
    Run.objects.filter(pk=run.pk, version=run.version).update(error=WAITING)
    jobs.enqueue("backfill", run.playbook)


def waiting(playbook: Playbook) -> QuerySet[BatchedRun]:
    """The runs that a batch has yet to answer, sent or not."""
    return BatchedRun.objects.filter(run__playbook=playbook, is_settled=False)


def backfill_job(job: Job) -> None:
    """Takes one step, and queues itself again while anything is left."""
    playbook = job.playbook
    batch = playbook.model_batches.first()
    if batch and not batch.ended_at:
        _follow(batch)
    elif batch is None or _has_taught(batch):
        playbook.model_batches.all().delete()
        _send_next(playbook)
    if playbook.model_batches.exists() or waiting(playbook).exists():
        jobs.enqueue("backfill", playbook, delay=POLL_SECONDS)


def show_setback(job: Job) -> None:
    """If the job fails for good, its runs show the cause and can be retried."""
    if job.status == Job.Status.FAILED:
        job.playbook.lock()
        _runs_of(waiting(job.playbook)).update(status=Run.Status.FAILED, error=job.error)
        waiting(job.playbook).delete()
        job.playbook.model_batches.all().delete()


def _has_taught(batch: ModelBatch) -> bool:
    is_overdue = batch.ended_at is not None and timezone.now() > batch.ended_at + LONGEST_LEARNING
    return is_overdue or not _runs_of(batch.items.all()).exists()


def _runs_of(items: QuerySet[BatchedRun]) -> QuerySet[Run]:
    """Not those that are finished, or were erased or queued afresh since."""
    return Run.objects.filter(
        pk__in=items.filter(version=F("run__version")).values("run"), status__in=UNFINISHED
    )


def _send_next(playbook: Playbook) -> None:
    items = waiting(playbook)
    items.exclude(version=F("run__version"), run__status=Run.Status.QUEUED).delete()
    if not is_possible(playbook):
        _call_instead(playbook, items)
        return
    screened = Screening.objects.filter(run__playbook=playbook).exclude(model="")[:LARGEST_SIZE].count()
    size = min(max(GROWTH * screened, FIRST_SIZE), LARGEST_SIZE)
    arriving = playbook.jobs.filter(kind="triage", args__has_key="bulk").exclude(status__in=jobs.ENDED)
    if llm.why_waiting(playbook, "screen") or (items.count() < size and arriving.exists()):
        return
    model = llm.model_for(playbook, "screen")
    batch = ModelBatch(playbook=playbook, model=str(model))
    requests = _fill(batch, model, items.select_related("run").order_by("pk")[:size])
    if not requests:
        return
    try:
        batch.remote_id = batches.submit(model, requests)
    except batches.Rejected as refusal:
        with transaction.atomic():
            batch.items.update(batch=None)
            batch.delete()
        block = refusal.failure.block
        if block and not block.may_be_the_request:  # Ordinary calls would fare no better, and cost double.
            pauses.begin(str(model), refusal.failure)
            return
        if refusal.status == 429:
            raise llm.TemporaryFailure(str(refusal)) from refusal
        log.warning("The runs of %s get ordinary calls. %s", playbook, refusal)
        _call_instead(playbook, items)
    except llm.TemporaryFailure as failure:
        log.warning("A batch of %s may or may not have been made, and is looked for. %s", playbook, failure)
    else:
        batch.save(update_fields=["remote_id"])
        pauses.end(str(model))


def _fill(batch: ModelBatch, model: llm.Model, items: QuerySet[BatchedRun]) -> dict[str, Request]:
    """Store a batch of as many runs as today's caps leave room for. It is on record before it is sent."""
    playbook, profile = batch.playbook, model.profile
    problems, room = screen.watched(playbook, profile), left_today(playbook)
    batch.asked = [problem.pk for problem in problems]
    requests, taken = {}, []
    for item in items:
        item.run.playbook = playbook
        try:
            request = _request(item.run, model, problems)
            refusals.check(model, request)
        except NotFound:  # It was erased or expired a moment ago, which also ended its wait.
            continue
        except RequestRefused as refusal:
            _fail(BatchedRun.objects.filter(pk=item.pk), refusal)
            continue
        requests[item.name_in(batch)] = request
        taken.append(item.pk)
        written = profile.assumed_for_runs["screen"].output_tokens
        usage = Usage(llm.estimate_tokens(request.system[0] + request.turns[0].text), written)
        batch.reserved += batches.price(model, usage) or Decimal(0)
        if room is not None and batch.reserved >= room:
            break
    if taken:
        with transaction.atomic():
            batch.size = len(taken)
            batch.save()
            BatchedRun.objects.filter(pk__in=taken).update(batch=batch)
    return requests


def _request(run: Run, model: llm.Model, problems: Sequence[Problem]) -> Request:
    """As an ordinary call would send it."""
    question = screen.question_for(run, model.profile, problems)
    schema = question.schema or strict_schema(screen.Impression)
    turns = (Turn("user", question.user),)
    request = Request("screen", (question.system,), turns, model.profile.reply_tokens, schema)
    return redacted(request, run.playbook)


@transaction.atomic
def _fail(items: QuerySet[BatchedRun], refusal: RequestRefused) -> None:
    _runs_of(items).update(status=Run.Status.FAILED, error=str(refusal))
    items.update(is_settled=True)


def _follow(batch: ModelBatch) -> None:
    is_lost = timezone.now() > batch.sent_at + GIVE_UP_AFTER
    try:
        if not batch.remote_id and not _may_exist(batch):
            is_lost = True
        elif batch.remote_id and batches.has_ended(batch.remote_id):
            _collect(batch)
            return
    except (batches.Rejected, llm.TemporaryFailure) as failure:
        # The batch is paid for, so an outage or a changed key is waited out.
        log.warning("A batch of %s could not be read. %s", batch.playbook, failure)
        is_lost |= isinstance(failure, batches.Rejected) and failure.is_missing
    if is_lost:
        _end(batch)


def _may_exist(batch: ModelBatch) -> bool:
    """Look for a batch whose id never reached us. Only its results, once it has ended, say whose it is."""
    is_open = timezone.now() < batch.sent_at + LISTED_WITHIN
    for remote_id in batches.made_since(batch.sent_at - LISTED_WITHIN, batch.size):
        if ModelBatch.objects.filter(remote_id=remote_id).exists():
            continue
        try:
            if not batches.has_ended(remote_id):
                is_open = True
            elif any(name.startswith(batch.token.hex) for name in batches.results(remote_id)):
                batch.remote_id = remote_id
                batch.save(update_fields=["remote_id"])
                return True
        except batches.Rejected as refusal:
            if not refusal.is_missing:  # Its owner may have deleted it since it was listed.
                raise
    return is_open


def _collect(batch: ModelBatch) -> None:
    replies = batches.results(batch.remote_id)
    for item in batch.items.filter(is_settled=False).order_by("pk"):
        if reply := replies.get(item.name_in(batch)):
            _take(batch, item, reply)
    _end(batch)
    batches.delete(batch.remote_id)


@transaction.atomic
def _take(batch: ModelBatch, item: BatchedRun, reply: llm.Reply) -> None:
    """One transaction for each answer, so that it is recorded once however often a worker stops."""
    playbook, items = batch.playbook, BatchedRun.objects.filter(pk=item.pk)
    playbook.lock()
    if not items.filter(is_settled=False).exists():
        return
    try:
        impression = read_structured(reply.text, screen.Impression)
        impression.check(len(batch.asked))
    except ValueError:
        impression = None
    if reply.stop != "done":
        impression = None
    error = "" if impression else "The reply in a batch was cut off, refused or invalid."
    model = llm.parse_model(batch.model)
    batches.record("screen", model, reply, item.run, error)
    if impression and (run := _runs_of(items).first()):
        terms = triage.Terms.of(item.args)
        _runs_of(items).update(error="")
        if screen.store(run, batch.asked, impression, batch.model, is_picked=terms.is_picked):
            triage.choose(run, terms)
        items.update(is_settled=True)
    elif reply.stop == "refused":  # An ordinary call would be refused, and billed, a second time.
        problems = list(playbook.problems.filter(pk__in=batch.asked).order_by("pk"))
        with suppress(NotFound):
            refusals.remember(model, _request(item.run, model, problems))
        _fail(items, refusals.failure(model, reply.detail))
    else:
        _call_instead(playbook, items)


@transaction.atomic
def _end(batch: ModelBatch) -> None:
    _call_instead(batch.playbook, batch.items.filter(is_settled=False))
    ModelBatch.objects.filter(pk=batch.pk).update(ended_at=timezone.now(), reserved=0)


def _call_instead(playbook: Playbook, items: QuerySet[BatchedRun]) -> None:
    for item in list(items):
        with transaction.atomic():
            row = BatchedRun.objects.filter(pk=item.pk)
            if _runs_of(row).update(error=""):
                jobs.enqueue("screen", playbook, str(item.run_id), item.args)
            if item.batch_id:  # The next batch waits for what this run teaches too.
                row.update(is_settled=True)
            else:
                row.delete()
