"""Times upkeep's evidence steps and the evidence pages, on a synthetic playbook of a given size.

    uv run python -m benchmarks.evidence.pages [--runs 100000] [--entries 10000]

Each run has 20 evidence rows. One entry is in every run, which is the worst case for its page. Runs are
tagged, so no task is embedded. Times are the server's, through Django's test client.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.scratch import scratch_site

RUNS = """
INSERT INTO playbooks_run (playbook_id, public_id, draw, task, tags, model, cited, message_count, success,
    source, feedback, status, error, version, created_at)
SELECT %(playbook)s, n, gen_random_uuid(), 'Task ' || n, ARRAY['topic ' || n %% 20], '', '{}', 0,
    random() < 0.6, 'check', '', 'reflected', '', 1, now() - (1 - n::float / %(runs)s) * interval '29 days'
FROM generate_series(1, %(runs)s) n"""
EVIDENCE = """
INSERT INTO playbooks_evidence (run_id, entry_id, revision_id, served, withheld, withhold_rate, cited,
    verdict, model_verdict, reason, overruled_by)
SELECT run_id, e.id, e.revision_id, luck > 0.2, luck <= 0.2, 0.2, luck > 0.9 AND e.id %% 3 > 0,
    CASE WHEN luck > 0.98 THEN 'harmful' WHEN luck > 0.9 THEN 'helpful' ELSE '' END, '', '', ''
FROM (
    SELECT r.id AS run_id, random() AS luck,
        CASE WHEN slot = 0 THEN 0 ELSE 1 + (r.id * 7 + slot * 20) %% (%(entries)s - 1) END AS place
    FROM playbooks_run r, generate_series(0, 19) slot
) pick JOIN playbooks_entry e ON e.id = %(first)s + place ORDER BY run_id"""


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def fill(runs: int, entries: int) -> Any:
    from django.db import connection

    from agents import upkeep
    from playbooks import catalog, importing
    from playbooks.actors import OPERATOR
    from playbooks.formats import Item, Outline

    playbook = catalog.create_playbook("large", OPERATOR, withhold_rate=0.2)
    items = [Item(section="Rules", content=f"Synthetic rule number {n}.") for n in range(entries)]
    importing.import_outline(playbook, Outline(items=items), "synthetic", OPERATOR, approve=True)
    playbook.refresh_from_db()
    first = playbook.entries.earliest("pk").pk
    with connection.cursor() as cursor:
        for statement in (RUNS, "ANALYZE", EVIDENCE, "VACUUM ANALYZE"):
            cursor.execute(
                statement, {"playbook": playbook.pk, "runs": runs, "entries": entries, "first": first}
            )
    upkeep.recount(playbook)
    return playbook


def main(runs: int, entries: int) -> None:
    from django.contrib.auth.models import User
    from django.test import Client

    from agents import measuring
    from filmroom.accounts import people
    from filmroom.web.pages import url
    from playbooks.actors import OPERATOR

    playbook = fill(runs, entries)
    people.create_user("timer", "a throwaway password", "admin", OPERATOR)
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.get(), backend="django.contrib.auth.backends.ModelBackend")
    key = playbook.entries.earliest("pk").key

    def fetch(path: str) -> None:
        if (status := client.get(path).status_code) != 200:
            raise SystemExit(f"{path} answered {status}.")

    def time_page(label: str, name: str, *args: str) -> None:
        times = [seconds(partial(fetch, url(name, playbook, *args))) for _ in range(5)]
        print(f"{label}: median {statistics.median(times) * 1000:.0f} ms of 5", flush=True)

    print(f"Synthetic data: {entries:,} entries, {runs:,} runs, {runs * 20:,} evidence rows")
    time_page("Evidence page, before any upkeep", "evidence")
    print(f"Measuring effects: {seconds(partial(measuring.measure_effects, playbook)):.1f} s")
    print(f"Summing task groups: {seconds(partial(measuring.summarise, playbook)):.1f} s")
    time_page("Evidence page", "evidence")
    time_page("Dashboard", "dashboard")
    time_page("Page of the entry that is in every run", "entry", key)
    time_page("Its list of runs", "entry-evidence", key)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--entries", type=int, default=10_000, help="At least 400")
    options = parser.parse_args()
    with scratch_site():
        main(options.runs, options.entries)
