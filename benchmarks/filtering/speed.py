"""The time to filter a list of GitHub issues, under the rules learned for it."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from agents.gate.fields import payloads
from benchmarks.filtering.services import TASK, TOOL, issue_tracker


def run(data: Path) -> None:
    playbook, pages = issue_tracker(data, "speed")
    issue = pages[0][0]
    print("\n| Payload | Filter | Per KB | With a new task | With storing |\n" + "|---" * 5 + "|")
    for kilobytes, repeats in ((20, 60), (200, 15), (2000, 5)):
        count = -(-kilobytes * 1000 // len(json.dumps(issue)))
        payload = json.dumps([issue | {"id": 1000 + n, "title": f"Issue {n}"} for n in range(count)])
        assert payloads.prepare(playbook, TOOL, payload, TASK).omitted
        times = [
            _time(work, repeats)
            for work in (
                lambda n, p=payload: payloads.prepare(playbook, TOOL, p, TASK),
                lambda n, p=payload: payloads.prepare(playbook, TOOL, p, f"{TASK} ({len(p)}, {n})"),
                lambda n, p=payload: payloads.filter_payload(playbook, TOOL, p, TASK),
            )
        ]
        size = len(payload) / 1000
        plain, new, stored = (f"{wall:.1f} ms ({cpu:.1f})" for wall, cpu in times)
        print(f"| {size:,.0f} KB | {plain} | {times[0][1] / size:.2f} ms | {new} | {stored} |")
    print(f"\nMedians, with CPU time in brackets. Load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


def _time(work: Callable[[int], object], repeats: int) -> tuple[float, float]:
    walls, cpus = [], []
    for number in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work(number)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return median(walls) * 1000, median(cpus) * 1000
