"""`filmroom tasks` and `filmroom experiment`."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, get_args

import click
from django.db import connection, transaction

from agents.experiments import lifecycle, promotion, results
from agents.experiments.models import Experiment, Split
from agents.experiments.options import Comparison, parse_options
from agents.experiments.tasks import task_sets
from agents.experiments.tasks.graders import GRADERS
from agents.experiments.tasks.task_files import read_tasks
from agents.jobs import worker
from agents.llm.spending import daily_cap_notice
from filmroom.cli import with_database
from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.errors import Conflict, Invalid
from playbooks.models import Job
from playbooks.text import excerpt, plural

ARMS = get_args(Comparison)
CAPS = ("cap", "max_calls")


@click.group()
def tasks() -> None:
    """Manage task sets."""


@tasks.command()
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--split", type=click.Choice(Split.values), help="Needed unless the file has a split column.")
@click.option(
    "--grader", default="", help=f"{', '.join(GRADERS)}; numeric:0.01 or numeric:1% sets a tolerance."
)
@click.option("--instructions", default="", help="Given to the agent with every task.")
@click.option("--playbook", "slug", help="Keep the set to this playbook. Otherwise all may use it.")
@with_database
def add(name: str, file: Path, split: str | None, grader: str, instructions: str, slug: str | None) -> None:
    """Add the rows of a CSV, .xlsx, JSON or JSON Lines file to a task set, creating it if needed."""
    playbook = catalog.get_playbook(slug) if slug else None
    chosen = task_sets.grader_for(playbook, name, grader)
    found = read_tasks(file.read_bytes(), file.name, chosen, split or "")
    click.echo(task_sets.add_tasks(playbook, name, found.whole(), OPERATOR, chosen, instructions))
    for warning in found.warnings:
        click.echo(warning, err=True)


@tasks.command("list")
@click.option("--playbook", "slug", help="Include this playbook's own sets.")
@with_database
def list_(slug: str | None) -> None:
    """Show the task sets and their sizes."""
    for found in task_sets.with_counts(task_sets.usable_by(catalog.get_playbook(slug) if slug else None)):
        sizes = ", ".join(f"{getattr(found, split):,} {split}" for split in Split.values)
        click.echo(f"{found}: {sizes}; grader {found.grader}")


@click.command()
@click.argument("slug")
@click.option("--tasks", "name", help="The task set.")
@click.option("--mode", type=click.Choice([mode.value for mode in lifecycle.MODES]))
@click.option("--epochs", type=int, help="Passes over train (offline). Default: 1.")
@click.option("--no-labels", is_flag=True, help="Learn without the expected answers.")
@click.option("--arm", "arms", multiple=True, type=click.Choice([*ARMS, "all"]), help="Add a comparison arm.")
@click.option("--rounds", type=int, help="Reflect-and-retry rounds on a failure. Default: 2; compact, 0.")
@click.option("--batch-size", type=int, help="Tasks attempted at once. Default: 4; online or local, 1.")
@click.option("--by-problems", is_flag=True, help="Learn as a live playbook does: one fix for each cause.")
@click.option("--min-support", type=int, help="Tasks that a problem needs for a fix. Default: 2.")
@click.option(
    "--check-successes", type=int, metavar="N", help="Drop a delta that breaks any of N near successes."
)
@click.option("--parallel-curators", is_flag=True, help="Ask a batch's Curators at once, not in turn.")
@click.option("--val-every", type=int, help="Tasks between scores on val. Default: an epoch.")
@click.option("--refine", is_flag=True, help="Merge duplicate entries after each epoch.")
@click.option("--limit", type=int, help="Use only the first tasks of each split.")
@click.option("--split", type=click.Choice(Split.values), help="For online and eval. Default: test.")
@click.option("--release", type=int, help="The release to start from or test. Default: the live one.")
@click.option("--against", type=int, help="The release that eval compares with. Default: none.")
@click.option("--warm-from", type=int, metavar="ID", help="Start online from an offline experiment's result.")
@click.option("--own-agent", is_flag=True, help="Ask the playbook's agent endpoint, not the Generator.")
@click.option("--fresh", is_flag=True, help="Reuse no answers from earlier experiments.")
@click.option("--cap", type=float, help="The most to spend, in dollars. Default: about three estimates.")
@click.option("--max-calls", type=int, help="The most model calls to make.")
@click.option("--estimate", is_flag=True, help="Print the estimate, and run nothing.")
@click.option("--resume", type=int, metavar="ID", help="Go on with an experiment that stopped.")
@click.option("--send-to-review", is_flag=True, help="Afterwards, put what was learned in the inbox.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@with_database
def experiment(slug: str, estimate: bool, send_to_review: bool, as_json: bool, **chosen: Any) -> None:
    """Run an experiment on a private copy of a playbook, and wait for it. Creates the playbook if needed."""
    if pk := chosen.pop("resume"):
        found = lifecycle.get_experiment(catalog.get_playbook(slug), pk)
    else:
        found = _plan(slug, **chosen)
    if estimate:
        click.echo(json.dumps(found.estimate) if as_json else _estimate(found))
        return
    if not pk:
        # A killed command leaves its experiment unfinished. The same command again takes it up.
        found = lifecycle.start_once(found, OPERATOR)
    elif not found.is_active and found.status != Experiment.Status.DONE:
        lifecycle.resume(found, OPERATOR, chosen["cap"], chosen["max_calls"])
    elif found.is_active and any(chosen[cap] not in (None, found.options[cap]) for cap in CAPS):
        # A killed command leaves it running, and whoever runs it has read its caps already.
        raise Conflict(
            f"Experiment {found.pk} has not stopped, so its caps cannot change. "
            "Cancel it first: on its page, or by resuming it without caps and pressing Ctrl+C."
        )
    click.echo(f"Experiment {found.pk}. {_estimate(found)}", err=True)
    _wait(found)
    summary = results.summarise(found)
    click.echo(json.dumps(summary, indent=2) if as_json else "\n".join(_report(summary)))
    if send_to_review:
        sent = promotion.send_to_review(found, OPERATOR).deltas.count()
        click.echo(f"Sent {plural(sent, 'delta')} to the inbox.", err=True)


def _plan(
    slug: str, name: str, mode: str, no_labels: bool, fresh: bool, arms: Any, **rest: Any
) -> Experiment:
    if not name or not mode:
        raise click.UsageError("Give --tasks and --mode, or --resume.")
    if "all" in arms:
        arms = [
            arm for arm in ARMS if (arm != "examples" or not no_labels) and (mode != "eval" or arm == "none")
        ]
    options = parse_options({**rest, "labels": not no_labels, "reuse": not fresh, "arms": list(arms)})
    with transaction.atomic():  # A mistake in the command leaves no empty playbook behind.
        playbook = catalog.ensure_playbook(slug, OPERATOR)
        return lifecycle.plan(playbook, task_sets.get_task_set(playbook, name), mode, options, OPERATOR)


def _wait(found: Experiment) -> None:
    """Do the work here, unless a worker has claimed it."""

    def stop_if_paused(_: Job) -> None:
        if reason := daily_cap_notice(found.playbook):
            raise Invalid(f"{reason} Experiment {found.pk} stays queued.")

    again = f"Go on with: filmroom experiment {found.playbook.slug} --resume {found.pk}"
    try:
        with _progress(found):
            if found.is_active and found.job:
                worker.see_through(found.job, stop_if_paused)
    except KeyboardInterrupt:
        with suppress(Conflict):
            lifecycle.cancel(found, OPERATOR)
        raise click.ClickException(f"Cancelled. {again}") from None
    found.refresh_from_db()
    if found.status != Experiment.Status.DONE:
        raise click.ClickException(f"{found.error or 'It was cancelled.'} {again}")


@contextmanager
def _progress(found: Experiment) -> Iterator[None]:
    over = threading.Event()

    def watch() -> None:
        last = None
        while not over.wait(5):
            if (progress := results.progress_of(found)) != last:
                click.echo(f"{progress['done']:,} of {progress['total']:,} answers", err=True)
            last = progress
        connection.close()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _dollars(amount: float | None) -> str:
    return "no known price" if amount is None else f"${amount:,.{2 if amount >= 0.1 else 4}f}"


def _estimate(found: Experiment) -> str:
    cap = "" if found.options["cap"] is None else f" The cap is ${found.options['cap']:,.2f}."
    calls = plural(found.estimate["calls"], "model call")
    return f"Estimated: {calls}, {_dollars(found.estimate['dollars'])}.{cap}"


def _report(summary: dict[str, Any]) -> Iterator[str]:
    yield f"{summary['tasks']}, {summary['mode']}; feedback: {summary['feedback']}. Intervals are 95%."
    for arm in summary["arms"]:
        line = f"{arm['title']:<24}{arm['accuracy']:>6.1%} ({arm['right']} of {arm['count']})"
        if paired := arm["versus_baseline"]:
            gain, low, high = (paired[name] * 100 for name in ("gain", "low", "high"))
            line += f"  {gain:+.0f} points ({low:+.0f} to {high:+.0f})"
            line += f"; {paired['fixed']} fixed, {paired['broken']} broken"
        if arm["graded_by"] == "model":
            line += "; judged by a model"
        if arm["unanswered"] or arm["learning_errors"]:
            line += f"; {arm['unanswered']} unanswered, {arm['learning_errors']} not learned from"
        yield line
        for dropped in arm["check"]["dropped"] if arm["check"] else []:
            said = excerpt(dropped["content"], 100) or ", ".join(dropped["targets"])
            broke = f"broke {len(dropped['broken'])} of {plural(dropped['tried'], 'task')}"
            yield f"  Dropped, as it {broke}: {dropped['op']} {said}"
    learning, request = summary["result"]["learning"], summary["result"]["per_request"]
    if learning["calls"]:
        yield f"Learning: {plural(learning['calls'], 'call')}, {_dollars(learning['cost'])}."
    yield f"Each request: {request['context_tokens']:,.0f} playbook tokens, {_dollars(request['cost'])}."
    yield f"In all: {plural(summary['spent']['calls'], 'call')}, {_dollars(summary['spent']['cost'])}."
