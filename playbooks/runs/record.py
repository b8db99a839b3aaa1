"""Storing runs and their outcomes, and asking for reflections on them."""

import uuid
from collections.abc import Iterable
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any, Literal

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Forbidden, NotFound
from playbooks.limits import clean
from playbooks.models import VERIFIED, Playbook, Run, Transcript, locks
from playbooks.problems import signals
from playbooks.problems.findings import UNFINISHED
from playbooks.review import support
from playbooks.runs import conversations, evidence
from playbooks.runs.rows import build_run, checked_id, later_outcome_fields
from playbooks.traces import Outcome, Trace

# How a run is queued. The playbook's settings choose among arrivals and imports, and pace only arrivals.
Way = Literal["arrival", "import", "reflect"]
# A turn's outcome replaces only one whose source is trusted no more than its own.
_TRUST = {"": 0, "model": 0, "check": 1, "label": 1, "human": 2}
QUEUED_AT_ONCE = 50  # Reviewers and incoming runs get the playbook's lock in between.


def get_run(playbook: Playbook, public_id: str) -> Run:
    run = conversations.find_run(playbook, public_id)
    if run is None:
        raise NotFound(f"{playbook.slug} has no run {public_id!r}.")
    return run


@locks.arrival()
def record_run(
    playbook: Playbook, trace: Trace, actor: Actor, *, reflect: bool | None = None
) -> tuple[Run, bool]:
    """Store a run whose messages are normalised. Returns it, and whether the trace's id is new.

    A trace with a `conversation` is a turn of that conversation's run. Sent again with more in it, the turn
    replaces its earlier form.
    """
    actor.require("report")
    reflect = (playbook.reflect or playbook.screen) if reflect is None else reflect
    if trace.conversation.strip():
        return _record_turn(playbook, trace, actor, reflect)
    public_id = checked_id(clean(trace.id)) if trace.id else uuid.uuid4().hex
    if trace.id and (known := conversations.find_named(playbook, public_id)):
        return known, False
    run, transcript = build_run(playbook, replace(trace, id=public_id, conversation=""), actor)
    if trace.id and (known := conversations.find_turn(playbook, public_id, transcript.messages)):
        return known, False
    run.status = Run.Status.QUEUED if reflect else Run.Status.SKIPPED
    run.is_sampled = reflect and playbook.reflects_on_all
    try:
        with transaction.atomic():
            run.save()
            transcript.run = run
            transcript.save(force_insert=True)
            if reflect:
                _enqueue(run)
            # These two come last, because they may take the playbook's lock.
            signals.record(run, signals.read(transcript.messages))
            evidence.open_for(run)
    except IntegrityError:  # The same run, posted twice at once.
        if known := playbook.runs.filter(public_id=public_id).first():
            return known, False
        raise
    return run, True


@transaction.atomic
def _record_turn(playbook: Playbook, trace: Trace, actor: Actor, reflect: bool) -> tuple[Run, bool]:
    added = conversations.add_turn(playbook, trace, actor)
    run, outcome, version = added.run, trace.outcome, added.run.version
    if outcome and added.sets_outcome and _TRUST[outcome.source] >= _TRUST[run.outcome_source]:
        set_outcome(run, outcome, actor, reflect=reflect)
    if added.grew and run.version == version and (reflect or run.status != Run.Status.SKIPPED):
        # An outcome ends the wait, unless the conversation has gone on since it was given.
        is_over = outcome is not None if added.is_last else bool(run.outcome_source)
        requeue(run, delay=0 if is_over else playbook.quiet_seconds, is_fair=reflect)
    return run, added.is_new


@locks.arrival()
@transaction.atomic
def set_outcome(run: Run, outcome: Outcome, actor: Actor, *, reflect: bool | None = None) -> Run:
    """Give a late outcome or correct one. A new reflection follows, unless this run is not reflected on."""
    actor.require("report")
    playbook = run.playbook
    playbook.lock()
    run.refresh_from_db()
    fields = later_outcome_fields(run, outcome, actor)
    if run.erased_at:
        raise Conflict(f"Run {run} was erased, so its outcome can no longer change.")
    if all(getattr(run, name) == value for name, value in fields.items()):
        _stop_waiting(run)
        return run
    if run.outcome_source == "human" and not actor.can("review"):
        raise Forbidden("A person set this outcome, so only a reviewer or admin can change it.")
    if outcome.source == "model" and run.outcome_source in VERIFIED:
        return run
    for name, value in fields.items():
        setattr(run, name, value)
    run.save(update_fields=list(fields))
    support.recount(list(run.supports.values_list("holder_id", flat=True)))
    if actor.can("review"):
        told = {True: "success", False: "failure", None: f"the score {run.score}"}[run.success]
        audit.record(playbook, actor, "outcome", f"Set run {run} to {told}")
    if run.status != Run.Status.SKIPPED or (playbook.reflect if reflect is None else reflect):
        requeue(run)
    return run


