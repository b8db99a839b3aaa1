"""Trying the live playbook on one task by hand. Each try is a job, which also holds the answer."""

from dataclasses import asdict
from typing import Any

from agents import llm
from agents.experiments import generator
from playbooks import jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.models import Job, Playbook, Run
from playbooks.privacy import scrub
from playbooks.runs import record
from playbooks.serving.context import MAX_TASK_CHARS
from playbooks.text import digest
from playbooks.traces import Outcome, Trace

KIND = "playground"


def ask(playbook: Playbook, task: str, actor: Actor) -> Job:
    actor.require("review")
    task = scrub(playbook, task.replace("\r\n", "\n").strip())
    if not 0 < len(task) <= MAX_TASK_CHARS:
        raise Invalid(f"A task has 1 to {MAX_TASK_CHARS:,} characters.")
    if reason := llm.why_waiting(playbook, "generator"):
        raise Invalid(reason)
    return jobs.enqueue(KIND, playbook, digest(task), {"task": task, "author": actor.name})


def playground_job(job: Job) -> dict[str, Any]:
    playbook, task = job.playbook, job.args["task"]
    model = llm.model_for(playbook, "generator")
    context = generator.context_for(playbook, task, model)
    keys = [entry.key for entry in context.served]
    work = generator.attempt(model, task, context.text, keys, playbook=playbook)
    record = context.record
    record.save(force_insert=True)
    given = {"context_id": str(record.pk), "context": context.text, "keys": keys, "tokens": record.tokens}
    return {**scrub(playbook, asdict(work)), **given, "release": record.release, "model": str(model)}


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
