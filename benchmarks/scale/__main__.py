"""python -m benchmarks.scale [PART ...] [--entries N] [--seeds FOLDER] [--ace PYTHON] [--tiny]"""

import argparse
import importlib
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.scale import memory
from benchmarks.scale.sites import prepared
from benchmarks.scale.timing import Targets

TINY_SIZES = (100, 120)
# Those that change the data come last.
PARTS = ("context", "recall", "pages", "review", "agents", "memory")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument(
        "--entries", type=int, default=10_000, help="in the larger playbook; publishing needs 10,000"
    )
    parser.add_argument("--seeds", type=Path, help="a folder that keeps the seeded data between runs")
    parser.add_argument("--ace", type=Path, help="a Python that has ace-framework 0.13, to compare with")
    parser.add_argument("--tiny", action="store_true", help="only check that the benchmark runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()!r}")
    targets, began = Targets(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="filmroom-benchmark-") as scratch:
        with ThreadPoolExecutor() as pool:
            sizes = TINY_SIZES if options.tiny else (options.entries // 10, options.entries)
            small, large = pool.map(lambda size: prepared(size, Path(scratch), options), sizes)
        parts = [part for part in PARTS if part in (options.parts or PARTS)]
        print(f"Synthetic data, on {os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f}")
        with large.served():
            with small.served():
                for part in parts:
                    print(f"\n({part}, from minute {(time.monotonic() - began) / 60:.1f})")
                    importlib.import_module(f"{__package__}.{part}").run(small, large, targets, options)
            if "memory" in parts:
                memory.idle(large, targets)
    targets.finish()


if __name__ == "__main__":
    main()
