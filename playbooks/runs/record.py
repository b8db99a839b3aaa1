"""Storing runs and their outcomes, and asking for reflections on them."""

import json
import math
import uuid
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from django.db import IntegrityError, transaction

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from playbooks.limits import MAX_RUN_BYTES, clean
from playbooks.models import Context, Playbook, Run, Transcript
from playbooks.privacy import scrub
from playbooks.review import support
from playbooks.runs import evidence
from playbooks.text import search_form
from playbooks.traces import Outcome, Trace
from playbooks.traces.messages import first_user_text
from playbooks.traces.trace import SOURCES

SEARCHED_CHARS = 100_000
UNDER_WAY = (Run.Status.QUEUED, Run.Status.REFLECTING)


def get_run(playbook: Playbook, public_id: str) -> Run:
    run = playbook.runs.filter(public_id=clean(public_id)).first()
    if run is None:
        raise NotFound(f"{playbook.slug} has no run {public_id!r}.")
    return run


def get_context(playbook: Playbook, context_id: str) -> Context:
    try:
        return playbook.contexts.get(pk=uuid.UUID(context_id))
    except (ValueError, Context.DoesNotExist):
        raise Invalid(
            f"context_id {context_id!r} is not a context of {playbook.slug}, or it has expired.",
            field="context_id",
        ) from None


def record_run(
    playbook: Playbook, trace: Trace, actor: Actor, *, reflect: bool | None = None
) -> tuple[Run, bool]:
    """Store a run whose messages are normalised. Returns it, and whether it is new."""
    actor.require("report")
    public_id = _checked_id(clean(trace.id)) if trace.id else uuid.uuid4().hex
    if known := playbook.runs.filter(public_id=public_id).first():
        return known, False
    reflect = playbook.reflect if reflect is None else reflect
    run, transcript = build_run(playbook, replace(trace, id=public_id), actor)
    run.status = Run.Status.QUEUED if reflect else Run.Status.SKIPPED
    try:
        with transaction.atomic():
            run.save()
            transcript.run = run
            transcript.save(force_insert=True)
            if reflect:
                _enqueue(run)
            evidence.open_for(run)  # Last, because it takes the playbook's lock.
    except IntegrityError:  # The same run, posted twice at once.
        if known := playbook.runs.filter(public_id=public_id).first():
            return known, False
        raise
    return run, True


def build_run(playbook: Playbook, trace: Trace, actor: Actor) -> tuple[Run, Transcript]:
    """The run and its transcript, checked and redacted but not saved."""
    public_id = _checked_id(trace.id)
    if (size := len(json.dumps(clean(trace.messages), ensure_ascii=False).encode())) > MAX_RUN_BYTES:
        raise TooLarge(f"This run's messages take {size:,} bytes; the limit is {MAX_RUN_BYTES:,}.")
    if any(len(tag) > 120 for tag in trace.tags) or len(trace.tags) > 50:
        raise Invalid("A run has at most 50 tags, each of at most 120 characters.")
    messages = scrub(playbook, trace.messages)
    context = get_context(playbook, trace.context_id) if trace.context_id else None
    task = scrub(playbook, trace.task) or first_user_text(messages) or (context.task if context else "")
    if not task and not messages:
        raise Invalid("A run needs a task or messages.")
    if trace.cited is None:
        cited = evidence.find_citations(playbook, messages) or None
    else:
        cited = list(dict.fromkeys(key.strip("[] ") for key in clean(trace.cited)))
    run = Run(
        playbook=playbook,
        public_id=public_id,
        context=context,
        draw=context.pk if context else None,
        release=context.release if context else None,
        task=task,
        tags=list(dict.fromkeys(tag[:120] for tag in scrub(playbook, trace.tags))),
        model=clean(trace.model)[:200],
        cited=cited,
        message_count=len(messages),
        **(_outcome_fields(playbook, trace.outcome, actor) if trace.outcome else {}),
    )
    said = "\n".join([public_id, task, *(m["content"] for m in messages if m["role"] != "system")])
    transcript = Transcript(
        messages=messages, tools=scrub(playbook, trace.tools), search=search_form(said[:SEARCHED_CHARS])
    )
    return run, transcript


