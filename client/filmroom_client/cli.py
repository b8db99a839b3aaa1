"""The `filmroom-client` command."""

import functools
import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from filmroom_client import tokens
from filmroom_client.blocking import Filmroom
from filmroom_client.claude_code import hooks, settings
from filmroom_client.contexts import choose_target
from filmroom_client.errors import FilmroomError
from filmroom_client.outbox import DAMAGED, Letter
from filmroom_client.transport import DEFAULT_URL, server_url
from filmroom_client.values import Stage

playbook_argument = click.argument("playbook")
url_option = click.option("--url", help=f"Filmroom's address. Default: FILMROOM_URL, or {DEFAULT_URL}.")
stage_option = click.option(
    "--stage", type=click.Choice(["staging", "production"]), help="Default: FILMROOM_STAGE, or production."
)
release_option = click.option("--release", type=click.IntRange(0), help="One release, in place of a stage.")
project_option = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="The project's folder. Default: this one.",
)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (FilmroomError, ValueError, OSError) as error:
            raise click.ClickException(str(error)) from error


def with_room(command: Callable[..., None]) -> Callable[..., None]:
    @playbook_argument
    @url_option
    @functools.wraps(command)
    def opened(playbook: str, url: str | None, **options: Any) -> None:
        # A token saved for this very server comes first: the environment's may be meant for another.
        token = tokens.saved(server_url(url), playbook)
        stage, release = options.pop("stage", None), options.pop("release", None)
        with Filmroom(playbook, url=url, token=token, stage=stage, release=release) as room:
            command(room, **options)

    return opened


@click.group(cls=Commands)
@click.version_option(package_name="filmroom-client")
def main() -> None:
    """Connect agents to a Filmroom server. The token comes from FILMROOM_TOKEN."""


@main.command()
@with_room
def status(room: Filmroom) -> None:
    """Check the connection, and list the reports kept on disk."""
    refused = room.outbox.refused()
    click.echo(f"{len(room.outbox.waiting())} waiting and {len(refused)} refused, in {room.folder}")
    for path in refused:
        try:
            letter = Letter.read(path)
            click.echo(f"  {path.name}: {letter.kind} {letter.run_id}: {letter.reason}")
        except DAMAGED:
            click.echo(f"  {path.name}: damaged")
    playbook = room.describe()
    click.echo(f"Connected to {room.playbook} at {room.url}, which is at release {playbook['release']}.")


@main.command()
@click.option("--refused", is_flag=True, help="Also try again those that the server refused.")
@with_room
def flush(room: Filmroom, refused: bool) -> None:
    """Send the reports kept on disk."""
    if refused:
        room.outbox.retry_refused()
    click.echo(f"Sent {room.flush()}.")
    if left := len(room.outbox.waiting() + room.outbox.refused()):
        raise click.ClickException(f"{left} still on disk: see `filmroom-client status {room.playbook}`.")


@main.command()
@stage_option
@release_option
@with_room
def mcp(room: Filmroom) -> None:
    """Serve the playbook over MCP, on standard input and output."""
    try:
        from filmroom_client import mcp_server
    except ImportError as error:
        raise click.ClickException(f"The MCP server needs `pip install 'mcp>=2,<3'`: {error}.") from error
    mcp_server.build(room).run()


@main.group("claude-code")
def claude_code() -> None:
    """Give Claude Code the playbook, and learn from its sessions."""


@claude_code.command()
@playbook_argument
@url_option
@project_option
@click.option("--shared", is_flag=True, help="Write .claude/settings.json, for the whole team.")
@stage_option
@release_option
def install(
    playbook: str, url: str | None, project: Path, shared: bool, stage: Stage | None, release: int | None
) -> None:
    """Add the hooks to .claude/settings.local.json. The token is saved outside the project."""
    url = server_url(url)
    options = [f"--{name}={value}" for name, value in choose_target(stage, release).items()]
    token = os.environ.get("FILMROOM_TOKEN") or tokens.saved(url, playbook) or ""
    if not token and sys.stdin.isatty():
        token = click.prompt("Token", hide_input=True, err=True)
    with Filmroom(playbook, url=url, token=token, timeout=15) as room:
        room.describe()
    click.echo(f"Added the hooks to {settings.install(project, playbook, url, shared, options)}.")
    click.echo(f"Saved the token in {tokens.save(url, playbook, token.strip())}.")
    click.echo(f"Each prompt, and each session's transcript, in this project now goes to {url}.")
    if shared and not shutil.which("filmroom-client"):
        click.echo("The hooks cannot run until filmroom-client is on PATH.", err=True)


@claude_code.command()
@playbook_argument
@project_option
def uninstall(playbook: str, project: Path) -> None:
    """Take the hooks out of the project's settings."""
    changed = settings.uninstall(project, playbook)
    if not changed:
        raise click.ClickException(f"{project.absolute()} has no hooks for {playbook}.")
    for path in changed:
        click.echo(f"Removed the hooks from {path}.")


@claude_code.command()
@with_room
@click.argument("transcript", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--session", help="The session's id. Default: the file's name.")
def send(room: Filmroom, transcript: Path, session: str | None) -> None:
    """Send a transcript's new turns, as the hook does when a session ends."""
    receipt = hooks.send(room, transcript, session or transcript.stem)
    if receipt and receipt.fate in ("refused", "lost"):
        raise click.ClickException(f"Run {receipt.run_id} was not stored. {receipt.reason}")
    click.echo(f"Run {receipt.run_id}: {receipt.fate}." if receipt else f"{transcript} has no new turns.")
    if receipt and receipt.fate == "sent":
        room.flush()


@claude_code.command(hidden=True)
@playbook_argument
@url_option
@stage_option
@release_option
def hook(playbook: str, url: str | None, stage: Stage | None, release: int | None) -> None:
    """Answer the event on standard input. It never exits with 2, which would erase the user's prompt."""
    event = json.loads(sys.stdin.buffer.read())
    token = tokens.saved(server_url(url), playbook)
    room = Filmroom(playbook, url=url, token=token, stage=stage, release=release)
    try:
        if event["hook_event_name"] == "UserPromptSubmit":
            click.echo(json.dumps(hooks.on_prompt(room, event)))
        elif event["hook_event_name"] == "SessionEnd":
            hooks.on_end(room, event)
    except (KeyError, TypeError) as error:
        raise click.ClickException(f"This is not one of Claude Code's hook events: {error!r}.") from error
    finally:
        room.outbox.close(0)  # A person is waiting; the end of the session sends what is kept.
