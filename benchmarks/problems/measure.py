"""The airline runs go through the product with the suggested settings, and with their outcomes hidden."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from django.db.models import Avg, Count, Sum

from agents.models import ModelCall
from benchmarks import airline
from benchmarks.jobs import run_until_done
from benchmarks.problems.labels import label
from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.models import Playbook, Run
from playbooks.problems import listing, signals
from playbooks.runs import backlog, record

SUCCESS_MEANS = "The customer got all that they asked for and the policy allows, and nothing that it forbids."
RUNS_A_DAY = 10_000
LEARNING = ("triage", "screen", "reflect", "group", "curate")


def run(data: Path, parity: str, limit: int | None, save: Path | None) -> None:
    recorded = airline.load(data, parity)[:limit]
    playbook = catalog.create_playbook("airline", OPERATOR, success_means=SUCCESS_MEANS, **catalog.SUGGESTED)
    ids = [record.record_run(playbook, each.trace, OPERATOR, reflect=False)[0].pk for each in recorded]
    for pk in ids:  # One at a time, as live runs come: many together would go in batches, at half price.
        backlog.queue(playbook, [pk], OPERATOR, "all")
    run_until_done(LEARNING, threads=60)
    runs = list(playbook.runs.select_related("screening").order_by("pk"))
    print(
        f"{len(runs)} runs of {parity} tasks:",
        dict(playbook.runs.values_list("status").annotate(Count("pk"))),
    )
    # The length to beat is set on the even tasks, like the prompts.
    long = median(len(each.trace.messages) for each in airline.load(data, "even"))
    _agreement(runs, [not each.success for each in recorded], long)
    _problems(playbook)
    _cost(playbook, len(runs))
    rows = _coverage(playbook, runs, recorded)
    if save:
        save.write_text(json.dumps(rows, indent=1))


def _agreement(runs: Sequence[Run], failed: Sequence[bool], long: float) -> None:
    guesses = {
        "the screen": [run.success is False for run in runs],
        "always failed": [True] * len(runs),
        "any free signal": [bool(signals.signals_of(run)) for run in runs],
        f"over {long:g} messages": [run.message_count > long for run in runs],
    }
    print(f"\nFinding the {sum(failed)} failures    precision  recall    F1  agreement")
    for name, said in guesses.items():
        pairs = list(zip(said, failed, strict=True))
        found = sum(guess and truth for guess, truth in pairs)
        shares = found / max(sum(said), 1), found / sum(failed), 2 * found / (sum(said) + sum(failed))
        agreement = sum(guess == truth for guess, truth in pairs) / len(pairs)
        print(f"{name:<26}{shares[0]:>10.0%}{shares[1]:>8.0%}{shares[2]:>6.2f}{agreement:>11.0%}")


def _problems(playbook: Playbook) -> None:
    print(f"\n{playbook.deltas.undecided().count()} deltas to review, before any folding")
    for problem in listing.listed(playbook):
        print(f"{problem.run_count:>4} {problem.cause:<8}{problem.status:<7} {problem.title}")
    for delta in playbook.deltas.undecided().order_by("-support"):
        print(f"\n[{delta.support} runs, version {delta.version}] {delta.content}")


def _cost(playbook: Playbook, runs: int) -> None:
    """Every run is screened. The other roles follow the reflections, of which the whole allowance is used."""
    calls = ModelCall.objects.filter(playbook=playbook)
    reflected = playbook.runs.filter(reflection__isnull=False).count()
    rows = calls.values("role", "model").annotate(
        calls=Count("pk"),
        read=Avg("input_tokens"),
        written=Avg("output_tokens"),
        dollars=Sum("cost", default=0),
    )
    print(f"\nrole       calls  tokens read  written  dollars for {RUNS_A_DAY:,} runs")
    total = 0.0
    for row in rows.order_by("role"):
        scale = RUNS_A_DAY / runs if row["role"] == "screen" else playbook.reflections_per_day / reflected
        total += (dollars := float(row["dollars"]) * scale)
        means = f"{row['read']:>13,.0f}{row['written']:>9,.0f}"
        print(f"{row['role']:<10}{row['calls']:>6}{means}{dollars:>9.2f}  {row['model']}")
    print(f"total {total:>41.2f}", flush=True)


def _coverage(playbook: Playbook, runs: Sequence[Run], recorded: Sequence[airline.Recorded]) -> list[dict]:
    filed = [list(listing.listed(playbook).filter(sightings__run=run)) for run in runs]
    with ThreadPoolExecutor(30) as pool:
        labels = list(
            pool.map(lambda each, shown: None if each.success else label(each, shown), recorded, filed)
        )
    caused = [(said, shown) for said, shown in zip(labels, filed, strict=True) if said and said.agent_caused]
    right = [shown[said.right_problem - 1] for said, shown in caused if 0 < said.right_problem <= len(shown)]
    print(f"\nOf {len(caused)} failures that the agent caused, {len(right)} are in a problem that is right.")
    print(f"{sum(problem.run_count > 1 for problem in right)} of those are in a problem of two runs or more.")
    return [
        {
            "run": run.public_id,
            "success": each.success,
            "status": run.status,
            "why": run.error,
            "screen": hasattr(run, "screening") and [run.screening.failure_chance, run.screening.reason],
            "problems": [problem.title for problem in shown],
            "label": said and said.model_dump(),
        }
        for run, each, shown, said in zip(runs, recorded, filed, labels, strict=True)
    ]
