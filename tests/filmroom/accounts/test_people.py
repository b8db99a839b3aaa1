"""Names that look alike, and the tokens of someone whose role is taken away."""

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from filmroom.accounts import people, tokens
from filmroom.accounts.models import Token
from playbooks import catalog
from playbooks.actors import OPERATOR, Actor
from playbooks.errors import Conflict
from tests.fixtures.pages import PASSWORD, assert_accessible, signed_in

PEOPLE = "/playbooks/support/settings/people/"
RUI = Actor("rui", "admin")


@pytest.mark.parametrize(("first", "second"), [("ada", "Ada"), ("émile", "ÉMILE"), ("strauß", "STRAUSS")])
def test_a_username_is_taken_in_any_case(db, first, second):
    people.create_user(first, PASSWORD, "viewer", OPERATOR)
    with pytest.raises(Conflict, match="is taken"):
        people.create_user(second, PASSWORD, "viewer", OPERATOR)


def test_a_pair_that_exists_already_signs_in_as_two_people(db, client):
    for name in ("ada", "Ada"):
        User.objects.create_user(name, password=f"{name} {PASSWORD}")
    for name in ("ada", "Ada"):
        client.post("/login/", {"username": name, "password": f"{name} {PASSWORD}"})
        assert client.get("/").context["user"].username == name


@pytest.fixture
def made(playbook):
    """The ids of the tokens that rui, an admin of two playbooks, has made."""
    other = catalog.create_playbook("other", OPERATOR)
    people.set_role(
        people.create_user("rui", PASSWORD, "admin", OPERATOR, playbook), "admin", OPERATOR, other
    )
    reach = {"deploy": [playbook], "bot": [playbook], "both": [playbook, other], "elsewhere": [other]}
    for name, playbooks in reach.items():
        tokens.create_token(name, "agent" if name == "bot" else "admin", RUI, playbooks)
    return dict(Token.objects.values_list("name", "pk"))


def revoked():
    return sorted(Token.objects.exclude(revoked_at=None).values_list("name", flat=True))


@pytest.mark.parametrize("role", ["", "viewer"])
def test_a_playbooks_admin_revokes_only_tokens_that_reach_no_further(playbook, made, role):
    sam = signed_in("sam", "admin", playbook)
    sent = {"person": "rui", "role": role, "revoke": list(made.values())}
    answer = sam.post(f"{PEOPLE}role/", sent, follow=True)
    assert revoked() == ["bot", "deploy"]
    assert "Still working, and made by them: 1 token (both)." in answer.text


def test_nothing_is_revoked_unasked_or_from_someone_who_stays_admin(web, made):
    web.post(f"{PEOPLE}role/", {"person": "rui", "role": "admin", "revoke": list(made.values())})
    answer = web.post(f"{PEOPLE}role/", {"person": "rui", "role": ""}, follow=True)
    assert revoked() == []
    assert "3 tokens (both, bot, deploy)" in answer.text


def test_removing_a_person_offers_their_tokens_ticked(visit, made):
    page = visit("/playbooks/support/settings/tokens/")
    expect(page.get_by_text("Made by rui")).to_have_count(3)
    page.goto(PEOPLE)
    expect(page.get_by_text("Revoke the tokens")).to_be_hidden()
    page.get_by_label("Role of rui").select_option("")
    expect(page.locator("[name=revoke]:checked:visible")).to_have_count(3)
    assert_accessible(page)
    page.get_by_role("checkbox", name="bot agent").uncheck()
    page.get_by_role("button", name="Save the role of rui").click()
    expect(page.locator("#toasts")).to_contain_text("Revoked 2 tokens")
    assert revoked() == ["both", "deploy"]
