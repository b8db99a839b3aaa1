"""Running every task in every arm, and printing the tables."""

import json
from statistics import mean

from agents import llm
from agents.gate import prices
from agents.gate.fields import payloads, scorer
from agents.gate.fields.state import state_of
from agents.gate.scorers.jev import DOLLARS_PER_TOKEN
from benchmarks.support_desk import desk
from benchmarks.support_desk.arms import ARMS, Arm, Attempt
from benchmarks.support_desk.cases import Case
from benchmarks.support_desk.tools import NOISY, TOOLS
from playbooks.models import Playbook
from playbooks.serving import snapshots
from playbooks.text import count_tokens

MODELS = ("claude-opus-5", "claude-sonnet-5", "claude-haiku-4-5", "claude-haiku-5-5")
OPUS = prices.Price(5, 0.5, 6.25)
Results = dict[str, list[Attempt]]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def run(model: llm.Model | None) -> None:
    playbook, keys = desk.set_up()
    cases = desk.held_out_cases()
    snapshot = snapshots.current(playbook)
    print(f"Live, with {model}." if model else "A replay of fixed steps. It cannot show how a model behaves.")
    print(
        f"Model-written: {len(TOOLS)} tools, {len(keys)} policies ({snapshot.tokens:,} tokens), {len(cases)} "
        f"tasks, {playbook.runs.count()} past runs, {len(snapshot.field_rules)} field rules."
    )
    results: Results = {arm: [] for arm in ARMS}
    for arm in ARMS:
        for name, case in cases.items():
            staged = Arm(playbook, arm, case)
            results[arm].append(staged.live(model, f"{arm}:{name}") if model else staged.replay(keys))
    if model:
        _print_arms(results, {"Mean cost": lambda attempt: attempt.dollars})
    else:
        costs = {
            "Mean cost": lambda a: a.cost(OPUS),
            "Shared prefix already cached": lambda a: a.cost(OPUS, True),
        }
        _print_arms(results, costs)
        _print_tasks(results, cases)
        _print_break_even(playbook, results, cases)
    noisy = [done for attempt in results["both"] for tool, done in attempt.filtered if tool in NOISY]
    sizes = [sum(len(getattr(done, form)) for done in noisy) for form in ("received", "lossless", "text")]
    if noisy:
        print(
            f"\n{len(noisy)} noisy payloads, {sizes[0]:,} characters: {1 - sizes[1] / sizes[0]:.1%} "
            f"saved by the compact form, {1 - sizes[2] / sizes[0]:.1%} with the rules."
        )
    for arm, attempts in results.items():
        for name, attempt in zip(cases, attempts, strict=True):
            for check in (check for check, passed in attempt.checks.items() if not passed):
                print(f"FAILED in {arm}, {name}: {check}")


def _print_arms(results: Results, costs: dict) -> None:
    head("Arm", "Checks passed", *(cell for name in costs for cell in (name, "Saved")))
    for arm, attempts in results.items():
        checks = [passed for attempt in attempts for passed in attempt.checks.values()]
        cells = []
        for cost in costs.values():
            own, plain = mean(map(cost, attempts)), mean(map(cost, results["neither"]))
            cells += [f"${own:.4f}", f"{1 - own / plain:.1%}" if plain else "no price"]
        row(arm, f"{sum(checks)} of {len(checks)}", *cells)


def _print_tasks(results: Results, cases: dict[str, Case]) -> None:
    head("Task", "Turns", "Cost with neither", "Saved by both")
    for name, plain, gated in zip(cases, results["neither"], results["both"], strict=True):
        row(
            name,
            len(plain.added),
            f"${plain.cost(OPUS):.4f}",
            f"{1 - gated.cost(OPUS) / plain.cost(OPUS):.0%}",
        )


def _print_break_even(playbook: Playbook, results: Results, cases: dict[str, Case]) -> None:
    """The local scorer is free. This estimates Jev's bill, supposing that it made the same choices."""
    summaries = sum(count_tokens(entry.summary) + 30 for entry in snapshots.current(playbook).entries)
    tokens = sum(summaries + count_tokens(case.requests[-1]) for case in cases.values())
    for case, attempt in zip(cases.values(), results["both"], strict=True):
        for tool, done in attempt.filtered:
            if asked := [decision.field for decision in done.sifted.decisions if not decision.kept]:
                local = state_of(playbook).scorer(tool, case.requests[-1], desk.SCHEMAS)
                tokens += count_tokens(json.dumps(payloads.remote_state(local)))
                tokens += sum(
                    count_tokens(payloads.JEV.question + scorer.describe(f, None).text) for f in asked
                )
    jev = tokens * DOLLARS_PER_TOKEN / len(cases)

    def saving(price: prices.Price) -> float:
        return mean(a.cost(price) for a in results["neither"]) - mean(a.cost(price) for a in results["both"])

    head("Model", "Input price", "Saved a task, local scorer", "Net of Jev (estimated)")
    for name in MODELS:
        if price := prices.list_price(name):
            row(name, f"${price.input:g}", f"${saving(price):.4f}", f"${saving(price) - jev:.4f}")
    print(
        f"\nJev would cost ${jev:.5f} a task, "
        f"and break even at ${jev / saving(OPUS.scaled(1)):.2f} per million."
    )
