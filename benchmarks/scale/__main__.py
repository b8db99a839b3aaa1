"""python -m benchmarks.scale [PART ...] [--seeds FOLDER] [--ace PYTHON]"""

import argparse
import importlib
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.scale import memory
from benchmarks.scale.sites import Site
from benchmarks.scale.timing import Targets

SIZES = (1000, 10_000)
# Those that change the data come last.
PARTS = ("context", "recall", "pages", "review", "agents", "memory")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--seeds", type=Path, help="a folder that keeps the seeded data between runs")
    parser.add_argument("--ace", type=Path, help="a Python that has ace-framework 0.13, to compare with")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()!r}")
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="filmroom-benchmark-") as scratch:
        seeds = (options.seeds or Path(scratch, "seeds")).absolute()
        small, large = (copy_of(seeded(seeds, size), Path(scratch, str(size))) for size in SIZES)
        parts = [part for part in PARTS if part in (options.parts or PARTS)]
        print(f"Synthetic data, on {os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f}")
        with large.served():
            if "memory" in parts:
                memory.serve_contexts(large)
                memory.idle(large, "after serving contexts", targets)
            with small.served():
                for part in parts:
                    importlib.import_module(f"{__package__}.{part}").run(small, large, targets, options)
            if "memory" in parts:
                memory.idle(large, "after the rest of this run", targets)
    if targets.missed:
        raise SystemExit("\nMissed:\n" + "\n".join(targets.missed))


def seeded(folder: Path, size: int) -> Site:
    site, finished = Site(folder / str(size), size), folder / f"{size}.done"
    if not finished.exists():
        if site.home.exists():
            raise SystemExit(f"{site.home} holds an unfinished seeding. Delete it, and run this again.")
        print(f"Seeding {size:,} entries", flush=True)
        took = site.inside("seed.fill", size)
        print(f"Its first upkeep took {took['first']:.0f} s; with nothing changed, {took['unchanged']:.1f} s")
        finished.touch()
    return site


def copy_of(site: Site, home: Path) -> Site:
    subprocess.run(["cp", "-a", site.home, home], check=True)  # Unlike shutil, it keeps owners.
    return Site(home, site.size)


if __name__ == "__main__":
    main()
