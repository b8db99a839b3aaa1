"""A simulation: how well does withholding find the entries that matter? No agent or language model runs.

Entries are chosen and withheld by the product's selector and `context.prepare`, and judged by its
statistics. Only the outcomes are made up. The first seed also goes through the database and upkeep's
own step, which must reach the same verdicts.

    uv run python -m benchmarks.evidence.effects [--seeds 20] [--per-task 10]
"""

import argparse
import itertools
import random
import sys
import uuid
from typing import Any

import numpy as np

from benchmarks.scratch import scratch_site

RUNS, LOOK_EVERY, RATE, EFFECT, EACH_WAY = 30_000, 500, 0.2, 0.2, 20
TOPICS = """hotel booking,
car rental, gym membership, mortgage, pet insurance, concert ticket, pizza delivery,
dental appointment, tax return, broadband contract, library loan, train pass, wedding cake, solar panel,
passport renewal, piano lesson, furniture order, parking permit, ski holiday, magazine subscription"""
ACTIONS = ("cancel", "reschedule", "pay for", "complain about", "upgrade")
ACTIONS += ("transfer", "get a receipt for", "check the status of", "extend", "get a discount on")


class World:
    """200 entries, and what the product selects for each of 900 tasks."""

    def __init__(self, per_task: int) -> None:
        from agents.gate import preloader
        from playbooks import catalog
        from playbooks.actors import OPERATOR
        from playbooks.review import decisions, proposals
        from playbooks.review.drafts import Draft
        from playbooks.serving import context, snapshots

        topics = [topic.strip() for topic in TOPICS.split(",")]
        self.playbook = catalog.create_playbook(
            "simulated", OPERATOR, max_entries=per_task, withhold_rate=RATE
        )
        lessons = [f"How to {action} a {topic}." for topic in topics for action in ACTIONS]
        deltas = [proposals.propose(self.playbook, Draft("add", content=x), OPERATOR, "api") for x in lessons]
        decisions.approve(self.playbook, [delta.pk for delta in deltas], OPERATOR)
        self.playbook.refresh_from_db()
        self.entries = snapshots.current(self.playbook).entries
        self.index = {entry.entry_id: index for index, entry in enumerate(self.entries)}
        self.tasks = [
            (number, f"I want to {first} and {second} my {topic}.")
            for number, topic in enumerate(topics)
            for first, second in itertools.combinations(ACTIONS, 2)
        ]
        chosen: dict[str, Any] = {}

        def prepare(task: str, chance: random.Random) -> Any:
            request = context.make_request(self.playbook, task)
            if task not in chosen:  # The choice depends only on the task, so it is made once.
                chosen[task] = preloader.choose(request)
            return context.prepare(request, chosen[task], chance)

        self.prepare = prepare

    def traffic(self, seed: int) -> tuple[Any, Any, Any]:
        """Each run's topic, and which entries it was served and which were withheld."""
        chance = random.Random(seed)
        topics = np.zeros(RUNS, int)
        served, withheld = np.zeros((2, RUNS, len(self.entries)), bool)
        for run in range(RUNS):
            topics[run], task = chance.choice(self.tasks)
            given = self.prepare(task, chance)
            served[run, [self.index[entry.entry_id] for entry in given.served]] = True
            withheld[run, [self.index[entry.entry_id] for entry in given.withheld]] = True
        return topics, served, withheld

    def through_upkeep(self, success: Any, served: Any, withheld: Any) -> Any:
        from agents.jobs import measurements
        from playbooks.models import Evidence, Run

        stated = {"playbook": self.playbook, "source": "check", "status": "skipped"}
        runs = [
            Run(public_id=str(n), draw=uuid.uuid4(), success=bool(s), **stated) for n, s in enumerate(success)
        ]
        Run.objects.bulk_create(runs, batch_size=2000)
        for index, entry in enumerate(self.entries):
            common = {"entry_id": entry.entry_id, "revision_id": entry.revision_id, "withhold_rate": RATE}
            Evidence.objects.bulk_create(
                Evidence(run=runs[n], served=served[n, index], withheld=withheld[n, index], **common)
                for n in np.flatnonzero(served[:, index] | withheld[:, index])
            )
        measurements.measure_effects(self.playbook)
        verdicts = dict(self.playbook.entries.values_list("pk", "effect_verdict"))
        return np.array([sign(verdicts[entry.entry_id]) for entry in self.entries])