@transaction.atomic
def set_outcome(run: Run, outcome: Outcome, actor: Actor, *, reflect: bool | None = None) -> Run:
    """Give a late outcome or correct one. A new reflection follows, unless this run is not reflected on."""
    actor.require("report")
    playbook = run.playbook
    fields = _outcome_fields(playbook, outcome, actor)
    playbook.lock()
    run.refresh_from_db()
    if run.erased_at:
        raise Conflict(f"Run {run} was erased, so its outcome can no longer change.")
    if all(getattr(run, name) == value for name, value in fields.items()):
        return run
    if run.source == "human" and not actor.can("review"):
        raise Forbidden("A person set this outcome, so only a reviewer or admin can change it.")
    for name, value in fields.items():
        setattr(run, name, value)
    run.save(update_fields=list(fields))
    support.recount(list(run.supports.values_list("holder_id", flat=True)))
    if actor.can("review"):
        audit.record(
            playbook, actor, "outcome", f"Set run {run} to {'success' if run.success else 'failure'}"
        )
    if run.status != Run.Status.SKIPPED or (playbook.reflect if reflect is None else reflect):
        requeue(run)
    return run


@transaction.atomic
def request_reflection(playbook: Playbook, runs: Iterable[Run], actor: Actor) -> int:
    """Retry failed runs, or reflect on skipped or reflected ones. Returns how many were queued."""
    actor.require("review")
    playbook.lock()
    idle = playbook.runs.filter(pk__in=[run.pk for run in runs]).exclude(status__in=UNDER_WAY)
    return sum(requeue(run) for run in idle)


@transaction.atomic
def retry(run: Run, actor: Actor) -> int:
    """As `request_reflection` for one run, but one whose messages are gone is refused, not passed over."""
    queued = request_reflection(run.playbook, [run], actor)
    run.refresh_from_db()
    if run.status not in UNDER_WAY:
        raise Conflict(f"The messages of run {run} have been deleted, so it cannot be reflected on.")
    return queued


def outcome_of(run: Run) -> dict[str, Any] | None:
    if run.success is None:
        return None
    return asdict(Outcome(run.success, run.source, run.score, run.feedback, run.expected))


def requeue(run: Run) -> bool:
    if not Transcript.objects.filter(run=run).exists():  # Retention or erasure left nothing to read.
        return False
    run.status, run.error = Run.Status.QUEUED, ""
    run.version += 1
    run.save(update_fields=["status", "error", "version"])
    _enqueue(run)
    return True


def _enqueue(run: Run) -> None:
    jobs.enqueue("reflect", run.playbook, str(run.pk), {"run": run.pk, "version": run.version})


def _checked_id(public_id: str) -> str:
    if len(public_id) > 200 or not public_id.isprintable() or {"", ".", ".."} & set(public_id.split("/")):
        raise Invalid("A run's id has at most 200 printable characters, and must be usable as a URL path.")
    return public_id


def _outcome_fields(playbook: Playbook, outcome: Outcome, actor: Actor) -> dict[str, Any]:
    if outcome.source not in SOURCES:
        raise Invalid(f"An outcome's source is one of {', '.join(SOURCES)}, not {outcome.source!r}.")
    if outcome.source == "human" and not actor.can("review"):
        raise Forbidden("Only a reviewer or admin can give an outcome the source human.")
    if outcome.score is not None and not math.isfinite(outcome.score):
        raise Invalid("An outcome's score must be a finite number.")
    return {
        "success": outcome.success,
        "source": outcome.source,
        "score": outcome.score,
        "feedback": scrub(playbook, outcome.feedback),
        "expected": scrub(playbook, outcome.expected),
    }
