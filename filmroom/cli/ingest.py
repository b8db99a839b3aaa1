"""`filmroom ingest`."""

from functools import partial
from pathlib import Path

import click

from filmroom.cli import with_database
from playbooks import catalog, ingesting
from playbooks.actors import OPERATOR
from playbooks.errors import Invalid, Refused
from playbooks.text import plural
from playbooks.traces import Problem, read_traces


@click.command()
@click.argument("slug")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--no-reflect", is_flag=True, help="Store the runs without reflecting on them.")
@click.option("--limit", type=click.IntRange(1), help="Read at most this many runs in all.")
@with_database
def ingest(slug: str, files: tuple[Path, ...], no_reflect: bool, limit: int | None) -> None:
    """Store the runs in trace files, creating the playbook if needed."""
    playbook = catalog.ensure_playbook(slug, OPERATOR)
    tally = ingesting.Tally()
    for file in files:
        with file.open("rb") as stream:
            try:
                ingesting.ingest(
                    playbook,
                    read_traces(stream, file.name),
                    OPERATOR,
                    reflect=False if no_reflect else None,
                    limit=limit,
                    tally=tally,
                    progress=partial(_tell, file),
                )
            except Refused as error:
                raise Invalid(f"{file}: {error} So far: {tally}.") from None
    click.echo(f"{tally}.")
    if tally.refused:
        first = tally.problems[0]
        raise Invalid(
            f"Could not read {plural(tally.refused, 'run')}; the first is {first.where}: {first.message}"
        )


def _tell(file: Path, tally: ingesting.Tally, problem: Problem | None) -> None:
    if problem:
        click.echo(f"{file.name}, {problem.where}: {problem.message}", err=True)
    elif (tally.stored + tally.known) % 100 == 0:
        click.echo(f"{file.name}: {tally} so far", err=True)
