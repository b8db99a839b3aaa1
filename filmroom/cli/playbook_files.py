"""`filmroom import` and `filmroom export`."""

from pathlib import Path

import click

from filmroom.cli import with_database
from filmroom.cli.progress import progress_bar
from playbooks import catalog, exporting, formats, importing, similarity
from playbooks.actors import OPERATOR
from playbooks.text import plural


@click.command("import")
@click.argument("slug")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--approve", is_flag=True, help="Publish it as a release, with no review.")
@click.option("--confirm", is_flag=True, help="Publish even if that removes much of the playbook.")
@with_database
def import_(slug: str, file: Path, approve: bool, confirm: bool) -> None:
    """Propose a playbook file's entries, creating the playbook if needed."""
    outline = formats.read_playbook(file.read_bytes(), file.name)
    for warning in outline.warnings:
        click.echo(f"{file.name}: {warning}", err=True)
    playbook = catalog.ensure_playbook(slug, OPERATOR)
    imported = importing.import_outline(
        playbook, outline, file.name, OPERATOR, approve=approve, confirm=confirm
    )
    with progress_bar("Embedding") as advance:
        similarity.embed_missing(playbook, advance)
    found = f"{plural(len(outline.items), 'entry', 'entries')} in {plural(len(outline.sections), 'section')}"
    click.echo(f"Read {found}: {imported.plan}.")
    if imported.release:
        click.echo(f"Published {imported.release}.")
    elif imported.batch:
        click.echo(f"Review them at /playbooks/{slug}/inbox/.")


@click.command()
@click.argument("slug")
@click.option("--format", "format_", type=click.Choice(["ace"]), default="ace", show_default=True)
@click.option("--release", type=click.IntRange(0), help="Default: the live one.")
@with_database
def export(slug: str, format_: str, release: int | None) -> None:
    """Write a release to standard output."""
    outline = exporting.outline_of(catalog.get_playbook(slug), release)
    click.echo(formats.write_ace(outline).encode(), nl=False)
