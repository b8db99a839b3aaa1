"""What a person reads before promoting: why a release differs from production, and how its runs went."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, CharField, Count, Q, Value, When

from playbooks.models import VERIFIED, Change, Entry, Playbook, Problem, Sighting, Support
from playbooks.problems import listing
from playbooks.problems.rates import Rate
from playbooks.review import releases

LISTED_PROBLEMS = 5


@dataclass(frozen=True)
class Reason:
    """One step in an entry's history, with the problems that its delta was written for."""

    change: Change
    problems: list[Problem]


@dataclass(frozen=True)
class Outcomes:
    """The runs that one stage served a release to."""

    stage: str  # A `Stage`, or "canary".
    runs: int
    verified: Rate | None
    screened: Rate | None


def find_reasons(playbook: Playbook, old: int, new: int, entries: Sequence[int]) -> dict[int, list[Reason]]:
    """For each of these entries, what happened to it between two releases, oldest first."""
    span = Change.objects.filter(entry__in=entries, release__number__range=(min(old, new) + 1, max(old, new)))
    changes = span.select_related("release", "delta").defer(
        "delta__embedding", "delta__summary_embedding", "delta__search"
    )
    supports = Support.objects.filter(holder__in=span.values("delta"), problem__isnull=False)
    pairs = list(supports.values_list("holder_id", "problem_id").distinct())
    problems = listing.listed(playbook).in_bulk([pk for _, pk in pairs])
    behind = defaultdict(list)
    for delta_id, pk in pairs:
        if pk in problems:
            behind[delta_id].append(problems[pk])
    reasons = defaultdict(list)
    for change in changes.order_by("release__number"):
        reasons[change.entry_id].append(Reason(change, behind.get(change.delta_id or 0, [])))
    return dict(reasons)


def find_new_order(playbook: Playbook, old: int, new: int) -> list[str]:
    """The sections of release `new`, if agents would read them in another order than in `old`."""
    orders = dict(playbook.releases.filter(number__in=[old, new]).values_list("number", "sections"))
    before, after = orders.get(old, []), orders.get(new, [])
    is_same = [name for name in before if name in after] == [name for name in after if name in before]
    return [] if is_same else after


def compare_with_production(playbook: Playbook, entry: Entry) -> Change | None:
    """What promoting the newest release would do to an entry, if anything."""
    if playbook.production == playbook.release:
        return None
    changes = releases.changes_between(playbook, playbook.production, playbook.release, only=[entry.pk])
    return next((change for change in changes if change.before != change.after), None)


def count_outcomes(playbook: Playbook, number: int) -> list[Outcomes]:
    verified, screened = Q(source__in=VERIFIED), Q(screening__failure_chance__isnull=False)
    rows = (
        playbook.runs.filter(release=number)
        .annotate(
            place=Case(
                When(canary__release=number, then=Value("canary")), default="stage", output_field=CharField()
            )
        )
        .values_list("place")
        .annotate(
            runs=Count("pk"),
            successes=Count("pk", filter=verified & Q(success=True)),
            verified=Count("pk", filter=verified),
            passes=Count("pk", filter=Q(screening__failure_chance__lt=0.5)),
            screened=Count("pk", filter=screened),
        )
        .order_by("place")
    )
    return [
        Outcomes(stage, runs, Rate(won, known) if known else None, Rate(passed, seen) if seen else None)
        for stage, runs, won, known, passed, seen in rows
    ]


def count_problems(playbook: Playbook, number: int) -> list[tuple[Any, int]]:
    """The problems that most of a release's runs show, each with how many do."""
    listed = listing.listed(playbook)
    shown = Sighting.objects.filter(run__release=number, problem__in=listed.values("pk"))
    counts = shown.values_list("problem_id").annotate(runs=Count("pk")).order_by("-runs", "problem_id")
    top = dict(counts[:LISTED_PROBLEMS])
    problems = listed.in_bulk(list(top))
    return [(problems[pk], count) for pk, count in top.items() if pk in problems]
