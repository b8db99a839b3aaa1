"""A form that is sent twice happens once."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone
from playwright.sync_api import expect

from filmroom.accounts.models import Invitation, Receipt, Token
from filmroom.web import repeats
from playbooks import catalog
from playbooks.actors import OPERATOR
from tests.fixtures.pages import signed_in

P = "/playbooks/support"
KEYED = {"HX-Request": "true", "Idempotency-Key": "one"}


def make_token(client, headers=KEYED, **fields):
    return client.post(
        f"{P}/settings/tokens/new/", {"name": "bot", "role": "agent", **fields}, headers=headers
    )


def test_the_second_send_gets_the_first_answer_which_is_not_stored_in_clear(web):
    first, second = make_token(web), make_token(web)
    assert (second.status_code, second.text, Token.objects.count()) == (200, first.text, 1)
    secret = re.search(r"fr_[\w-]{40,}", first.text)[0]
    assert secret not in str(Receipt.objects.values().get())


def test_another_key_other_fields_another_person_or_no_key_make_a_new_write(web):
    make_token(web)
    make_token(web, KEYED | {"Idempotency-Key": "two"})
    make_token(web, name="other")
    make_token(signed_in("bob", "admin"))
    make_token(web, {})
    make_token(web, {})
    assert Token.objects.count() == 6


def test_a_refused_send_does_not_use_up_its_key(web):
    catalog.create_playbook("fresh", OPERATOR)
    assert web.post("/new/", {"name": "Fresh"}, headers=KEYED).status_code == 409
    catalog.get_playbook("fresh").delete()
    assert "/fresh/" in web.post("/new/", {"name": "Fresh"}, headers=KEYED)["HX-Redirect"]


def test_a_plain_form_carries_its_own_key(web):
    key = re.findall(r'name="idempotency_key" value="(.+?)"', web.get("/").text)[-1]
    answers = [web.post("/new/", {"name": "Fresh", "idempotency_key": key}) for _ in range(2)]
    assert [(each.status_code, each["Location"]) for each in answers] == [(302, answers[0].url)] * 2


def test_old_receipts_are_deleted(web):
    make_token(web)
    Receipt.objects.update(created_at=timezone.now() - repeats.KEPT_FOR)
    make_token(web, name="other")
    assert Receipt.objects.count() == 1


def test_sends_at_the_same_moment_make_one_write(transactional_db, web):
    def send(_):
        client = Client()
        client.cookies["sessionid"] = web.cookies["sessionid"].value
        try:
            return make_token(client).text
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(send, range(4)))) == 1
    assert Token.objects.count() == 1


def click_twice(page, name, gap):
    """At one spot, as a hand does, whatever has happened to the page in between."""
    box = page.get_by_role("button", name=name).last.bounding_box()
    for pause in (gap, 1500):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        page.wait_for_timeout(pause)


@pytest.mark.parametrize("gap", [0, 300])
def test_double_clicks_make_one_token_one_invitation_and_one_entry(visit, playbook, gap):
    page = visit(f"{P}/settings/tokens/")
    page.fill("[name=name]", "bot")
    click_twice(page, "Create", gap)
    expect(page.locator("#new-token")).to_contain_text("fr_")
    assert Token.objects.count() == 1

    page.goto(f"{P}/settings/people/")
    for count in (1, 2):  # The form stays on the page, and a later click is a new invitation.
        click_twice(page, "link", gap)
        expect(page.get_by_role("button", name="Revoke")).to_have_count(count)
        assert Invitation.objects.count() == count

    page.goto(f"{P}/entries/")
    page.locator("[hx-get$='/edit/']").first.click()
    page.fill("#dialog [name=content]", "Greet the customer.")
    click_twice(page, "Publish", gap)
    expect(page.locator("main")).to_contain_text("Greet the customer.")
    assert playbook.entries.count() == 1


def test_a_retry_after_a_lost_answer_shows_the_token_that_was_made(visit, playbook):
    def lose_answer(route):
        route.fetch()
        route.abort()

    page = visit(f"{P}/settings/tokens/")
    page.route("**/tokens/new/", lose_answer, times=1)
    page.fill("[name=name]", "bot")
    page.get_by_role("button", name="Create").click()
    expect(page.locator("main")).to_contain_text("could not be reached")
    page.get_by_role("button", name="Create").click()
    expect(page.locator("#new-token pre").first).to_contain_text(Token.objects.get().hint)
    assert Token.objects.count() == 1


def test_a_wrong_old_password_is_shown_on_the_form(web):
    sent = {"old_password": "wrong", "new_password1": "a", "new_password2": "a", "idempotency_key": "k"}
    assert "old password was entered incorrectly" in web.post("/password/", sent).text
