"""Narrowing the list of a playbook's runs, for the page and the API alike."""

import re
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from playbooks.errors import Invalid
from playbooks.insight import groups, summary
from playbooks.models import VERIFIED, Playbook, Run, Support, Verdict
from playbooks.problems import listing
from playbooks.problems.findings import UNFINISHED
from playbooks.review import counters
from playbooks.text import search_form
from playbooks.traces.trace import read_time

NEWEST_FIRST = ("-started_at", "-pk")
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
    q: str = "",
    outcome: str = "",
    status: str = "",
    tag: str = "",
    user: str = "",
    release: int | None = None,
    since: str = "",
    until: str = "",
    group: str = "",
    entry: str = "",
    verdict: str = "",
    delta: int | None = None,
    problem: int | None = None,
    most: int | None = None,
) -> QuerySet[Run]:
    """Newest first. `entry` is a key, and `verdict` is the part that this entry played in the run.

    `since` and `until` are inclusive, and a date stands for its whole day. A search may stop at `most` runs.
    """
    runs = playbook.runs.filter(OUTCOMES.get(outcome, Q()))
    if status:
        runs = runs.filter(status__in=UNFINISHED if status == "waiting" else [status])
    if tag:
        runs = runs.filter(tags__contains=[tag])
    if user:
        runs = runs.filter(user=user)
    if release is not None:
        runs = runs.filter(release=release)
    if since:
        runs = runs.filter(started_at__gte=_moment("since", since))
    if until:
        is_date = re.fullmatch(r"\d{4}-?\d\d-?\d\d", until.strip())
        rest = timedelta(days=1, microseconds=-1) if is_date else timedelta()
        runs = runs.filter(started_at__lte=_moment("until", until) + rest)
    if group == groups.REST:
        runs = groups.outside(runs, [key for key, _, _ in summary.read(playbook).figures.groups])
    elif group:
        runs = groups.narrow(runs, group)
    if key := entry.strip("[] "):
        named = playbook.entries.filter(key=key).first()
        runs = runs.filter(pk__in=_runs_of_entry(counters.with_merged_parts(named) if named else [], verdict))
    if delta is not None:
        runs = runs.filter(Exists(Support.objects.filter(run=OuterRef("pk"), holder=delta)))
    if problem is not None:
        runs = runs.filter(sightings__problem=listing.get_problem(playbook, problem))
    if words := search_form(q).split():
        runs = playbook.runs.filter(pk__in=_search(runs, words, most))
    return runs.order_by(*NEWEST_FIRST)


def neighbour(runs: QuerySet[Run], run: Run, *, older: bool) -> Run | None:
    """The next of `filter_runs`' runs, in either direction. `run` need not be among them any longer."""
    if older:
        beyond = runs.filter(started_at__lte=run.started_at)
        return beyond.exclude(started_at=run.started_at, pk__gte=run.pk).first()
    beyond = runs.filter(started_at__gte=run.started_at)
    return beyond.exclude(started_at=run.started_at, pk__lte=run.pk).last()


def _runs_of_entry(entry_ids: list[int], verdict: str) -> QuerySet[Any, Any]:
    if verdict == "ignored":
        return listing.ignoring(entry_ids)
    return counters.one_row_a_run(entry_ids).filter(ROLES_OF_AN_ENTRY.get(verdict, Q())).values("run")


def _search(runs: QuerySet[Run], words: list[str], most: int | None) -> QuerySet[Run, Any]:
    """The ids of the runs that have every word.

    A transcript holds its run's task too, but may have expired. Asked about both in one condition,
    PostgreSQL could use the index of neither.
    """
    newest = runs.order_by(*NEWEST_FIRST).values("pk")
    said = newest.filter(*(Q(transcript__search__contains=word) for word in words))
    asked = newest.filter(*(Q(task__icontains=word) for word in words))
    return said[:most].union(asked[:most])


def _moment(name: str, text: str) -> datetime:
    # The plus sign of a zone becomes a space in an address that was written by hand.
    moment = read_time(re.sub(r"(:[\d.]+) (?=\d)", r"\1+", text))
    if moment is None:
        raise Invalid(f"{name}: Write a date or a time, such as 2026-03-31 or 2026-03-31T14:00:00Z.")
    return moment
