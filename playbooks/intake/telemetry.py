"""From OpenTelemetry spans, which arrive in batches and in any order, to one run a trace.

Spans wait here, redacted, until their trace looks whole or has gone quiet. They stay for a while after,
so that a straggler completes the run that was made without it.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, Max, Q
from django.utils import timezone

from playbooks import jobs
from playbooks.actors import Actor
from playbooks.errors import Invalid, TooLarge
from playbooks.intake import amendments
from playbooks.intake.models import OpenTrace, TracePart
from playbooks.limits import MEGABYTE, megabytes
from playbooks.models import Job, Playbook, Run
from playbooks.privacy import scrub
from playbooks.runs import ingest, record
from playbooks.text import digest
from playbooks.traces import Outcome, Span, Trace, assemble, evaluation_outcome
from playbooks.traces.otel.otlp import LogEvent
from playbooks.traces.otel.spans import EVALUATION, meaningful

SETTLE = timedelta(seconds=5)  # After the last batch of a trace that has its root and every parent.
GAPS = timedelta(seconds=30)  # If it lacks a parent, which is often in a service that exports elsewhere.
ROOTLESS = timedelta(minutes=5)  # If it lacks its root, so that the agent may still be at work.
PARTS_KEPT = timedelta(hours=1)
ROWS_KEPT = timedelta(days=7)  # They tie a late evaluation to a run that goes by another id.
MAX_TRACE_BYTES = 128 * MEGABYTE
TRACES_PER_JOB = 200

TOO_BIG = f"A trace's spans are over the limit of {megabytes(MAX_TRACE_BYTES)}; later ones were refused."
NO_MESSAGES = "It holds no model call with its messages. Turn on content capture in the tracer."
TOO_LATE = "Some spans came over an hour after the rest, and are not in the run."
NOT_HUMAN = "Only a reviewer or admin can give an outcome the source human, so the run has no outcome."
# Names that the sender chose, stored as given, just as `POST /runs` does.
_IDS = ("filmroom.run_id", "filmroom.context_id")


def receive_spans(playbook: Playbook, spans: Iterable[Span], actor: Actor) -> int:
    """Returns how many were refused."""
    actor.require("report")
    parts = defaultdict(list)
    for span in map(meaningful, spans):
        # Its ids are not redacted, because sixteen hex digits can pass for a card number.
        safe = scrub(playbook, {name: span[name] for name in ("name", "attributes", "events", "error")})
        safe["attributes"] |= {name: span["attributes"][name] for name in _IDS if name in span["attributes"]}
        body = json.dumps({**span, **safe}, ensure_ascii=False)
        parts[span["trace_id"]].append(TracePart(key=span["span_id"], parent=span["parent_id"], body=body))
    return sum(_keep(playbook, trace_id, found, actor) for trace_id, found in parts.items())


def receive_events(playbook: Playbook, events: Iterable[tuple[str, LogEvent]], actor: Actor) -> int:
    """Keeps GenAI events, which hold evaluations or a span's messages. Returns how many were refused."""
    actor.require("report")
    parts = defaultdict(list)
    for trace_id, event in events:
        if event["name"].startswith("gen_ai."):
            body = json.dumps(
                {**event, "attributes": scrub(playbook, event["attributes"])}, ensure_ascii=False
            )
            parts[trace_id].append(TracePart(key=f"log-{digest(body)}", is_event=True, body=body))
    return sum(_keep(playbook, trace_id, found, actor) for trace_id, found in parts.items())


def schedule() -> None:
    """Called by the workers' sweep."""
    due = OpenTrace.objects.filter(due_at__lte=timezone.now())
    for playbook in Playbook.objects.filter(pk__in=due.values("playbook")):
        jobs.enqueue("assemble", playbook)


def assemble_job(job: Job) -> dict[str, Any]:
    due = job.playbook.open_traces.filter(due_at__lte=timezone.now())
    ids = list(due.order_by("due_at").values_list("pk", flat=True)[:TRACES_PER_JOB])
    for pk in ids:
        # The row's lock keeps new spans out until the run is stored, and both commit or neither does.
        with transaction.atomic():
            if row := due.select_for_update().filter(pk=pk).first():
                _settle(row)
    if len(ids) == TRACES_PER_JOB:
        jobs.enqueue("assemble", job.playbook)
    return {"traces": len(ids)}


def expire(playbook: Playbook) -> int:
    now, settled = timezone.now(), playbook.open_traces.filter(due_at=None)
    settled.filter(seen_at__lt=now - ROWS_KEPT).delete()
    with transaction.atomic():
        old = settled.filter(seen_at__lt=now - PARTS_KEPT, size__gt=0).select_for_update(skip_locked=True)
        ids = list(old.values_list("pk", flat=True))
        TracePart.objects.filter(trace__in=ids).delete()
        return OpenTrace.objects.filter(pk__in=ids).update(size=0, is_closed=True)


