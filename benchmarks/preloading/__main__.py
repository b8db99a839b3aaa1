"""python -m benchmarks.preloading DATA [metatool] [banking] [--tuning] [--vectors FILE]"""

import argparse
import importlib
import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

PARTS = ("metatool", "banking")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.preloading")
    parser.add_argument("data", type=Path, help="the folder that holds selection/")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument(
        "--tuning", action="store_true", help="use MetaTool's tuning split, not its test split"
    )
    parser.add_argument("--vectors", type=Path, help="a scratch file that keeps embeddings between runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()!r}")
    if not (options.data / "selection").is_dir():
        parser.error(f"{options.data} has no folder selection/")

    with tempfile.TemporaryDirectory(prefix="filmroom-benchmark-") as home:
        for name in ("DATABASE_URL", "REDIS_URL"):  # Never a real site's.
            os.environ.pop(name, None)
        os.environ.update(FILMROOM_HOME=home, DJANGO_SETTINGS_MODULE="filmroom.settings")
        from filmroom.runtime.database import migrated

        with migrated(), kept_vectors(options.vectors):
            for part in options.parts or PARTS:
                importlib.import_module(f"benchmarks.preloading.{part}").run(options)


@contextmanager
def kept_vectors(file: Path | None) -> Iterator[None]:
    """The product's own embeddings, each computed once."""
    from playbooks.text import embeddings

    kept = pickle.loads(file.read_bytes()) if file and file.exists() else {}
    compute = embeddings._embed

    def embed(model: str, text: str) -> embeddings.Vector:
        if (model, text) not in kept:
            kept[model, text] = compute(model, text)
        return kept[model, text]

    try:
        with mock.patch.object(embeddings, "_embed", embed):
            yield
    finally:
        if file:
            file.write_bytes(pickle.dumps(kept))


main()
