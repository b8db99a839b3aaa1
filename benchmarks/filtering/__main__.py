"""python -m benchmarks.filtering DATA_FOLDER [airline] [services] [speed]"""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.scratch import scratch_site

PARTS = ("airline", "services", "speed")

parser = argparse.ArgumentParser(description="Measure the payload filter.")
parser.add_argument("data", type=Path, help="The folder that holds traces/ and payloads/.")
parser.add_argument("parts", nargs="*", metavar="|".join(PARTS), help="Default: all.")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"There is no part named {unknown.pop()}.")

with scratch_site():
    for part in options.parts or PARTS:
        import_module(f"benchmarks.filtering.{part}").run(options.data)
