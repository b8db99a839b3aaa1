import argparse
from pathlib import Path

from benchmarks.scale.timing import Targets
from benchmarks.scratch import scratch_site
from benchmarks.telemetry import agent, stream

PARTS = ("batch", "stream")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.telemetry")
    parser.add_argument("part", nargs="?", choices=PARTS, help="by default both")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds traces/tau-bench_*")
    parser.add_argument("--seconds", type=int, default=60, help="of the stream")
    parser.add_argument("--convention", choices=agent.CONVENTIONS, default="GenAI", help="of the stream")
    options = parser.parse_args()
    conversations, targets = agent.read_conversations(options.data), Targets()
    if options.part != "batch":
        stream.run(conversations, options.seconds, options.convention, targets)
    if options.part != "stream":
        with scratch_site():
            from benchmarks.telemetry import batch

            batch.run(conversations, targets)
    if targets.missed:
        raise SystemExit("\nMissed: " + "; ".join(targets.missed))


if __name__ == "__main__":
    main()
