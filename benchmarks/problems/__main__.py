"""python -m benchmarks.problems DATA_FOLDER [--tasks odd|even|all] [--limit N] [--save FILE]

It calls the models that the environment names, and pays for them.
"""

import argparse
from pathlib import Path

from benchmarks.scratch import scratch_site

parser = argparse.ArgumentParser(description="Find problems in airline runs whose outcomes are hidden.")
parser.add_argument("data", type=Path, help="The folder that holds traces/.")
parser.add_argument("--tasks", choices=["odd", "even", "all"], default="odd", help="Tune on the even ones.")
parser.add_argument("--limit", type=int, help="Use only the first runs.")
parser.add_argument("--save", type=Path, help="Write what became of each run here, as JSON.")
options = parser.parse_args()

with scratch_site():
    from benchmarks.problems import measure

    measure.run(options.data, options.tasks, options.limit, options.save)