def sign(verdict: str) -> int:
    return {"helps": 1, "hurts": -1}.get(verdict, 0)


def look(success: Any, withheld: Any, chosen: list[Any], seen: int) -> Any:
    """Each entry's verdict as -1, 0 or 1, after `seen` runs."""
    from playbooks.insight.statistics import Draws, estimate_effects

    trials = {}
    for index, runs in enumerate(chosen):
        if len(runs := runs[runs < seen]):
            trials[index] = Draws.of(success[runs], withheld[runs, index], np.full(len(runs), RATE))
    verdicts = np.zeros(len(chosen), int)
    for index, finding in estimate_effects(trials).items():
        verdicts[index] = sign(finding.verdict)
    return verdicts


def by_success_rate(success: Any, served: Any) -> Any:
    """Calls the best 20 helpful and the worst 20 harmful: it is even told how many to look for."""
    order = np.argsort(success @ served / np.maximum(served.sum(axis=0), 1))
    verdicts = np.zeros(len(order), int)
    verdicts[order[:EACH_WAY]], verdicts[order[-EACH_WAY:]] = -1, 1
    return verdicts


def score(verdicts: Any, truth: Any) -> tuple[float, float]:
    """The share found, and the share of discoveries that are false. The wrong direction is false."""
    right, called = ((verdicts == truth) & (truth != 0)).sum(), np.count_nonzero(verdicts)
    return right / np.count_nonzero(truth), (called - right) / max(called, 1)


def main(seeds: int, per_task: int) -> bool:
    world = World(per_task)
    measured, ranked, fooled = [], [], 0
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        topics, served, withheld = world.traffic(seed)
        chosen = [np.flatnonzero(column) for column in (served | withheld).T]
        ease = rng.uniform(0.25, 0.75, topics.max() + 1)[topics]
        truth = rng.permutation(np.repeat([1, -1, 0], [EACH_WAY, EACH_WAY, len(chosen) - 2 * EACH_WAY]))
        # Effects add up, so some chances pass 0 or 1. That shrinks the effects there are to find.
        success = (rng.random(RUNS) < ease + served @ (EFFECT * truth)).astype(float)
        verdicts = look(success, withheld, chosen, RUNS)
        if seed == 0 and (world.through_upkeep(success, served, withheld) != verdicts).any():
            sys.exit("Upkeep reached other verdicts from the same runs.")
        measured.append(score(verdicts, truth))
        ranked.append(score(by_success_rate(success, served), truth))
        unaffected = (rng.random(RUNS) < ease).astype(float)
        looks = range(LOOK_EVERY, RUNS + 1, LOOK_EVERY)
        fooled += any(look(unaffected, withheld, chosen, seen).any() for seen in looks)
        print(f"seed {seed}: found {measured[-1][0]:.0%}, {measured[-1][1]:.0%} false", file=sys.stderr)
    print(f"Simulation: 200 entries, {RUNS:,} runs, {RATE:.0%} withheld, {seeds} seeds.")
    print(f"Entries selected for a task: {sum(map(len, chosen)) / RUNS:.1f}")
    for name, scores in (("Withholding", measured), ("Ranking by success rate", ranked)):
        found, false = np.array(scores).T
        print(
            f"{name}: found {found.mean():.1%} (worst seed {found.min():.1%}), "
            f"false discoveries {false.mean():.1%} (worst seed {false.max():.1%})"
        )
    print(f"No true effects, a look every {LOOK_EVERY} runs: {fooled} of {seeds} seeds ever flag an entry")
    found, false = np.mean(measured, axis=0)
    return bool(found >= 0.8 and false <= 0.1 and fooled <= seeds / 10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--per-task", type=int, default=10, help="The playbook's max_entries")
    options = parser.parse_args()
    with scratch_site():
        met = main(options.seeds, options.per_task)
    sys.exit(0 if met else "A target was missed: 80% found, 10% false, 10% of seeds fooled.")
