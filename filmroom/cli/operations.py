"""Commands that look after an installation."""

import sys
from pathlib import Path

import click

from filmroom.cli import with_database
from filmroom.runtime import backups, database
from filmroom.runtime.embedded import POSTGRES
from filmroom.runtime.leases import servers
from filmroom.runtime.processes import say


@click.command()
@with_database
def migrate() -> None:
    """Bring the database up to this version. Safe to run from several machines at once."""
    click.echo("The database is up to date.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def backup(file: Path) -> None:
    """Save the whole database to FILE, as of one moment. Filmroom may keep running."""
    with servers(POSTGRES):  # Without migrating: this is what one runs before an upgrade.
        backups.back_up(file)
    click.echo(f"Saved {file} ({file.stat().st_size / 1e6:.1f} MB).")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--yes", is_flag=True, help="Do not ask, even on a terminal.")
def restore(file: Path, yes: bool) -> None:
    """Replace the whole database with the backup FILE.

    What it held before is first saved in the backups folder of FILMROOM_HOME.
    """
    with servers(POSTGRES):
        if not yes and sys.stdin.isatty() and backups.holds_filmroom():
            click.confirm(f"Replace all playbooks, runs and users with {file}?", abort=True, err=True)
        say(f"Restoring {file}")
        with database.schema_lock():
            saved = backups.restore(file)
        click.echo(f"Restored {file}.")
        if saved:
            click.echo(f"What it replaced is saved in {saved}")
        database.migrate()


@click.command()
@click.option("--call-models", is_flag=True, help="Also make one tiny paid call for each kind of reply.")
def doctor(call_models: bool) -> None:
    """Check the installation, and say how to mend what is wrong. Exits with 1 on a fault."""
    from filmroom.runtime.doctor import examine

    faults = []
    for finding in examine(call_models):
        colour = {"ok": "green", "warning": "yellow", "fault": "red"}[finding.level]
        click.echo(f"{click.style(f'{finding.level:8}', fg=colour)}{finding.subject:12}{finding.text}")
        if finding.cure:
            click.echo(f"{'':20}{finding.cure}")
        if finding.level == "fault":
            faults.append(f"{finding.subject}: {finding.text}")
    if faults:
        raise click.ClickException(faults[0])
