"""One entry's record across runs, with that of the entries merged into it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, QuerySet

from playbooks.insight.periods import Period
from playbooks.models import Entry, Evidence, Verdict
from playbooks.review import counters

TREND_ROWS = 5000


@dataclass(frozen=True)
class TrendPoint:
    start: datetime
    used: int
    cited: int
    helpful: int
    harmful: int


def judged(entry_ids: Sequence[int]) -> dict[str, int]:
    rows = counters.one_row_a_run(entry_ids).exclude(verdict="")
    return dict.fromkeys(Verdict.values, 0) | dict(rows.values_list("verdict").annotate(n=Count("*")))


def with_verdict(entry_ids: Sequence[int], verdict: str | None) -> QuerySet[Evidence]:
    """Newest first. An empty verdict asks for the runs that nobody has judged, and None for all."""
    rows = _used(entry_ids) if verdict is None else _used(entry_ids).filter(verdict=verdict)
    unread = ["run__feedback", "run__expected"]
    unread += ["revision__content", "revision__embedding", "revision__summary_embedding"]
    return (
        rows.select_related("run", "entry", "revision")
        .defer(*unread)
        .order_by("-run__started_at", "-run_id", "pk")
    )


def trend(entry_ids: Sequence[int]) -> tuple[Period, list[TrendPoint]] | None:
    """Counts over time, from the newest `TREND_ROWS` uses."""
    newest = list(
        _used(entry_ids).order_by("-run__started_at").values_list("run__started_at", flat=True)[:TREND_ROWS]
    )
    if not newest:
        return None
    period = Period.between(newest[-1], newest[0])
    rows = _used(entry_ids).filter(run__started_at__gte=newest[-1])
    steps = rows.values_list(period.start_of("run__started_at")).annotate(
        uses=Count("*"),
        citations=Count("pk", filter=Q(was_cited=True)),
        helpful=Count("pk", filter=Q(verdict="helpful")),
        harmful=Count("pk", filter=Q(verdict="harmful")),
    )
    return period, [TrendPoint(*step) for step in sorted(steps)]


def _used(entry_ids: Sequence[int]) -> QuerySet[Evidence]:
    # Naming the playbook lets PostgreSQL walk its runs by time and stop early.
    playbook = Entry.objects.filter(pk__in=entry_ids[:1]).values("playbook")[:1]
    return counters.one_row_a_run(entry_ids).filter(Q(served=True) | Q(cited=True), run__playbook=playbook)
