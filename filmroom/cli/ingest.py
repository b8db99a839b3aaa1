"""`filmroom ingest` and `filmroom outcomes`."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from agents import llm
from agents.jobs import reports
from agents.learning import estimates
from agents.llm import pauses, spending
from filmroom.cli import with_database
from filmroom.cli.progress import progress_bar
from playbooks import audit, catalog
from playbooks.actors import OPERATOR
from playbooks.errors import Invalid
from playbooks.models import Playbook
from playbooks.runs import backlog
from playbooks.runs.ingest import Tally, ingest_file, is_table
from playbooks.text import plural
from playbooks.traces import Flaw

TRACE_SUFFIXES = (".json", ".jsonl", ".ndjson")


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(
        [
            click.argument("slug"),
            click.argument(
                "files", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True)
            ),
            click.option(
                "--reflect",
                type=click.Choice(backlog.CHOICES),
                help="Which runs to reflect on, counting those of these files that were skipped before. "
                "Default: all new ones; on a terminal, a large import asks.",
            ),
            click.option(
                "--sample", type=click.IntRange(1), metavar="N", help="Reflect on a sample of N runs."
            ),
            click.option("--no-reflect", is_flag=True, help="The same as --reflect none."),
            click.option("--limit", type=click.IntRange(1), metavar="N", help="Read at most N runs in all."),
            click.option("--strict", is_flag=True, help="Exit with 1 if any line was refused."),
        ]
    ):
        command = option(command)
    return command


@click.command()
@_shared_options
@with_database
def ingest(slug: str, **options: Any) -> None:
    """Store the runs in trace files or folders of them, creating the playbook if needed.

    CSV and .xlsx are read as outcomes, and - is standard input. A bad line is reported and the rest load.
    """
    _load(functools.cache(lambda: catalog.ensure_playbook(slug, OPERATOR)), outcomes=False, **options)


@click.command()
@_shared_options
@with_database
def outcomes(slug: str, **options: Any) -> None:
    """Give stored runs their outcomes from a table with the columns run_id and success.

    The columns score, feedback, expected and source are optional.
    """
    playbook = catalog.get_playbook(slug)
    _load(lambda: playbook, outcomes=True, **options)


def _load(
    open_playbook: Callable[[], Playbook],
    *,
    outcomes: bool,
    files: tuple[Path, ...],
    reflect: str | None,
    sample: int | None,
    no_reflect: bool,
    limit: int | None,
    strict: bool,
) -> None:
    choices = {reflect, "sample" if sample else None, "none" if no_reflect else None} - {None}
    if len(choices) > 1:
        raise Invalid("--reflect, --sample and --no-reflect disagree. Give one of them.")
    total, failures = Tally(), []
    try:
        for file in sorted(_expanded(files), key=lambda file: is_table(file.name)):
            if limit is not None and total.read >= limit:
                break
            tally = _read(open_playbook, file, outcomes, limit - total.read if limit else None)
            total.add(tally)
            if cause := tally.failure:
                failures.append(cause if file.name in cause else f"{file}: {cause}")
            elif tally.formats:
                click.echo(f"{file.name}: read as {' and '.join(tally.formats)}; {tally}.", err=True)
    except KeyboardInterrupt:
        raise Invalid(
            "Interrupted. To store the rest and reflect, run it again with --reflect all."
        ) from None
    if total.read or not failures:
        click.echo(f"{total}.")
    if total.fresh:
        audit.record(open_playbook(), OPERATOR, "ingest", f"Read {plural(len(files), 'file')}: {total}")
    if total.runs:
        with reports.workers_settings():
            _reflect(open_playbook(), total, next(iter(choices), None), sample or backlog.SAMPLE)
    for failure in failures[:-1]:
        click.echo(failure, err=True)
    if failures:
        raise Invalid(failures[-1])
    if strict and total.refused:
        raise Invalid(f"{plural(total.refused, 'line')} could not be read.")


def _expanded(files: Iterable[Path]) -> Iterator[Path]:
    for file in files:
        if not file.is_dir():
            yield file
            continue
        inside = (
            path for path in sorted(file.rglob("*")) if path.is_file() and not path.name.startswith(".")
        )
        found = [path for path in inside if path.name.lower().removesuffix(".gz").endswith(TRACE_SUFFIXES)]
        if not found:
            raise Invalid(f"{file} holds no file that ends in {', '.join(TRACE_SUFFIXES)}.")
        yield from found


def _read(open_playbook: Callable[[], Playbook], file: Path, outcomes: bool, limit: int | None) -> Tally:
    try:
        stream: Any = click.open_file(file, "rb")
    except OSError as error:
        return Tally(error=f"{file}: {error.strerror}.")
    with stream, progress_bar(file.name) as advance:
        size = os.fstat(stream.fileno()).st_size if file.is_file() else 0

        def tell(tally: Tally, problem: Flaw | None) -> None:
            if problem:
                # The bar replaces sys.stderr so as to print above itself, and `err=True` would miss that.
                click.echo(f"{file.name}, {problem}", file=sys.stderr)
            elif sys.stderr.isatty():
                # A JSON document is read whole at the start, so its bytes are no measure of progress.
                done = stream.tell() if size else 0
                advance(done, size if done < size else None, f"{file.name}: {tally}")
            elif tally.read % 1000 == 0:
                click.echo(f"{file.name}: {tally} so far", err=True)

        return ingest_file(
            open_playbook, stream, file.name, OPERATOR, outcomes=outcomes, limit=limit, progress=tell
        )


def _reflect(playbook: Playbook, total: Tally, choice: str | None, sample: int) -> None:
    options = backlog.options(playbook, total.runs if choice else total.fresh, sample)
    if not options["all"]:
        return
    if choice is None and not playbook.reflect:
        click.echo("This playbook does not reflect on incoming runs; --reflect all overrides that.", err=True)
        return
    asks = choice is None and len(options["all"]) > backlog.LARGE and _on_a_terminal()
    shown = [choice or "all"]
    if asks or choice == "none":  # `--reflect none` is thus a way to see the costs before deciding.
        shown = ["all", *(name for name in ("failures", "sample") if options[name] != options["all"])]
    for name in shown:
        if options[name]:
            cost = estimates.estimate(playbook, options[name])
            line = f"Estimate for --reflect {name}: {plural(cost.runs, 'run')}, {cost} ({cost.models})."
            click.echo(f"{line} {cost.plan}".strip(), err=True)
    if asks:
        choice = click.prompt("Reflect on", type=click.Choice(backlog.CHOICES), default="all", err=True)
    if choice != "none":
        queued = backlog.queue(playbook, options[choice or "all"], OPERATOR, choice or "all")
        purpose = "for reflection" if playbook.reflects_on_all else "to be reflected on if they are chosen"
        click.echo(f"Queued {plural(queued, 'run')} {'for the screen' if playbook.screen else purpose}.")
        if queued:
            click.echo(_outlook(playbook), err=True)


def _outlook(playbook: Playbook) -> str:
    reason = llm.why_waiting(playbook)
    if not reports.running():
        own = (
            f"With this shell's settings: {reason}" if reason else "The estimate uses this shell's settings."
        )
        return f"They wait, since no worker is running. {own}"
    if reason := reason or " ".join(map(str, pauses.shown([playbook]))):
        return f"They wait. The worker says: {reason}"
    unpriced = ", ".join(spending.uncapped(playbook))
    warning = f" The daily cap does nothing for {unpriced}, whose price is unknown." if unpriced else ""
    return f"A worker is running, and starts on them now.{warning}"


def _on_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
