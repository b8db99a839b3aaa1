"""`filmroom user` and `filmroom token`."""

import sys

import click

from filmroom.accounts import people, tokens
from filmroom.accounts.models import PERSON_ROLES
from filmroom.cli import with_database
from playbooks import catalog
from playbooks.actors import OPERATOR, ROLES


@click.group()
def user() -> None:
    """Manage people."""


@user.command("create")
@click.argument("name")
@click.option("--role", type=click.Choice(PERSON_ROLES), required=True)
@click.option("--playbook", "slug", metavar="SLUG", help="Give the role in this playbook only.")
@with_database
def create_user(name: str, role: str, slug: str | None) -> None:
    """Create a person. The password is read from standard input, or asked for."""
    playbook = catalog.get_playbook(slug) if slug else None
    people.create_user(name, read_password(), role, OPERATOR, playbook)
    click.echo(f"Created {name} as {role}.")


@click.group()
def token() -> None:
    """Manage API tokens."""


@token.command("create")
@click.argument("name")
@click.option("--role", type=click.Choice(list(ROLES)), required=True)
@click.option(
    "--playbook", "slugs", metavar="SLUG", multiple=True, help="Narrow it to this playbook; repeatable."
)
@click.option("--days", type=int, help="Expire after this many days.")
@with_database
def create_token(name: str, role: str, slugs: tuple[str, ...], days: int | None) -> None:
    """Print a new token. It cannot be shown again."""
    click.echo(
        tokens.create_token(name, role, OPERATOR, [catalog.get_playbook(slug) for slug in slugs], days)
    )


def read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")
