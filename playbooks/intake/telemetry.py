"""From OpenTelemetry spans, which arrive in batches and in any order, to a run, or a turn of one.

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
from playbooks.intake import amendments, parts
from playbooks.intake.models import OpenTrace, TracePart
from playbooks.limits import MEGABYTE, megabytes
from playbooks.models import Job, Playbook, Run
from playbooks.privacy import scrub
from playbooks.runs import ingest, record
from playbooks.text import digest
from playbooks.traces import Span, assemble, evaluation_outcome
from playbooks.traces.otel.otlp import LogEvent, is_genai
from playbooks.traces.otel.spans import explain_no_run, meaningful

SETTLE = timedelta(seconds=5)  # After the last batch of a trace that has its root and every parent.
GAPS = timedelta(seconds=30)  # If it lacks a parent, which is often in a service that exports elsewhere.
ROOTLESS = timedelta(minutes=5)  # If it lacks its root, so that the agent may still be at work.
PARTS_KEPT = timedelta(hours=1)
ROWS_KEPT = timedelta(days=7)  # They tie a late evaluation to a run that goes by another id.
MAX_TRACE_BYTES = 128 * MEGABYTE
TRACES_PER_JOB = 200

TOO_BIG = f"A trace's spans are over the limit of {megabytes(MAX_TRACE_BYTES)}; later ones were refused."
NO_TRACE = "A GenAI event has no trace id, so it belongs to no run. Set up tracing as well as logging."
TOO_LATE = "Some spans came over an hour after the rest, and are not in the run."
NOT_HUMAN = "Only a reviewer or admin can give an outcome the source human, so the run has no outcome."
# Names that the sender chose, stored as given, just as `POST /runs` does.
_IDS = ("filmroom.run_id", "filmroom.context_id")
_TEXTS = ("name", "attributes", "events", "error", "others", "cut")
_RECEIVED = ("author", "role", "size", "seen_at", "due_at", "problem")

Arrivals = dict[str, dict[str, Any]]  # For each trace, its spans or log events by their keys.


def receive_spans(playbook: Playbook, spans: Iterable[Span], actor: Actor) -> int:
    """Returns how many were refused."""
    actor.require("report")
    kept = [meaningful(span) for span in spans]
    # One call for the batch, so that what its spans repeat is redacted once. Their ids are left out, because
    # sixteen hex digits can pass for a card number.
    texts = scrub(playbook, [{name: part for name, part in span.items() if name in _TEXTS} for span in kept])
    arrivals: Arrivals = defaultdict(dict)
    for span, safe in zip(kept, texts, strict=True):
        safe["attributes"] |= {name: span["attributes"][name] for name in _IDS if name in span["attributes"]}
        arrivals[span["trace_id"]][span["span_id"]] = span | safe
    return _keep(playbook, arrivals, actor)


def receive_events(playbook: Playbook, events: Iterable[tuple[str, LogEvent]], actor: Actor) -> int:
    """Keeps GenAI events, which hold evaluations or a span's messages. Returns how many were refused."""
    actor.require("report")
    kept = [(trace_id, event) for trace_id, event in events if trace_id and is_genai(event)]
    texts = scrub(
        playbook, [{name: event.get(name) for name in ("name", "attributes", "body")} for _, event in kept]
    )
    arrivals: Arrivals = defaultdict(dict)
    for (trace_id, event), safe in zip(kept, texts, strict=True):
        # A record has no id. Within one batch, an equal one is a message that was really said twice.
        key = f"log-{digest(json.dumps(event | safe))}"
        while key in arrivals[trace_id]:
            key = f"log-{digest(key)}"
        arrivals[trace_id][key] = event | safe
    return _keep(playbook, arrivals, actor)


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
    list(rows.order_by("trace_id").select_for_update())  # In the order that `_keep` locks them.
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
def _keep(playbook: Playbook, arrivals: Arrivals, actor: Actor) -> int:
    """A batch takes the same few queries however many traces it has. Rows are locked in their ids' order."""
    opened = [
        OpenTrace(playbook=playbook, trace_id=id_, author=actor.name, role=actor.role)
        for id_ in sorted(arrivals)
    ]
    OpenTrace.objects.bulk_create(opened, ignore_conflicts=True)
    rows = list(playbook.open_traces.filter(trace_id__in=arrivals).order_by("trace_id").select_for_update())
    known = set(TracePart.objects.filter(trace__in=rows).values_list("trace", "key"))
    now, refused, new = timezone.now(), 0, []
    for row in rows:
        fresh = {key: piece for key, piece in arrivals[row.trace_id].items() if (row.pk, key) not in known}
        packed, size = parts.pack(row, fresh)
        if packed and row.size + size > MAX_TRACE_BYTES:
            row.problem = TOO_BIG
            refused += len(packed)
        elif packed:
            new += packed
            row.size += size
            row.seen_at, row.due_at = now, now + SETTLE
            if not actor.can("review"):  # A trace is trusted as far as the least trusted of its senders.
                row.author, row.role = actor.name, actor.role
    parts.save(new)
    # This only updates, and is much quicker than `bulk_update`.
    OpenTrace.objects.bulk_create(rows, update_conflicts=True, unique_fields=["id"], update_fields=_RECEIVED)
    return refused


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
        _close(row)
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
    spans = parts.read_spans(row)
    trace = assemble(spans)
    if known and (trace is None or row.is_closed):
        amendments.offer_outcome(
            known, evaluation_outcome(e for span in spans for e in span["events"]), actor
        )
        return TOO_LATE if trace else ""
    if trace is None:
        return explain_no_run(spans)
    problem = ""
    if trace.outcome and trace.outcome.source == "human" and not actor.can("review"):
        trace, problem = replace(trace, outcome=None), NOT_HUMAN
    trace = ingest.without_lost_context(playbook, trace)
    is_named = any(span["attributes"].get("filmroom.run_id") for span in spans)
    reported = playbook.runs.filter(public_id=trace.conversation if is_named else trace.id, conversation="")
    if row.run:
        run = row.run = amendments.complete(row, trace, actor)
    elif other := reported.first():  # Spans never rewrite a run that came whole in another way.
        run = other
        amendments.offer_outcome(run, trace.outcome, actor)
    else:
        run = row.run = record.record_run(playbook, trace, actor)[0]
    if run.erased_at:
        _close(row)
    return problem


def _close(row: OpenTrace) -> None:
    row.parts.all().delete()
    row.due_at, row.size, row.is_closed = None, 0, True
