"""The work that runs for each playbook every hour, and on demand. It only ever proposes."""

import logging
from typing import Any

from django.db import OperationalError, transaction
from django.db.models import Max, Sum
from django.utils import timezone
from django.utils.module_loading import import_string

from agents import checkpoints, llm
from playbooks.errors import Refused
from playbooks.models import COUNTERS, Job, Playbook
from playbooks.review import counters

log = logging.getLogger(__name__)

# In order, the dotted path of each `step(playbook)`. What it returns (JSON) goes into the job's result.
# A step must be safe to run twice, work with no model, and be cheap when nothing changed (see `checkpoints`).
STEPS: dict[str, str] = {
    "old uploads": "playbooks.intake.uploads.expire",
    "old spans": "playbooks.intake.telemetry.expire",
    "embeddings": "playbooks.review.similarity.embed_missing",
    "retention": "playbooks.runs.retention.expire",
    "counters": "agents.jobs.upkeep.recount",
    "effects": "agents.jobs.measurements.measure_effects",
    "task groups": "agents.jobs.measurements.summarise",
    "totals": "agents.jobs.measurements.store_totals",
    "payloads": "agents.gate.fields.payloads.expire",
    "field use": "agents.gate.fields.training.train",
    "preloading": "agents.gate.training.train",
    # Steps that measure go above this line, and those that propose from the measurements below it.
    "field rules": "agents.gate.fields.rule_proposals.propose_rules",
    "stale proposals": "agents.refine.removals.clear_stale",
    "harmful entries": "agents.refine.harm.propose_for_harmful",
    "duplicate entries": "agents.refine.duplicates.propose_merges",
    "unused entries": "agents.refine.removals.propose_for_unused",
    "budget": "agents.refine.removals.propose_for_budget",
    "inbox": "agents.refine.refine_pending",
}

RECOUNTED_AT_ONCE = 1000  # Entries. Reviewers and incoming runs get the playbook's lock in between.


def upkeep_job(job: Job) -> dict[str, Any]:
    """Run every step. One that fails does not stop the others, but the job then fails with its cause."""
    results: dict[str, Any] = {}
    failures: dict[str, Exception] = {}
    for name, path in STEPS.items():
        try:
            results[name] = import_string(path)(Playbook.objects.get(pk=job.playbook_id))
        except llm.Paused as reason:  # The day's cap ran out midway, and the step finished by rule.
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


def recount(playbook: Playbook) -> int:
    """Derive all counters afresh: once a day, and whenever they or the runs have moved."""
    totals = playbook.entries.aggregate(*(Sum(name) for name in COUNTERS))
    inputs = (timezone.now().date(), playbook.release, totals, playbook.runs.aggregate(Max("pk")))
    with checkpoints.changed(playbook, "counters", *inputs) as is_due:
        ids = list(playbook.entries.order_by("pk").values_list("pk", flat=True)) if is_due else []
        for start in range(0, len(ids), RECOUNTED_AT_ONCE):
            with transaction.atomic():
                playbook.lock()
                counters.recount(playbook, ids[start : start + RECOUNTED_AT_ONCE])
    return len(ids)


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, llm.ModelError | Refused) else f"{type(error).__name__}: {error}"
