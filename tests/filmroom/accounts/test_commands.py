import contextlib

import pytest
from click.testing import CliRunner

from filmroom.accounts import tokens
from filmroom.cli import main
from playbooks.actors import Actor
from tests.fixtures.pages import signed_in


@pytest.fixture
def command(db, monkeypatch):
    monkeypatch.setattr("filmroom.runtime.database.migrated", contextlib.nullcontext)
    return lambda *args, **options: CliRunner().invoke(main, args, **options)


def test_people_are_listed_and_given_roles(command, web, playbook):
    signed_in("rui", "viewer", playbook)
    command("user", "role", "rui", "reviewer", "--playbook", "support")
    assert command("user", "list").stdout == "ada\tactive\tadmin of all\nrui\tactive\treviewer of support\n"
    assert "last admin" in command("user", "role", "ada", "none").stderr


def test_taking_a_role_away_names_the_persons_tokens_or_revokes_them(command, web, playbook):
    signed_in("rui", "admin", playbook)
    tokens.create_token("deploy", "admin", Actor("rui", "admin"), [playbook])
    assert "1 token (deploy)" in command("user", "role", "rui", "viewer", "--playbook", "support").stdout
    command("user", "role", "rui", "none", "--playbook", "support", "--revoke-tokens")
    assert tokens.listed().get().state == "revoked"


def test_resetting_a_password_ends_the_persons_sessions(command, web):
    assert "too short" in command("user", "password", "ada", input="x\n").stderr
    assert command("user", "password", "ada", input="a new long phrase\n").exit_code == 0
    assert web.get("/").url.startswith("/login/")
    assert web.post("/login/", {"username": "ada", "password": "a new long phrase"}).status_code == 302


def test_a_listed_token_is_revoked_by_its_id(command, agent_api):
    listed = command("token", "list").stdout
    assert agent_api.token not in listed
    command("token", "revoke", listed.split("\t")[0])
    assert "revoked" in agent_api.get("", expect=401)["detail"]
    assert "no token" in command("token", "revoke", "9" * 30).stderr
