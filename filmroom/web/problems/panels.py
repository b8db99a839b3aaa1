"""What the pages of a delta, a run and an entry show of problems."""

from typing import Any

from playbooks.models import Delta, Run, Screening
from playbooks.problems import briefs, listing, signals

CARD_PROBLEMS = 3
CARD_RUNS = 3


def behind_delta(delta: Delta) -> dict[str, Any]:
    """For problems/behind_delta.html. The lines are those of the problem with the most runs."""
    problems = list(listing.problems_behind(delta)[:CARD_PROBLEMS]) if delta.support else []
    moments = briefs.moments_of(briefs.examples(problems[0])[:CARD_RUNS]) if problems else []
    return {"problems": problems, "moments": [moment for moment in moments if moment.messages]}


def in_run(run: Run) -> dict[str, Any]:
    """For problems/in_run.html and problems/faults.html."""
    lines = {row.problem_id: row.lines for row in run.sightings.all()}
    findings = run.reflection.findings.order_by("pk") if hasattr(run, "reflection") else None
    return {
        "problems": [(each, lines[each.pk]) for each in listing.listed(run.playbook).filter(pk__in=lines)],
        "findings": [] if findings is None else findings.select_related("problem", "ignored_entry__revision"),
        "screening": Screening.objects.filter(run=run).exclude(model="").first(),
        "signals": [signals.LABELS[name] for name in signals.signals_of(run)],
    }
