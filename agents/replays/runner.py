"""The jobs of a replay: one chooses its moments, and one for each moment takes and judges the steps."""

from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

from django.db import IntegrityError, transaction

from agents import llm
from agents.replays import judge, lifecycle, moments, scenes, steps
from agents.replays.models import Comparison, Moment, Replay
from agents.shutdown import stopping
from playbooks import jobs
from playbooks.actors import Actor
from playbooks.errors import Refused
from playbooks.models import Job, Playbook
from playbooks.privacy import scrub
from playbooks.review import proposals

AUTOMATIC = Actor("the replay setting", "reviewer")  # It holds the role only in order to start replays.
Status = Replay.Status


class Ended(Exception):
    """The replay was cancelled or capped, or the run was erased, while a moment was under way."""


def replay_new_job(job: Job) -> dict[str, Any]:
    """For `replay_first`. A wording is replayed once, and a delta that cannot be is shown at once."""
    delta = job.playbook.deltas.filter(pk=job.args["delta"])
    versions = proposals.versions_of(delta.light())
    if versions and (earlier := job.playbook.replays.filter(versions=versions).first()):
        if not earlier.is_active:
            delta.update(held_until=None)
        return {"replay": earlier.pk}
    try:
        return {"replay": lifecycle.replay_deltas(job.playbook, [job.args["delta"]], AUTOMATIC).pk}
    except Refused as reason:
        delta.update(held_until=None)
        return {"skipped": str(reason)}


def replay_job(job: Job) -> None:
    replay = Replay.objects.filter(pk=job.args["replay"], status=Status.QUEUED).first()
    if replay is None:
        return
    if replay.release is None:
        chosen = moments.choose(replay.playbook, list(replay.deltas.light().order_by("pk")))
    else:
        chosen = [
            moments.Chosen(each, False) for each in lifecycle.saved_moments(job.playbook).order_by("pk")
        ]
    with transaction.atomic():
        if not Replay.objects.filter(pk=replay.pk, status=Status.QUEUED).update(status=Status.RUNNING):
            return
        for each in chosen:
            comparison = replay.comparisons.create(moment=each.moment, was_read=each.was_read)
            # Erasing a run finds its jobs by `run`.
            args = {"replay": replay.pk, "comparison": comparison.pk, "run": each.moment.transcript_id}
            jobs.enqueue("replay_moment", job.playbook, str(comparison.pk), args)
        lifecycle.end_if_complete(replay)


def moment_job(job: Job) -> None:
    replay = Replay.objects.filter(pk=job.args["replay"], status=Status.RUNNING).first()
    if replay is None:
        return
    unfinished = replay.comparisons.filter(pk=job.args["comparison"], result="")
    go_on = partial(_require_under_way, job.args["comparison"])
    terms = {"label": replay.label, "cap": Decimal(str(replay.cap)), "before_call": go_on}
    try:
        # A step cannot be stored once its run has been erased.
        with suppress(Ended, IntegrityError, Moment.DoesNotExist), llm.scope(**terms):
            if comparison := unfinished.first():
                unfinished.update(result=_compare(replay, comparison))
    except llm.CapReached as reason:
        lifecycle.end(replay, Status.CAPPED, str(reason))
    except (llm.PermanentFailure, Refused) as error:
        unfinished.update(result=Comparison.Result.FAILED, error=scrub(Playbook(), str(error)))
    Replay.objects.filter(pk=replay.pk, status=Status.RUNNING).update(error="")
    lifecycle.end_if_complete(replay)


def show_setback(job: Job) -> None:
    replay = Replay.objects.filter(pk=job.args["replay"], status__in=Replay.ACTIVE).first()
    if replay is None:
        return
    if job.status != Job.Status.FAILED:
        Replay.objects.filter(pk=replay.pk).update(error=job.error)
    elif "comparison" in job.args:
        unfinished = replay.comparisons.filter(pk=job.args["comparison"], result="")
        unfinished.update(result=Comparison.Result.FAILED, error=job.error)
        lifecycle.end_if_complete(replay)
    else:
        lifecycle.end(replay, Status.FAILED, job.error)


def _require_under_way(comparison_id: int) -> None:
    if stopping.is_set():
        raise llm.Paused("Its worker is shutting down.")
    if not Comparison.objects.filter(pk=comparison_id, replay__status=Status.RUNNING).exists():
        raise Ended


def _compare(replay: Replay, comparison: Comparison) -> str:
    """Steps are stored as they come, so a job that starts again pays for none twice."""
    moment, run = comparison.moment, comparison.run
    scene = scenes.scene_of(moment)
    texts = {side: scenes.playbook_text(replay, run.task, has_change=side) for side in (False, True)}
    judges = llm.model_for(run.playbook, "judge")
    _note(comparison, judge=str(judges), inferred_tools=scene.inferred_tools)
    if not comparison.agent:
        agent, model = steps.agent_for(run)
        _note(comparison, agent=agent, model=str(model or ""))
    try:
        _take_steps(replay, comparison, scene, texts)
    except llm.ModelError as error:
        is_rejected = type(error) is llm.PermanentFailure or steps.is_turned_away(comparison.model)
        if comparison.agent != Comparison.Agent.OWN or not is_rejected:
            raise
        if (substitute := str(steps.substitute_for(run))) == comparison.model:
            raise
        comparison.steps.all().delete()  # Both sides must come from one model.
        _note(comparison, agent=Comparison.Agent.SUBSTITUTE, model=substitute)
        _take_steps(replay, comparison, scene, texts)
    taken = list(comparison.steps.all())
    judge.judge_steps(moment, scene, texts[False], taken, judges)
    return judge.result_of(moment, taken, is_regression_check=replay.release is not None)


def _take_steps(replay: Replay, comparison: Comparison, scene: scenes.Scene, texts: dict[bool, str]) -> None:
    run, taken = comparison.run, set(comparison.steps.values_list("has_change", "number"))
    for has_change, text in texts.items():
        for number in range(1, replay.samples + 1):
            if (has_change, number) in taken:
                continue
            if comparison.agent == Comparison.Agent.ENDPOINT:
                _require_under_way(comparison.pk)
                message = steps.ask_endpoint(run, scene, text)
            else:
                model = llm.parse_model(comparison.model)
                message = steps.ask_model(run, model, scene, text, has_change=has_change)
            comparison.steps.create(has_change=has_change, number=number, message=message)


def _note(comparison: Comparison, **fields: Any) -> None:
    """An update, since save() would put back a row that was erased."""
    vars(comparison).update(fields)
    Comparison.objects.filter(pk=comparison.pk).update(**fields)
