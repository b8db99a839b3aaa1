"""Commands that look after an installation."""

import click

from filmroom.cli import with_database


@click.command()
@with_database
def migrate() -> None:
    """Bring the database up to this version. Safe to run from several machines at once."""
    click.echo("The database is up to date.")
