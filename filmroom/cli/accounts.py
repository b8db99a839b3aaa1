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


@user.command("list")
@with_database
def list_users() -> None:
    """Print each person's name, state and roles, separated by tabs."""
    for person in people.listed():
        roles = ", ".join(f"{each.role} of {each.playbook or 'all'}" for each in person.memberships.all())
        click.echo("\t".join([person.username, "active" if person.is_active else "deactivated", roles]))


@user.command("password")
@click.argument("name")
@with_database
def reset_password(name: str) -> None:
    """Set a person's password and sign them out. It is read from standard input, or asked for."""
    people.set_password(people.get_user(name), read_password(), OPERATOR)
    click.echo(f"Set the password of {name}.")


@user.command("role")
@click.argument("name")
@click.argument("role", type=click.Choice([*PERSON_ROLES, "none"]))
@click.option("--playbook", "slug", metavar="SLUG", help="In this playbook only.")
@click.option("--revoke-tokens", is_flag=True, help="On lowering a role, revoke the tokens that they made.")
@with_database
def set_role(name: str, role: str, slug: str | None, revoke_tokens: bool) -> None:
    """Give a person a role, or take it away with `none`."""
    playbook = catalog.get_playbook(slug) if slug else None
    person = people.get_user(name)
    revoke = [each.pk for each in tokens.made_by([person.username], playbook) if revoke_tokens]
    click.echo(people.change_role(person, None if role == "none" else role, OPERATOR, playbook, revoke))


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


@token.command("list")
@with_database
def list_tokens() -> None:
    """Print each token's id, name, first characters, role, state and reach, separated by tabs."""
    for each in tokens.listed():
        reach = ", ".join(map(str, each.playbooks.all())) if each.narrowed else "all playbooks"
        click.echo("\t".join([str(each.pk), each.name, each.hint, each.role, each.state, reach]))


@token.command("revoke")
@click.argument("token_id", metavar="ID", type=int)
@with_database
def revoke_token(token_id: int) -> None:
    """Stop a token from working. `filmroom token list` shows the ids."""
    found = tokens.get_token(token_id)
    tokens.revoke(found, OPERATOR)
    click.echo(f"Revoked the {found}.")


def read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")
