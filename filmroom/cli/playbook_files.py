"""`filmroom import` and `filmroom export`."""

from pathlib import Path

import click
from django.db import transaction

from filmroom.cli import with_database
from filmroom.cli.progress import progress_bar
from playbooks import catalog, formats
from playbooks.actors import OPERATOR
from playbooks.errors import Invalid
from playbooks.models import Playbook
from playbooks.review import similarity
from playbooks.rollout import mentions
from playbooks.text import plural
from playbooks.transfer import exports, imports
from playbooks.transfer.plans import Options


@click.command("import")
@click.argument("slug")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--approve", is_flag=True, help="Publish it as a release, with no review.")
@click.option("--confirm", is_flag=True, help="Publish even if that removes much of the playbook.")
@click.option("--source", default="", help="The earlier import that this is a later version of, if it moved.")
@click.option("--overwrite", is_flag=True, help="Let the file undo what was changed or rejected here since.")
@click.option("--pin", is_flag=True, help="Its entries are policy: always served, and never withheld.")
@with_database
def import_(
    slug: str, file: Path, approve: bool, confirm: bool, source: str, overwrite: bool, pin: bool
) -> None:
    """Propose the entries of a playbook file, folder or zip file, creating the playbook if needed.

    With --approve, a Filmroom archive brings its settings and history into a playbook that has no release.
    """
    name = file.resolve().name if file.is_dir() else file.name
    if file.is_dir():
        outline = formats.read_playbook_folder(file)
    else:
        outline = formats.read_playbook(file.read_bytes(), name)
    for warning in outline.warnings:
        click.echo(f"{name}: {warning}", err=True)
    options = Options(_locate(file), source=source, overwrite=overwrite, pin=pin)
    with transaction.atomic():  # A refused import leaves no empty playbook behind.
        playbook = catalog.ensure_playbook(slug, OPERATOR)
        imported = imports.import_outline(
            playbook, outline, name, OPERATOR, approve=approve, confirm=confirm, options=options
        )
    with progress_bar("Embedding") as advance:
        similarity.embed_missing(playbook, advance)
    for warning in (*imported.warnings, *mentions.warn_of_file(playbook, outline)):
        click.echo(warning, err=True)
    if imported.plan.is_new_source and imported.plan.namesakes:
        click.echo("To import it as a later version of a file, name that file with --source.", err=True)
    if imported.plan.kept or imported.plan.disputed:
        click.echo("To let the file win, add --overwrite.", err=True)
    found = f"{plural(len(outline.items), 'entry', 'entries')} in {plural(len(outline.sections), 'section')}"
    click.echo(f"Read {found}: {imported}.")
    if imported.release:
        click.echo(f"Published {imported.release}.")
    if imported.plan.disputed or (imported.batch and not imported.release):
        click.echo(f"Review {'the rest' if imported.release else 'them'} at /playbooks/{slug}/inbox/.")


def _locate(file: Path) -> str:
    """Its path from its repository's name on, which is the same in every checkout; or else its whole path."""
    path = file.resolve()
    root = next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)
    return (path.relative_to(root.parent) if root else path).as_posix()


@click.command()
@click.argument("slug")
@click.option("--format", "format_", type=click.Choice(exports.ALL_FORMATS), default="ace", show_default=True)
@click.option("--release", type=click.IntRange(0), help="Default: the live one. json holds them all.")
@click.option("--out", type=click.Path(path_type=Path), help="A file to write; for skills, a folder.")
@with_database
def export(slug: str, format_: str, release: int | None, out: Path | None) -> None:
    """Write a release to standard output or a file, or the whole playbook with its history as json."""
    if format_ == "skills" and out is None:
        raise Invalid("Skills are folders, so say where they go with --out FOLDER.")
    playbook = catalog.get_playbook(slug)
    if out and format_ == "skills":
        _write_skills(playbook, release, out)
        return
    file = exports.export(playbook, format_, release)
    if out is None:
        click.echo(file.data, nl=False)
        return
    path = out / file.name if out.is_dir() else out
    path.write_bytes(file.data)
    click.echo(f"Wrote {path}.")


def _write_skills(playbook: Playbook, release: int | None, folder: Path) -> None:
    files = formats.write_skills(exports.outline_of(playbook, release))
    folder.mkdir(parents=True, exist_ok=True)
    paths = {folder / name: text for name, text in files.items()}
    # A skills folder also holds the team's own, which may have the same name as one of these.
    ours = {path for path in folder.glob("*/SKILL.md") if formats.is_exported_skill(path.read_bytes())}
    if theirs := sorted(path for path in paths.keys() - ours if path.exists()):
        raise Invalid(
            f"{theirs[0]} exists, and Filmroom did not write it. Move it, or choose another folder."
        )
    for path, text in paths.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
    for path in sorted(ours - paths.keys()):
        click.echo(f"{path} is from another export. Delete it if it is out of date.", err=True)
    click.echo(f"Wrote {plural(len(files), 'skill')} to {folder}.")
