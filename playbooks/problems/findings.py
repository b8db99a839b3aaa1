"""A finding's way from its reflection into a problem, until its run is finished.

Callers that write hold the playbook's lock.
"""

from collections.abc import Iterable, Mapping, Sequence

from django.db.models import F, Q, QuerySet

from playbooks.models import Finding, Playbook, Problem, Reflection, Run
from playbooks.problems import sightings
from playbooks.review import support

UNFINISHED = (Run.Status.QUEUED, Run.Status.REFLECTING)


def current(playbook: Playbook) -> QuerySet[Finding]:
    """All but those that a new reflection is about to replace."""
    outdated = Q(
        reflection__run__status__in=UNFINISHED, reflection__version__lt=F("reflection__run__version")
    )
    findings = Finding.objects.filter(reflection__run__playbook=playbook).exclude(outdated)
    return findings.select_related("reflection__run").order_by("pk")


def awaited(playbook: Playbook) -> QuerySet[Finding]:
    """The findings that unfinished runs are waiting on."""
    return current(playbook).filter(state=Finding.State.NEW, reflection__run__status__in=UNFINISHED)


def replace(reflection: Reflection, findings: Sequence[Finding]) -> None:
    """A new reflection takes the old one's place in problems, and behind undecided deltas."""
    reflection.findings.all().delete()
    Finding.objects.bulk_create(findings)
    sightings.record(reflection.run, "reflector", {})
    reflection.withdrawn = [*reflection.withdrawn, *support.withdraw(reflection.run)]
    reflection.save(update_fields=["withdrawn"])


def place(places: Mapping[Finding, Problem]) -> None:
    """Put findings in problems, and ask for a fix for each problem."""
    for finding, problem in places.items():
        finding.problem = sightings.destination(finding.run, problem)
        Finding.objects.filter(pk=finding.pk).update(problem=finding.problem)
    for reflection in {finding.reflection for finding in places}:
        shown: dict[Problem, list[int]] = {}
        for finding in reflection.findings.all():
            if finding.problem:
                shown.setdefault(finding.problem, []).extend(finding.lines)
        sightings.record(reflection.run, "reflector", shown)
    settle([finding for finding in places if finding.problem is None], Finding.State.DONE)
    for problem in {finding.problem for finding in places if finding.problem}:
        sightings.request_fix(problem)


def settle(findings: Sequence[Finding], state: str) -> None:
    Finding.objects.filter(pk__in=[finding.pk for finding in findings]).update(state=state)
    finish({finding.reflection for finding in findings})


def finish(reflections: Iterable[Reflection]) -> None:
    """Mark as reflected the runs that wait on nothing more."""
    for reflection in reflections:
        if reflection.findings.filter(state=Finding.State.NEW).exists():
            continue
        run = Run.objects.filter(pk=reflection.run_id, version=reflection.version, erased_at=None)
        if run.update(status=Run.Status.REFLECTED, error="") and reflection.withdrawn:
            support.clear_unsupported(reflection.withdrawn)
            Reflection.objects.filter(pk=reflection.pk).update(withdrawn=[])
