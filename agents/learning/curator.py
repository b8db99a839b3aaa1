"""The Curator turns a problem's lessons into a delta. It proposes; plain code checks and records."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction

from agents import llm
from agents.learning import cases
from agents.learning.cases import Case
from agents.learning.curation import Curation, Operation, Placement
from agents.learning.neighbours import Neighbours
from playbooks.errors import Conflict, Invalid
from playbooks.models import Delta, Finding, Op, Problem, Reflection, Run
from playbooks.privacy import scrub
from playbooks.problems import findings, sightings


@dataclass(frozen=True)
class Plan:
    """What the Curator would do about a case. Nothing of it is recorded yet."""

    case: Case
    curation: Curation | None = None
    operations: Sequence[Operation] = ()

    @property
    def changed_keys(self) -> set[str]:
        return {
            key for operation in self.operations if operation.op in Op.values for key in operation.targets
        }


def curate(reflection: Reflection) -> list[Delta]:
    """Curate one run by itself, with no problem, and mark it reflected."""
    return curate_case(cases.of_reflection(reflection))


def curate_case(case: Case) -> list[Delta]:
    """Returns the deltas that its runs support, new or not."""
    return carry_out(plan_for(case))


def plan_for(case: Case) -> Plan:
    """With nothing to decide, no model is asked."""
    profile = llm.model_for(case.playbook, "curator").profile
    curation_class = Placement if profile.is_small else Curation
    if not curation_class.has_work(case):
        return Plan(case)
    limits = profile.curator_limits
    while True:
        curation = curation_class(case, Neighbours(case, limits), profile)
        try:
            return Plan(case, curation, curation.ask().operations)
        except llm.ContextOverflow:
            limits = limits.halved()
            if not limits.entries:
                raise


def carry_out(plan: Plan) -> list[Delta]:
    try:
        return _record(plan.case, plan.curation, plan.operations)
    except (Conflict, Invalid) as error:
        raise llm.TemporaryFailure(f"The playbook changed while the Curator was working. {error}") from error


@transaction.atomic
def _record(case: Case, curation: Curation | None, operations: Sequence[Operation]) -> list[Delta]:
    playbook, problem = case.playbook, case.problem
    playbook.lock()
    if not _is_unchanged(case):
        if problem:
            sightings.request_fix(problem)
        return []
    outcomes = [curation.carry_out(operation) for operation in operations] if curation else []
    deltas = list(dict.fromkeys(filter(None, outcomes)))
    if problem:
        note = "" if deltas else " ".join(scrub(playbook, operation.rationale) for operation in operations)
        runs = problem.findings.values("reflection").distinct().count()
        Problem.objects.filter(pk=problem.pk).update(note=note, curated_runs=runs)
        settled = [example.finding for example in (*case.examples, *case.others) if example.finding]
        findings.settle(settled, Finding.State.DONE)
    else:
        case.examples[0].reflection.findings.update(state=Finding.State.DONE)
        findings.finish([case.examples[0].reflection])
    return deltas


def _is_unchanged(case: Case) -> bool:
    """While the model was thinking, a run may have been erased or queued afresh, or the problem edited."""
    if case.problem is None:
        reflection = case.examples[0].reflection
        return Run.objects.filter(reflection__pk=reflection.pk, version=reflection.version).exists()
    ids = [example.finding.pk for example in (*case.examples, *case.others) if example.finding]
    # After a merge, the job of each part curates the same problem. Only the first to finish may count.
    as_read = {"problem__version": case.problem.version, "problem__curated_runs": case.problem.curated_runs}
    same = findings.current(case.playbook).filter(problem=case.problem, **as_read)
    return same.filter(pk__in=ids).count() == len(ids)
