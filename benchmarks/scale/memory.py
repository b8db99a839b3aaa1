"""What a whole installation holds when idle, and what ingesting a file takes at its peak."""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections import Counter
from pathlib import Path
from subprocess import PIPE, STDOUT

from benchmarks.scale import texts
from benchmarks.scale.sites import Site
from benchmarks.scale.timing import Targets, heading, row

RUNS = (150, 1500)
IDLE_SECONDS = 70  # Processes shrink within a minute of their last work.
NOISE = 1.02


def idle(site: Site, targets: Targets) -> None:
    """Pages that processes share are counted once (PSS), so no other installation may be running."""
    time.sleep(site.rounds(IDLE_SECONDS))
    sizes: Counter[str] = Counter()
    for pid in _family(site.pid):
        command = Path(f"/proc/{pid}/cmdline").read_text()
        part = next(
            (name for name in ("postgres:", "valkey-server", "web", "worker") if name in command), "other"
        )
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        sizes[part.rstrip(":")] += sum(
            int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:")
        )
    total = sizes.total() / 1e6
    shown = targets.hold("Idle memory (under 1 GB)", f"{total:,.0f} MB", total < 1000)
    parts = ", ".join(f"{name} {size / 1e6:.0f}" for name, size in sizes.most_common())
    print(f"\nIdle, after the rest of this run: {shown} ({parts})", flush=True)


def run(small: Site, large: Site, targets: Targets, options: Namespace) -> None:
    heading("Ingesting JSON Lines", "Runs", "File", "Peak memory", "Ratio")
    first = 0
    for count in (2, 20) if small.is_tiny else RUNS:
        file = small.home.with_name(f"{count}.jsonl")
        with file.open("w") as lines:
            for number in range(count):
                print(
                    json.dumps({"id": f"{count}-{number}", "messages": texts.messages(number, number)}),
                    file=lines,
                )
        command = [sys.executable, "-m", "filmroom.cli", "ingest", "north", str(file), "--no-reflect"]
        ingest = subprocess.Popen(command, env=small.env, stdout=PIPE, stderr=STDOUT, text=True)
        _, status, usage = os.wait4(ingest.pid, 0)
        if status or f"{count:,} runs stored" not in (said := ingest.communicate()[0]):
            raise SystemExit(f"Ingesting failed: {status or said}")
        first = first or usage.ru_maxrss
        ratio = targets.at_most("Memory of a larger ingest", usage.ru_maxrss / first, NOISE)
        row(
            f"{count:,}",
            f"{file.stat().st_size / 1e6:.0f} MB",
            f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB",
            ratio,
        )


def _family(pid: int) -> list[int]:
    pairs = subprocess.run(["ps", "-eo", "pid=,ppid="], check=True, capture_output=True).stdout.splitlines()
    parents = dict(map(int, pair.split()) for pair in pairs)
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family
