"""What a replay found, as pages and the API tell it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db.models import Count, Prefetch, Q, QuerySet, Sum

from agents.models import ModelCall
from agents.replays import lifecycle, moments
from agents.replays.models import Comparison, Moment, Replay, Step
from playbooks.models import Delta, Playbook
from playbooks.review import proposals
from playbooks.text import excerpt, plural

Result = Comparison.Result


@dataclass(frozen=True)
class Report:
    replay: Replay
    subject: str  # What it tried, in a few words.
    counts: dict[str, int]  # For each `Comparison.Result`.
    total: int  # Its moments, with those that have no result yet.
    read: int  # Those from runs that the Curator had read.
    cost: float | None  # None if a model has no known price.
    substitutes: list[str]
    has_inferred_tools: bool
    is_outdated: bool  # A delta has been reworded since.

    @property
    def ended(self) -> int:
        return sum(self.counts.values())

    @property
    def reproduced(self) -> int:
        return self.counts[Result.FIXED] + self.counts[Result.NOT_FIXED]

    @property
    def guarded(self) -> int:
        return self.counts[Result.BROKEN] + self.counts[Result.UNCHANGED]

    @property
    def headline(self) -> str:
        """Such as "Fixed 4 of 5 · broke 0 of 6"."""
        if self.replay.is_active:
            return "Replaying…"
        if not self.ended:
            return (
                "No result" if self.replay.status == Replay.Status.DONE else self.replay.get_status_display()
            )
        parts = [
            self.reproduced and f"fixed {self.counts[Result.FIXED]} of {self.reproduced}",
            self.counts[Result.NOT_REPRODUCED] and f"{self.counts[Result.NOT_REPRODUCED]} not reproduced",
            self.guarded and f"broke {self.counts[Result.BROKEN]} of {self.guarded}",
            self.counts[Result.FAILED] and f"{self.counts[Result.FAILED]} could not be replayed",
        ]
        return " · ".join(part for part in parts if part).capitalize()

    @property
    def tone(self) -> str:
        if self.is_outdated:
            return ""
        if self.counts[Result.BROKEN]:
            return "bad"
        return "ok" if self.counts[Result.FIXED] > self.counts[Result.NOT_FIXED] else ""


def report_of(replay: Replay) -> Report:
    return reports_of([replay])[0]


def reports_of(replays: Sequence[Replay]) -> list[Report]:
    """It takes as many queries for many as for one."""
    fields = ("replay", "result", "was_read", "agent", "model", "inferred_tools")
    compared = list(Comparison.objects.filter(replay__in=replays).values(*fields))
    calls = ModelCall.objects.filter(label__in=[replay.label for replay in replays]).values("label")
    sums = calls.annotate(
        dollars=Sum("cost", default=0), unpriced=Count("pk", filter=Q(cost=None, output_tokens__gt=0))
    )
    costs = {row["label"]: None if row["unpriced"] else float(row["dollars"]) for row in sums}
    tried = Delta.objects.light().in_bulk([int(pk) for replay in replays for pk in replay.versions])
    reports = []
    for replay in replays:
        rows = [row for row in compared if row["replay"] == replay.pk]
        results = Counter(row["result"] for row in rows)
        deltas = [tried[int(pk)] for pk in replay.versions if int(pk) in tried]
        report = Report(
            replay,
            subject=_subject(replay, deltas),
            counts={result: results[result] for result in Result.values},
            total=len(rows),
            read=sum(row["was_read"] for row in rows),
            cost=costs.get(replay.label, 0.0),
            substitutes=sorted({row["model"] for row in rows if row["agent"] == Comparison.Agent.SUBSTITUTE}),
            has_inferred_tools=any(row["inferred_tools"] for row in rows),
            is_outdated=proposals.versions_of(deltas) != replay.versions,
        )
        reports.append(report)
    return reports


def _subject(replay: Replay, deltas: Sequence[Delta]) -> str:
    if replay.release is not None:
        return f"Release {replay.release}"
    return excerpt(deltas[0].title) if len(deltas) == 1 else plural(len(replay.versions), "change")


def latest_of(delta_ids: Collection[int]) -> dict[int, Report]:
    """For each of these deltas that has been replayed, its newest replay."""
    pairs = Replay.objects.filter(deltas__in=delta_ids).order_by("pk").values_list("deltas", "pk")
    newest = dict(pairs)
    found = {each.replay.pk: each for each in reports_of(list(Replay.objects.filter(pk__in=newest.values())))}
    return {delta_id: found[pk] for delta_id, pk in newest.items()}


def comparisons_of(replay: Replay) -> list[Comparison]:
    """With their runs and steps. What a reviewer must not miss comes first."""
    order: list[str] = [Result.BROKEN, Result.NOT_FIXED, Result.FIXED, Result.FAILED, Result.NOT_REPRODUCED]
    rows = replay.comparisons.select_related("moment__transcript__run").defer("moment__transcript__search")
    found = rows.prefetch_related(Prefetch("steps", Step.objects.order_by("has_change", "number")))
    return sorted(
        found.order_by("pk"),
        key=lambda each: order.index(each.result) if each.result in order else len(order),
    )


def fold_equal(steps: Sequence[Step]) -> list[tuple[Step, int]]:
    """Each different step once, with how often it was taken."""
    equal = defaultdict(list)
    for step in steps:
        equal[moments.describe(step.message)].append(step)
    return [(same[0], len(same)) for same in equal.values()]


def list_saved(playbook: Playbook) -> QuerySet[Moment]:
    """The regression set, newest first, without the runs' messages."""
    saved = lifecycle.saved_moments(playbook).select_related("transcript__run").order_by("-pk")
    return saved.defer("transcript__messages", "transcript__tools", "transcript__search")
