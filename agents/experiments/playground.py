"""Trying the live playbook on one task by hand. Each try is a job, which also holds the answer."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from agents import llm
from agents.experiments import copies, generator, trials
from agents.models import ModelCall
from playbooks import jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.models import Delta, Job, Playbook, Run
from playbooks.privacy import scrub
from playbooks.runs import record
from playbooks.serving.context import MAX_TASK_CHARS, Prepared
from playbooks.text import digest
from playbooks.traces import Outcome, Trace

KIND = "playground"
OFFERED = 30  # Of the newest pending deltas.


def offered(playbook: Playbook, chosen: Sequence[int] = ()) -> list[Delta]:
    """The pending deltas to choose from. Those that are chosen are among them, however old."""
    pending = playbook.deltas.pending().light().order_by("-pk")
    deltas = dict.fromkeys([*pending.filter(pk__in=chosen), *pending[:OFFERED]])
    return [delta for delta in deltas if not delta.rule]


def ask(playbook: Playbook, task: str, actor: Actor, ids: Sequence[int] = ()) -> Job:
    """With the ids of pending deltas, the task is answered twice: without them and with them."""
    actor.require("review")
    task = scrub(playbook, task.replace("\r\n", "\n").strip())
    if not 0 < len(task) <= MAX_TASK_CHARS:
        raise Invalid(f"A task has 1 to {MAX_TASK_CHARS:,} characters.")
    if reason := llm.why_waiting(playbook, "generator"):
        raise Invalid(reason)
    args: dict[str, Any] = {"task": task, "author": actor.name}
    if ids:
        args["deltas"] = sorted(delta.pk for delta in trials.triable(playbook, ids))
    return jobs.enqueue(KIND, playbook, digest(task), args)


def playground_job(job: Job) -> dict[str, Any]:
    playbook, task = job.playbook, job.args["task"]
    model = llm.model_for(playbook, "generator")
    live = generator.context_for(playbook, task, model)
    result: dict[str, Any] = {"release": live.record.release, "model": str(model)}
    if ids := job.args.get("deltas"):
        deltas = trials.triable(playbook, ids)  # One may have been decided while this waited.
        with copies.with_deltas(playbook, deltas) as copy:
            changed = generator.context_for(copy, task, model)
        result["tried"] = [{"id": delta.pk, "op": delta.op, "title": delta.title} for delta in deltas]
        result["with_deltas"] = _answer(job, model, changed, "with")
    result |= _answer(job, model, live, "without")
    live.record.save(force_insert=True)
    return {**result, "context_id": str(live.record.pk)}


def _answer(job: Job, model: llm.Model, context: Prepared, side: str) -> dict[str, Any]:
    """`cost` is in dollars, and None if the model has no known price."""
    keys, label = [entry.key for entry in context.served], f"{KIND}:{job.pk}"
    with llm.scope(label=label, step=side):
        work = generator.attempt(model, job.args["task"], context.text, keys, playbook=job.playbook)
    costs = list(
        ModelCall.objects.filter(label=label, step=side).exclude(seconds=None).values_list("cost", flat=True)
    )
    given = {"context": context.text, "keys": keys, "tokens": context.record.tokens}
    cost = None if None in costs else float(sum(filter(None, costs)))
    return {**scrub(job.playbook, asdict(work)), **given, "cost": cost}


def get_try(playbook: Playbook, pk: int) -> Job:
    if (job := playbook.jobs.filter(kind=KIND, pk=pk).first()) is None:
        raise NotFound("That try has expired. Ask again.")
    return job


def run_of(job: Job) -> Run | None:
    return job.playbook.runs.filter(public_id=f"{KIND}-{job.pk}").first()


def mark(job: Job, success: bool, feedback: str, actor: Actor, expected: str = "") -> Run:
    """Store the try as a run with a person's outcome, and reflect on it even if incoming runs are not."""
    actor.require("review")
    if job.status != Job.Status.DONE:
        raise Conflict("There is no answer to mark yet.")
    outcome = Outcome(success, "human", feedback=feedback.strip(), expected=expected.strip())
    if run := run_of(job):
        return record.set_outcome(run, outcome, actor, reflect=True)
    trace = Trace(
        id=f"{KIND}-{job.pk}",
        task=job.args["task"],
        messages=[{"role": "user", "content": job.args["task"]}, *job.result["messages"]],
        outcome=outcome,
        cited=job.result["cited"],
        context_id=job.result["context_id"],
        tags=[KIND],
        model=job.result["model"],
    )
    return record.record_run(job.playbook, trace, actor, reflect=True)[0]
