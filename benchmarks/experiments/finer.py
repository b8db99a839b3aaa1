"""FiNER with no playbook, learned task by task, or learned by problems with the check on successes.

    python -m benchmarks.experiments.finer run {none,tasks,problems} DATA OUT
    python -m benchmarks.experiments.finer compare OUT

DATA holds finer_train.jsonl.gz and finer_test.jsonl.gz. The model is the one that the environment names.
Each arm writes OUT/ARM.json. The same replies give the same requests, so a cache of replies resumes a run.
"""

import gzip
import json
import random
import time
from collections import Counter
from itertools import combinations
from pathlib import Path
from statistics import fmean, quantiles

import click

from benchmarks.scratch import scratch_site

ARMS = {"none": {}, "tasks": {}, "problems": {"by_problems": True, "min_support": 2, "check_successes": 5}}
SEED = 0
RESAMPLES = 10_000


def choose_rows(data, train, test):
    """Distinct rows by split. No training row is among the file's test rows."""
    chosen, seen = {}, set()
    for split, count in (("test", test), ("train", train)):
        with gzip.open(data / f"finer_{split}.jsonl.gz", "rt", encoding="utf-8") as file:
            rows = {row["context"]: row["target"] for row in map(json.loads, file)}
        unseen = [row for row in rows.items() if row[0] not in seen]
        if count > len(unseen):
            raise click.UsageError(f"There are only {len(unseen)} distinct {split} rows.")
        chosen[split] = random.Random(SEED).sample(unseen, count)
        seen.update(rows)
    return chosen


def run_arm(name, rows, **options):
    from agents.experiments import lifecycle, results
    from agents.experiments.options import Options
    from agents.experiments.tasks import task_sets
    from agents.experiments.tasks.graders import parse_grader
    from agents.experiments.tasks.task_files import checked_task
    from agents.jobs import worker
    from agents.models import ModelCall
    from playbooks import catalog
    from playbooks.actors import OPERATOR

    playbook, grader = catalog.create_playbook("finer", OPERATOR), parse_grader("list")
    tasks = [checked_task(*row, grader, split) for split in rows for row in rows[split]]
    task_set = task_sets.add_tasks(playbook, "finer", tasks, OPERATOR, grader).task_set
    mode = "eval" if name == "none" else "offline"
    planned = lifecycle.plan(playbook, task_set, mode, Options(rounds=0, **ARMS[name], **options), OPERATOR)
    experiment = lifecycle.start(planned, OPERATOR)
    experiment.arms.filter(kind="baseline").delete()  # The arm "none" is the baseline of both the others.
    started = time.monotonic()
    worker.see_through(experiment.job)
    experiment.refresh_from_db()
    if experiment.status != "done":
        raise click.ClickException(experiment.error)
    arm = experiment.arms.get()
    attempts = arm.attempts.select_related("task").order_by("task_id")
    entries, problems = [], []
    if arm.copy:  # An arm that learns nothing keeps no copy.
        entries = arm.copy.entries.live().order_by("pk")
        problems = list(arm.copy.problems.order_by("pk").values("title", "cause", "run_count", "note"))
    return {
        "models": experiment.role_models,
        "options": experiment.options,
        "seconds": round(time.monotonic() - started),
        "calls": Counter(ModelCall.objects.values_list("role", flat=True)),
        "entries": {entry.key: entry.current.content for entry in entries},
        "problems": problems,
        "check": results.check_of(arm),
        **{split: [describe(attempt) for attempt in attempts.filter(phase=split)] for split in rows},
    }


def describe(attempt):
    fields = ("answer", "success", "score", "cited", "error", "learning_error")
    task = {"task": attempt.task_id, "row": attempt.task.digest, "target": attempt.task.target}
    return task | {name: getattr(attempt, name) for name in fields}


def tag_interval(differences):
    """A 95% bootstrap interval. It resamples whole rows, since the tags of one row go together."""
    chance = random.Random(SEED)
    cuts = quantiles((fmean(chance.choices(differences, k=len(differences))) for _ in range(RESAMPLES)), n=40)
    return cuts[0], cuts[-1]


def report(arms):
    from agents.experiments.results import Paired, change_between

    for name, arm in arms.items():
        test, check = arm["test"], arm["check"]
        yield (
            f"{name}: {fmean(row['score'] for row in test):.1%} of tags and "
            f"{sum(row['success'] for row in test)} of {len(test)} rows right, "
            f"{sum(bool(row['error']) for row in test)} unanswered; {len(arm['entries'])} entries; "
            f"{len(check['dropped'])} of {check['deltas']} checked deltas dropped; calls {dict(arm['calls'])}"
        )
    for first, second in combinations(arms, 2):
        before, after = ({row["row"]: row for row in arms[name]["test"]} for name in (first, second))
        if before.keys() != after.keys():
            raise click.ClickException(f"The arms {first} and {second} were tested on different rows.")
        differences = [100 * (after[row]["score"] - before[row]["score"]) for row in before]
        changes = Counter(change_between(before[row]["success"], after[row]["success"]) for row in before)
        rows = Paired(changes["fixed"], changes["broken"], changes["unchanged"]).as_dict()
        low, high = tag_interval(differences)
        yield (
            f"{second} against {first}: tags {fmean(differences):+.1f} points ({low:+.1f} to {high:+.1f}); "
            f"rows {rows['fixed']} fixed and {rows['broken']} broken, {100 * rows['gain']:+.0f} points "
            f"({100 * rows['low']:+.0f} to {100 * rows['high']:+.0f}), {rows['verdict']}"
        )


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.argument("arm", type=click.Choice(list(ARMS)))
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--train", default=60, type=click.IntRange(1), help="Training rows.")
@click.option("--test", default=100, type=click.IntRange(1), help="Test rows.")
@click.option("--batch-size", default=15, type=click.IntRange(1, 16), help="Rows, and calls, at once.")
@click.option("--in-turn", is_flag=True, help="Ask a batch's Curators one after another.")
def run(arm, data, out, train, test, batch_size, in_turn):
    """Run one arm."""
    rows = choose_rows(data, train, test)
    out.mkdir(parents=True, exist_ok=True)
    with scratch_site():
        found = run_arm(arm, rows, batch_size=batch_size, parallel_curators=not in_turn)
        (out / f"{arm}.json").write_text(json.dumps(found, indent=1), encoding="utf-8")
        print(*report({arm: found}))


@main.command()
@click.argument("out", type=click.Path(exists=True, file_okay=False, path_type=Path))
def compare(out):
    """Compare the arms that have run, row by row. Intervals are 95%."""
    paths = {name: path for name in ARMS if (path := out / f"{name}.json").exists()}
    if not paths:
        raise click.ClickException(f"{out} holds no arm's results.")
    with scratch_site():
        print(*report({name: json.loads(path.read_bytes()) for name, path in paths.items()}), sep="\n")


if __name__ == "__main__":
    main()
