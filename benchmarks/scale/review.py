"""Approving in the inbox as a browser does, and publishing alone."""

import re
import time
from argparse import Namespace
from statistics import median
from typing import Any

from benchmarks.scale.context import new_task
from benchmarks.scale.sites import API, PAGES, SLUG, Site, Visitor
from benchmarks.scale.timing import Targets, heading, row

ROUNDS, WARM_UP = 40, 3
TRIVIAL_PAGE = f"{PAGES}/try/"  # An empty form, in the frame that every page of a playbook has.
ALIKE = 1.2  # Two times or sizes count as the same up to this ratio.
STORED = ("entry", "revision", "release", "change", "event")


class Reviewer(Visitor):
    """Holds what the inbox page holds, and sends it back as its form would."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.shown: dict[str, str] = {}
        self._read(self.page(f"{PAGES}/inbox/"))

    def approve(self) -> None:
        shown = [f"{key}:{stamp}" for key, stamp in self.shown.items()]
        form = {"action": "approve", "scope": "card", "shown": shown, **self.card}
        self._read(self.page(f"{PAGES}/inbox/decide/", form, htmx=True))

    def _read(self, html: str) -> None:
        def values(name: str) -> list[str]:
            return re.findall(rf'name="{name}" value="([^"]*)"', html)

        self.shown |= dict(value.split(":", 1) for value in values("shown"))
        self.card = {"at": values("at")[0], "deltas": values("deltas")[0], "alike": values("alike")}


def run(small: Site, large: Site, targets: Targets, options: Namespace) -> None:
    heading(
        f"Reviewing, in ms: medians of {large.rounds(ROUNDS)}",
        *("Entries", "Approve and show the next", "Trivial page", "Ratio", "The next context"),
    )
    for site in (small, large):
        approve, trivial, context = _review(site)
        ratio = targets.at_most(f"Approving at {site.size:,} entries", approve / trivial, 3)
        row(f"{site.size:,}", f"{approve:.1f}", f"{trivial:.1f}", ratio, f"{context:.0f}")

    heading(
        f"Publishing one delta: {large.rounds(ROUNDS)} times",
        "",
        f"At {small.size:,}",
        f"At {large.size:,}",
        "Ratio",
    )
    few, many = (site.inside("review.publish", site.rounds(ROUNDS)) for site in (small, large))
    for name in few:
        ratio = targets.at_most(f"Publishing, {name}", many[name] / few[name], ALIKE)
        row(name, f"{few[name]:,.1f}", f"{many[name]:,.1f}", ratio)


def _review(site: Site) -> list[float]:
    """The worker is running, and does whatever each approval gives it to do."""
    reviewer = Reviewer(site)
    steps = (
        reviewer.approve,
        lambda: reviewer.page(TRIVIAL_PAGE),
        lambda: reviewer.api(f"{API}/context", {"task": new_task()}),
    )
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(WARM_UP + site.rounds(ROUNDS)):
        for step, taken in zip(steps, times, strict=True):
            started = time.perf_counter()
            step()
            taken.append((time.perf_counter() - started) * 1000)
    return [median(taken[WARM_UP:]) for taken in times]


def publish(times: int) -> dict[str, float]:
    """Each approval is rolled back, so that the worker has nothing to do meanwhile."""
    from django.db import connection, transaction
    from django.test.utils import CaptureQueriesContext

    from playbooks.actors import OPERATOR
    from playbooks.models import Playbook
    from playbooks.review import decisions

    playbook = Playbook.objects.get(slug=SLUG)
    written = " + ".join(
        f"(SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM playbooks_{table} t WHERE age(xmin) <= 0)"
        for table in STORED
    )
    rounds: list[Any] = []
    for pk in playbook.deltas.pending().filter(op="add").values_list("pk", flat=True)[: WARM_UP + times]:
        with transaction.atomic(), connection.cursor() as cursor:
            with CaptureQueriesContext(connection) as queries:
                started = time.perf_counter()
                decisions.approve(playbook, [pk], OPERATOR)
                ms = (time.perf_counter() - started) * 1000
            count = len(queries)
            cursor.execute(f"SELECT {written}")
            rounds.append((ms, count, float(cursor.fetchone()[0])))
            transaction.set_rollback(True)
    columns = zip(*rounds[WARM_UP:], strict=True)
    return dict(zip(("Milliseconds", "Queries", "Bytes of new rows"), map(median, columns), strict=True))
