"""Whether a problem is due a fix. The Curator is asked once it is, and again only as the evidence grows."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from agents import llm
from agents.learning import cases, credit, curator
from playbooks.models import Delta, Finding, Playbook, Problem, Status
from playbooks.problems import findings, listing, sightings
from playbooks.problems.status import with_status
from playbooks.review import proposals
from playbooks.text import plural

MOST_FINDINGS = 200  # Of the settled ones, only the newest are candidates for the Curator to read.


def fix_problem(problem: Problem) -> list[Delta]:
    """Settle a problem's new findings. Returns the deltas that they support."""
    found = case_or_support(problem)
    return curator.curate_case(found) if isinstance(found, cases.Case) else found


def case_or_support(problem: Problem) -> cases.Case | list[Delta]:
    """The case, if the Curator is due. Otherwise it settles the findings, and returns their deltas."""
    playbook = problem.playbook
    profile = llm.model_for(playbook, "curator").profile
    with transaction.atomic():
        playbook.lock()
        problem = listing.get_problem(playbook, problem.pk)
        theirs = findings.current(playbook).filter(problem=problem)
        unsettled, new = (
            theirs.exclude(state=Finding.State.DONE),
            list(theirs.filter(state=Finding.State.NEW)),
        )
        if not (new or unsettled.exists()):
            return []
        count = theirs.values("reflection").distinct().count()
        # A problem that is never due, such as a tool's, holds ever more findings, so those are not read.
        if note := _why_wait(problem, unsettled, count):
            _hold(problem, new, note)
            return []
        fix = _standing_fix(problem)
        is_taken_over = fix is not None and fix.is_undecided and not proposals.is_untouched(fix)
        is_news = any(cases.has_feedback(finding.run) for finding in new)
        # Once the Curator has read its fill, it looks again each time the runs have doubled.
        has_grown = problem.curated_runs < profile.curator_runs or count >= 2 * problem.curated_runs
        if is_taken_over or not (is_news or has_grown):
            if fix is None:
                _hold(problem, new, problem.note)
                return []
            return credit.support_fix(problem, fix, list(unsettled))
        read = [*unsettled, *theirs.filter(state=Finding.State.DONE).reverse()[:MOST_FINDINGS]]
    return cases.of_problem(problem, read, profile.curator_runs, profile.curator_successes)


def request_due(playbook: Playbook) -> int:
    """Upkeep's step. A lower `min_support`, or an undone approval, can make a problem due with no new run."""
    held = playbook.problems.filter(findings__state=Finding.State.HELD, run_count__gte=playbook.min_support)
    due = 0
    for problem in with_status(held.filter(curated_runs=0).distinct()):
        theirs = findings.current(playbook).filter(problem=problem)
        unsettled = theirs.exclude(state=Finding.State.DONE)
        if not _why_wait(problem, unsettled, theirs.values("reflection").distinct().count()):
            sightings.request_fix(problem)
            due += 1
    return due


def _why_wait(problem: Problem, unsettled: QuerySet[Finding], count: int) -> str:
    status, least = listing.status_of(problem), problem.playbook.min_support
    has_feedback = unsettled.filter(cases.has_feedback_in("reflection__run__")).exists()
    if status == Problem.Status.IGNORED:
        return "A person chose to ignore this problem."
    if problem.needs_brief:
        return "Words in the playbook cannot mend this. The problem holds a brief for whoever can."
    if status == Problem.Status.FIXED and not has_feedback:
        return "A fix for this is live already."
    if status == Problem.Status.FIXING and not has_feedback and _standing_fix(problem) is None:
        return "A fix for this is approved, and waits to be promoted."
    if count < least and not has_feedback:
        return f"It has been found in {plural(count, 'run')}. A fix is proposed at {least}."
    return ""


def _standing_fix(problem: Problem) -> Delta | None:
    """Its newest delta, if that is waiting or was rejected. A rejected one returns as its support grows."""
    fixes = listing.fixes_of(problem)
    newest = fixes.undecided().first() or fixes.first()
    return newest if newest and newest.status != Status.APPROVED else None


def _hold(problem: Problem, new: Sequence[Finding], note: str) -> None:
    Problem.objects.filter(pk=problem.pk).update(note=note)
    findings.settle(new, Finding.State.HELD)