def forget(run: Run) -> None:
    """Delete the spans of a run that is being erased. As in assembling, this precedes the playbook's lock."""
    rows = run.playbook.open_traces.filter(Q(run=run) | Q(trace_id=run.public_id))
    rows.update(due_at=None, size=0, is_closed=True, problem="")
    TracePart.objects.filter(trace__in=rows).delete()


def status(playbook: Playbook) -> dict[str, Any]:
    """What became of the last day's traces: one that makes no run has no other place to show."""
    rows = playbook.open_traces.filter(seen_at__gte=timezone.now() - timedelta(days=1))
    figures = rows.aggregate(
        seen=Count("pk"), waiting=Count("due_at"), runs=Count("run"), last=Max("seen_at")
    )
    problems = rows.exclude(problem="").values("problem").annotate(count=Count("pk"), example=Max("trace_id"))
    return figures | {"problems": list(problems.order_by("-count")[:10])}


@transaction.atomic
def _keep(playbook: Playbook, trace_id: str, parts: list[TracePart], actor: Actor) -> int:
    sender = {"author": actor.name, "role": actor.role}
    row, _ = OpenTrace.objects.select_for_update().get_or_create(sender, playbook=playbook, trace_id=trace_id)
    known = set(row.parts.filter(key__in=[part.key for part in parts]).values_list("key", flat=True))
    new = list({part.key: part for part in parts if part.key not in known}.values())
    if not new:
        return 0
    row.size += sum(len(part.body) for part in new)
    if row.size > MAX_TRACE_BYTES:
        OpenTrace.objects.filter(pk=row.pk).update(problem=TOO_BIG)
        return len(new)
    for part in new:
        part.trace = row
    TracePart.objects.bulk_create(new, batch_size=200)
    if not actor.can("review"):  # A trace is trusted as far as the least trusted of its senders.
        row.author, row.role = actor.name, actor.role
    row.seen_at = timezone.now()
    row.due_at = row.seen_at + SETTLE
    row.save()
    return 0


def _settle(row: OpenTrace) -> None:
    parents = dict(row.parts.filter(is_event=False).values_list("key", "parent"))
    known = row.run or row.playbook.runs.filter(public_id=row.trace_id).first()
    missing = set(parents.values()) - parents.keys()  # A root's parent is "".
    if known or missing == {""}:
        patience = SETTLE
    elif "" in missing:
        patience = GAPS
    else:
        patience = ROOTLESS
    if known and known.erased_at:  # An exporter sent it again.
        row.parts.all().delete()
        row.due_at, row.size, row.is_closed = None, 0, True
    elif timezone.now() < row.seen_at + patience:
        row.due_at = row.seen_at + patience
    else:
        row.due_at = None
        try:
            with transaction.atomic():
                problem = _make_run(row, known)
        except (Invalid, TooLarge) as error:
            problem = str(error)
        if row.problem != TOO_BIG:
            row.problem = problem
    row.save()


def _make_run(row: OpenTrace, known: Run | None) -> str:
    """Returns what the run lacks, if anything."""
    playbook, actor = row.playbook, Actor(row.author, row.role)
    trace, evaluation = _read(row)
    if known and (trace is None or row.is_closed):
        amendments.offer_outcome(known, evaluation, actor)
        return TOO_LATE if trace else ""
    if trace is None:
        return NO_MESSAGES
    problem = ""
    if trace.outcome and trace.outcome.source == "human" and not actor.can("review"):
        trace, problem = replace(trace, outcome=None), NOT_HUMAN
    trace = ingest.without_lost_context(playbook, trace)
    if row.run:
        amendments.amend(row.run, trace, actor)
        return problem
    run, created = record.record_run(playbook, trace, actor)
    if created:  # Spans never rewrite a run that came another way.
        row.run = run
    elif run.erased_at:
        row.parts.all().delete()
    else:
        amendments.offer_outcome(run, trace.outcome, actor)
    return problem


def _read(row: OpenTrace) -> tuple[Trace | None, Outcome | None]:
    spans: dict[str, Span] = {}
    logs: list[LogEvent] = []
    for key, is_event, body in row.parts.order_by("pk").values_list("key", "is_event", "body").iterator(50):
        if is_event:
            logs.append(json.loads(body))
        else:
            spans[key] = json.loads(body)
    events = [*logs, *(event for span in spans.values() for event in span["events"])]
    for event in logs:
        owner = spans.get(event.get("span_id", ""))
        if event["name"] == EVALUATION:  # It judges the run, whichever span it names.
            owner = next(iter(spans.values()), None)
        if owner:
            owner["events"].append(event)
    trace = assemble(spans.values()) if spans else None
    return trace, evaluation_outcome(events)
