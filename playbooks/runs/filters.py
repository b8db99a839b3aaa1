"""Narrowing the list of a playbook's runs."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from playbooks.insight import groups, summary
from playbooks.models import VERIFIED, Playbook, Run, Support, Verdict
from playbooks.review import counters

OUTCOMES = {
    "success": Q(success=True),
    "failure": Q(success=False),
    "none": Q(success=None),
    "verified": Q(source__in=VERIFIED),
    "unverified": Q(source="model"),
}
ROLES_OF_AN_ENTRY = {
    **{verdict: Q(verdict=verdict) for verdict in Verdict.values},
    "unjudged": Q(verdict="", withheld=False),
    "cited": Q(was_cited=True),
    "used": Q(served=True) | Q(cited=True),
    "withheld": Q(withheld=True),
}


def filter_runs(
    playbook: Playbook,
    *,
    outcome: str = "",
    status: str = "",
    tag: str = "",
    group: str = "",
    entry: str = "",
    verdict: str = "",
    delta: int | None = None,
) -> QuerySet[Run]:
    """Newest first. `entry` is a key, and `verdict` is the part that this entry played in the run."""
    runs = playbook.runs.filter(OUTCOMES.get(outcome, Q()))
    if status:
        runs = runs.filter(status=status)
    if tag:
        runs = runs.filter(tags__contains=[tag])
    if group == groups.REST:
        runs = groups.outside(runs, [key for key, _, _ in summary.read(playbook).figures.groups])
    elif group:
        runs = groups.narrow(runs, group)
    if key := entry.strip("[] "):
        named = playbook.entries.filter(key=key).first()
        rows = counters.one_row_a_run(counters.with_merged_parts(named) if named else [])
        runs = runs.filter(pk__in=rows.filter(ROLES_OF_AN_ENTRY.get(verdict, Q())).values("run"))
    if delta is not None:
        runs = runs.filter(Exists(Support.objects.filter(run=OuterRef("pk"), holder=delta)))
    return runs.order_by("-pk")
