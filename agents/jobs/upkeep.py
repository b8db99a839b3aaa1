"""The work that runs for each playbook every hour, and on demand. It changes no release."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from django.db import OperationalError
from django.utils import timezone

from agents import checkpoints, llm
from agents.gate import training
from agents.gate.fields import payloads
from agents.gate.fields import training as field_training
from agents.gate.fields.rules import rule_proposals
from agents.jobs import activity, measurements
from agents.learning import fixes
from agents.learning.screening import triage
from agents.refine import duplicates, harm, inbox, removals
from agents.refine.judge import Judge
from playbooks.errors import Refused
from playbooks.insight import summary
from playbooks.intake import telemetry, uploads
from playbooks.models import Job, Playbook
from playbooks.problems import signals
from playbooks.review import similarity
from playbooks.rollout import canaries
from playbooks.runs import retention, scores
from playbooks.text import embeddings

log = logging.getLogger(__name__)

# The steps run in this order. What each returns (JSON) goes into the job's result.
# A step must be safe to run twice, work with no model, and be cheap when nothing changed (see `checkpoints`).
STEPS: dict[str, Callable[[Playbook], object]] = {
    "old uploads": uploads.expire,
    "old spans": telemetry.expire,
    "embeddings": similarity.embed_missing,
    "retention": retention.expire,
    "scores": scores.rejudge,
    "overdue runs": triage.drop_overdue,
    "signals": signals.catch_up,
    "canary": canaries.upkeep,
    "counters": measurements.recount,
    "effects": measurements.measure_effects,
    "task groups": measurements.summarise,
    "totals": measurements.store_totals,
    "payloads": payloads.expire,
    "field use": field_training.train,
    "preloading": training.train,
    # Steps that measure go above this line, and those that propose from the measurements below it.
    "problems": fixes.request_due,
    "field rules": rule_proposals.propose_rules,
    "stale proposals": removals.clear_stale,
    "harmful entries": harm.propose_for_harmful,
    "duplicate entries": duplicates.propose_merges,
    "unused entries": removals.propose_for_unused,
    "budget": removals.propose_for_budget,
    "inbox": inbox.refine_pending,
}
# These fall due with the clock alone. The others look at nothing finer than the date.
TIMED = ("old uploads", "old spans", "retention", "overdue runs", "canary", "payloads")


def upkeep_job(job: Job) -> dict[str, Any]:
    """The hourly job does only the timed steps if nothing has changed since a whole pass that day."""
    playbook = Playbook.objects.get(pk=job.playbook_id)
    means = Judge(playbook), embeddings.model_name()
    inputs = timezone.now().date(), *means, activity.fingerprint(playbook)
    if job.args.get("hourly") and not checkpoints.is_new(playbook, "upkeep", *inputs):
        summary.mark_current(playbook)
        return dict.fromkeys(STEPS, "Nothing changed.") | _run_steps(job, TIMED)
    results = _run_steps(job, STEPS)
    was_paused = any(isinstance(results[name], str) for name in results if name not in TIMED)
    has_backlog = results.get("task groups") != {"tasks_grouped": 0}
    if not (was_paused or has_backlog):
        checkpoints.note(playbook, "upkeep", *inputs)
    return results


def _run_steps(job: Job, names: Iterable[str]) -> dict[str, Any]:
    """One that fails does not stop the others, but the job then fails with its cause."""
    results: dict[str, Any] = {}
    failures: dict[str, Exception] = {}
    for name in names:
        try:
            results[name] = STEPS[name](Playbook.objects.get(pk=job.playbook_id))
        except llm.Paused as reason:  # The step finished by rule, and the next upkeep asks again.
            results[name] = str(reason)
        except (llm.ModelError, Refused) as error:
            failures[name] = error
        except Exception as error:
            log.exception("The %s step of %s raised an unexpected error", name, job)
            failures[name] = error
        results.setdefault(name, None)
        Job.objects.filter(pk=job.pk).update(result=results)  # Pages show progress from this.
    if not failures:
        return results
    cause = " ".join(f"The step “{name}” failed: {_describe(error)}" for name, error in failures.items())
    if all(isinstance(error, llm.TemporaryFailure | OperationalError) for error in failures.values()):
        wait = max(getattr(error, "retry_after", None) or 0 for error in failures.values())
        raise llm.TemporaryFailure(cause, wait)
    raise Refused(cause)


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, llm.ModelError | Refused) else f"{type(error).__name__}: {error}"
