"""A simulation: how soon is a harmful canary halted, and how often a harmless one? No agent or model runs.

The outcomes are made up, and the product's own rule judges them. Every conversation has a verified outcome,
a screened one that agrees with it four times in five, and five problems that the canary does not affect.

    uv run python -m benchmarks.evidence.canaries [--seeds 200]
"""

import argparse

import numpy as np

from playbooks.rollout.comparison import Sample, compare

SUCCESS, AGREEMENT, PROBLEM_RATES = 0.8, 0.8, (0.01, 0.02, 0.05, 0.1, 0.2)
RUNS = 10_000
LOOKS = np.unique(np.geomspace(20, RUNS, 60).astype(int))  # A look each time the runs have grown by 11%.


def halted_at(seed: int, share: float, cost: float) -> int | None:
    chance = np.random.default_rng(seed)
    in_canary, shares = chance.random(RUNS) < share, np.full(RUNS, share)
    verified = chance.random(RUNS) < SUCCESS - cost * in_canary
    screened = verified == (chance.random(RUNS) < AGREEMENT)
    columns = np.array([verified, screened, *(chance.random(RUNS) < rate for rate in PROBLEM_RATES)], float)
    for count in LOOKS:
        first, second, *rest = (Sample(each[:count], in_canary[:count], shares[:count]) for each in columns)
        if any(result.verdict == "hurts" for result in compare(first, second, dict(enumerate(rest)))):
            return int(count)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    seeds = parser.parse_args().seeds
    print(f"| Share | Cost | Halted within {RUNS:,} | Half by | 90% by |\n|---|---|---|---|---|")
    for share in (0.5, 0.1):
        for cost in (0.1, 0):
            ends = sorted(filter(None, (halted_at(seed, share, cost) for seed in range(seeds))))
            ranks = (int(np.ceil(part * seeds)) for part in (0.5, 0.9))
            needed = " | ".join(f"{ends[rank - 1]:,}" if rank <= len(ends) else "" for rank in ranks)
            print(f"| {share:.0%} | {cost * 100:g} points | {len(ends)} of {seeds} | {needed} |", flush=True)


if __name__ == "__main__":
    main()