def request_reflection(playbook: Playbook, runs: Iterable[Run], actor: Actor) -> int:
    """Retry failed runs, or reflect on skipped, reflected or waiting ones. Returns how many were queued."""
    actor.require("review")
    queued = 0
    ids = list(dict.fromkeys(run.pk for run in runs))
    for start in range(0, len(ids), QUEUED_AT_ONCE):
        queued += _ask_again(playbook, ids[start : start + QUEUED_AT_ONCE])
    return queued


@transaction.atomic
def _ask_again(playbook: Playbook, run_ids: list[int]) -> int:
    playbook.lock()
    asked = playbook.runs.filter(pk__in=run_ids)
    # A run that failed at the screen goes back there, or "Retry all" could buy thousands of reflections.
    arrivals = [
        run.pk
        for run in asked.only("playbook", "status", "chosen_at", "conversation")
        if waits_until(run) or (run.status == Run.Status.FAILED and not run.chosen_at)
    ]
    chosen = asked.exclude(pk__in=arrivals).exclude(status__in=UNFINISHED)
    chosen.update(chosen_at=timezone.now())
    return requeue_all(playbook, chosen, way="reflect") + requeue_all(playbook, asked.filter(pk__in=arrivals))


@transaction.atomic
def retry(run: Run, actor: Actor) -> int:
    """As `request_reflection` for one run, but one whose messages are gone is refused, not passed over."""
    queued = request_reflection(run.playbook, [run], actor)
    run.refresh_from_db()
    if run.status not in UNFINISHED:
        raise Conflict(f"The messages of run {run} have been deleted, so it cannot be reflected on.")
    return queued


def outcome_of(run: Run) -> dict[str, Any] | None:
    if not run.outcome_source:
        return None
    return asdict(Outcome(run.success, run.outcome_source, run.score, run.feedback, run.expected))


def waits_until(run: Run) -> datetime | None:
    """When a conversation that is not quiet yet will be reflected on, unless another turn comes."""
    if not run.conversation or run.status != Run.Status.QUEUED:
        return None
    job = jobs.delayed(run.playbook).filter(key=str(run.pk)).first()
    return job.run_after if job else None


def requeue(
    run: Run, *, delay: int = 0, way: Way = "arrival", is_fair: bool = False, notes: Iterable[str] = ()
) -> bool:
    """`is_fair` says that the run would have been queued however it went, so that rates may count it.

    `notes` go into the arguments of its job.
    """
    if not Transcript.objects.filter(run=run).exists():  # Retention or erasure left nothing to read.
        return False
    run.status, run.error = Run.Status.QUEUED, ""
    run.version += 1
    run.is_sampled |= is_fair and run.playbook.reflects_on_all
    run.save(update_fields=["status", "error", "version", "is_sampled"])
    _enqueue(run, delay, way, notes)
    return True


def requeue_all(
    playbook: Playbook,
    runs: QuerySet[Run],
    *,
    way: Way = "arrival",
    is_fair: bool = False,
    notes: Iterable[str] = (),
) -> int:
    """As `requeue`, in a few statements, for up to QUEUED_AT_ONCE runs. The caller holds the lock."""
    versions = dict(runs.filter(transcript__isnull=False).order_by("pk").values_list("pk", "version"))
    sampled = {"is_sampled": True} if is_fair and playbook.reflects_on_all else {}
    queued = Run.objects.filter(pk__in=versions)
    queued.update(status=Run.Status.QUEUED, error="", version=F("version") + 1, **sampled)
    kind = _first_job(playbook, way)
    jobs.withdraw(kind, playbook, *map(str, queued.exclude(conversation="").values_list("pk", flat=True)))
    jobs.enqueue_new(
        kind, playbook, {str(pk): _job_args(pk, n + 1, way, notes) for pk, n in versions.items()}
    )
    return len(versions)


def _stop_waiting(run: Run) -> bool:
    return waits_until(run) is not None and requeue(run)


def _first_job(playbook: Playbook, way: Way) -> str:
    return "reflect" if way == "reflect" or playbook.reflects_on_all else "triage"


def _job_args(run_id: int, version: int, way: Way, notes: Iterable[str]) -> dict[str, Any]:
    flags = ["import", *notes] if way == "import" else notes
    return {"run": run_id, "version": version, **dict.fromkeys(flags, True)}


def _enqueue(run: Run, delay: int = 0, way: Way = "arrival", notes: Iterable[str] = ()) -> None:
    kind, args = _first_job(run.playbook, way), _job_args(run.pk, run.version, way, notes)
    if run.conversation:  # Every turn puts the work off, and would otherwise leave a job with nothing to do.
        jobs.withdraw(kind, run.playbook, str(run.pk))
    jobs.enqueue(kind, run.playbook, str(run.pk), args, delay=delay)
