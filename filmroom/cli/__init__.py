"""The `filmroom` command. A command's module is imported only when it is called, so `--help` is quick."""

import functools
import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, ParamSpec, TypeVar

import click

from filmroom.runtime.errors import cause_of

P = ParamSpec("P")
R = TypeVar("R")


class Listed(NamedTuple):
    target: str  # "module:attribute", within this package.
    summary: str
    loads_django: bool = True  # Before the import, so that the module may import models at its top.


COMMANDS = {
    "serve": Listed("serve:serve", "Start everything: database, worker and web server.", False),
    "web": Listed("serve:web", "Run only a web server.", False),
    "worker": Listed("serve:worker", "Run only a worker.", False),
    "user": Listed("accounts:user", "Manage people."),
    "token": Listed("accounts:token", "Manage API tokens."),
    "import": Listed("playbook_files:import_", "Propose the entries of a playbook file."),
    "export": Listed("playbook_files:export", "Write a release as a file."),
    "ingest": Listed("ingest:ingest", "Store the runs in trace files."),
    "outcomes": Listed("ingest:outcomes", "Give stored runs their outcomes from a table."),
    "tasks": Listed("experiments:tasks", "Manage task sets."),
    "experiment": Listed("experiments:experiment", "Learn from a task set, or compare releases on one."),
    "migrate": Listed("operations:migrate", "Bring the database up to this version."),
    "backup": Listed("operations:backup", "Save the whole database to a file."),
    "restore": Listed("operations:restore", "Replace the database with a backup."),
    "doctor": Listed("operations:doctor", "Say what is wrong, and how to mend it."),
}


def with_database(command: Callable[P, R]) -> Callable[P, R]:
    """Run a command against a migrated database, starting the embedded servers if nobody has.

    Put it directly above the function, below click's decorators.
    """

    @functools.wraps(command)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        from filmroom.runtime.database import migrated

        with migrated():
            return command(*args, **kwargs)

    return wrapper


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, listed.summary) for name, listed in COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (listed := COMMANDS.get(cmd_name)):
            return None
        # Not setdefault: the shell may be set up for another Django project.
        os.environ["DJANGO_SETTINGS_MODULE"] = "filmroom.settings"
        if listed.loads_django:
            import_module("django").setup()
        module, attribute = listed.target.split(":")
        return getattr(import_module(f"{__name__}.{module}"), attribute)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            if (cause := cause_of(error)) is None:
                raise
            raise click.ClickException(cause) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="filmroom")
def main() -> None:
    """Review the lessons that your AI agents learn, before they go live."""
