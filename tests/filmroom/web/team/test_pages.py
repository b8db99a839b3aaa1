import csv
import io
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from filmroom.accounts import invitations, people, tokens
from filmroom.accounts.models import Invitation, Token
from playbooks import audit, catalog
from playbooks.actors import OPERATOR, Actor
from playbooks.errors import Conflict
from playbooks.runs import evidence
from tests.fixtures.pages import PASSWORD, assert_accessible, read_form, signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, report

PEOPLE = "/playbooks/support/settings/people/"
RUNS = "/playbooks/support/runs/"


def link_from(client, page, role="reviewer", **fields):
    return re.search(r"/join/[\w-]+/", client.post(f"{page}invite/", {"role": role, **fields}).text)[0]


def test_a_new_person_joins_one_playbook_by_a_link_that_works_once(web, client):
    catalog.create_playbook("billing", ADMIN)
    link = link_from(web, PEOPLE)
    client.post(link, {"username": "rui", "password": PASSWORD})
    assert client.get(RUNS).status_code == 200
    assert client.get("/playbooks/billing/runs/").status_code == 404
    assert Client().get(link).status_code == 404


def test_someone_with_an_account_accepts_and_is_never_demoted_by_it(web):
    rui = signed_in("rui", "viewer", catalog.create_playbook("billing", ADMIN))
    link = link_from(web, PEOPLE, "admin")
    assert "Accept as rui" in rui.get(link).text
    assert rui.get(PEOPLE).status_code == 404
    rui.post(link)
    weaker = link_from(rui, PEOPLE, "viewer")
    assert rui.post(weaker).status_code == 409
    assert rui.get(PEOPLE).status_code == 200
    assert Client().get(weaker).status_code == 200


def test_revoked_and_expired_invitations_stop_working(web, client):
    revoked, expired = link_from(web, PEOPLE, note="Rui"), link_from(web, PEOPLE, note="Sam")
    Invitation.objects.filter(note="Sam").update(expires_at=timezone.now() - timedelta(seconds=1))
    web.post(f"{PEOPLE}uninvite/", {"invitation": Invitation.objects.get(note="Rui").pk})
    assert [client.get(link).status_code for link in (revoked, expired)] == [404, 404]


def test_a_playbooks_admin_reaches_neither_the_sites_invitations_nor_its_other_people(web, playbook):
    link = link_from(web, "/site/people/")
    signed_in("sam", "viewer", catalog.create_playbook("billing", ADMIN))
    rui = signed_in("rui", "admin", playbook)
    assert rui.post(f"{PEOPLE}uninvite/", {"invitation": Invitation.objects.get().pk}).status_code == 404
    assert rui.post(f"{PEOPLE}role/", {"person": "sam", "role": "viewer"}).status_code == 404
    assert ">sam<" not in rui.get(PEOPLE).text
    assert Client().get(link).status_code == 200


def test_losing_a_role_takes_effect_at_once_and_voids_their_links(web, playbook):
    rui = signed_in("rui", "admin", playbook)
    kept = link_from(rui, PEOPLE, "admin")
    web.post(f"{PEOPLE}role/", {"person": "rui", "role": "viewer"})
    assert (rui.get(PEOPLE).status_code, rui.post(kept).status_code) == (403, 404)
    web.post(f"{PEOPLE}role/", {"person": "rui", "role": ""})
    assert rui.get(RUNS).status_code == 404


def test_deactivating_ends_sessions_and_tokens_but_not_agents(web):
    rui = signed_in("rui", "admin")
    for role in ("admin", "agent"):
        tokens.create_token(role, role, Actor("rui", "admin"))
    said = web.post("/site/people/active/", {"person": "rui"}, follow=True).text
    assert "best replaced: 1 agent token" in said
    assert {token.role: token.state for token in Token.objects.all()} == {
        "admin": "revoked",
        "agent": "active",
    }
    assert rui.get(RUNS).url.startswith("/login/")
    assert rui.post("/login/", {"username": "rui", "password": PASSWORD}).status_code == 200
    web.post("/site/people/active/", {"person": "rui", "active": "1"})
    assert rui.post("/login/", {"username": "rui", "password": PASSWORD}).status_code == 302


def test_deactivating_offers_to_revoke_the_tokens_of_agents_too(web):
    signed_in("rui", "admin")
    tokens.create_token("bot", "agent", Actor("rui", "admin"))
    offered = read_form(web.get("/site/people/").text, "/site/people/active/", ":has([value=rui])")
    assert "Revoked 1 token" in web.post("/site/people/active/", offered, follow=True).text
    assert Token.objects.get().state == "revoked"


@pytest.mark.parametrize(("path", "role"), [("role", "viewer"), ("role", ""), ("active", "")])
def test_the_last_admin_stays(web, path, role):
    assert "last admin" in web.post(f"/site/people/{path}/", {"person": "ada", "role": role}).text
    assert web.get("/site/people/").status_code == 200


def test_two_admins_demoting_each_other_at_once_leave_one(transactional_db):
    def demote(user):
        try:
            people.set_role(user, "viewer", OPERATOR)
        except Conflict:
            return "refused"
        finally:
            connection.close()

    both = [people.create_user(name, PASSWORD, "admin", OPERATOR) for name in ("ada", "rui")]
    for _ in range(5):
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(demote, both)).count("refused") == 1
        for user in both:
            people.set_role(user, "admin", OPERATOR)


def test_a_site_token_reaches_the_ticked_playbooks_until_revoked(web, client):
    catalog.create_playbook("billing", ADMIN)
    made = web.post("/site/tokens/new/", {"name": "bot", "role": "agent", "playbooks": ["billing"]})
    headers = {"Authorization": "Bearer " + re.search(r"fr_[\w-]{40,}", made.text)[0]}

    def statuses():
        return [
            client.get(f"/api/v1/playbooks/{s}", headers=headers).status_code for s in ("billing", "support")
        ]

    assert statuses() == [200, 404]
    web.post(f"/site/tokens/{Token.objects.get().pk}/revoke/")
    assert statuses() == [401, 401]


def test_the_audit_trail_names_entries_and_problems_by_their_words(web, playbook):
    add_entry(catalog.create_playbook("billing", ADMIN), "Another playbook's, with the same key.")
    entry = add_entry(playbook, "Ask <b>first</b>.")
    problem = playbook.problems.create(title="Refunds twice")
    run = report(playbook, serve=True, id="first")
    evidence.overrule(run, entry, "harmful", ADMIN)
    audit.record(playbook, ADMIN, "problem", f"Merged problem 987654 into {problem}")
    audit.record(playbook, ADMIN, "reject", f"Rejected one ({problem} is another matter)")
    for path in ("/playbooks/support/settings/audit/", "/site/audit/"):
        said = BeautifulSoup(web.get(path).text, "html.parser").select("td .prose")[:3]
        assert [each.text for each in said] == [
            f"Rejected one ({problem} is another matter)",
            "Merged problem 987654 into “Refunds twice”",
            "Judged “Ask <b>first</b>” harmful in run first",
        ]
        assert said[2].a["href"] == f"/playbooks/support/entries/{entry.key}/"
        assert f"Judged {entry.key} harmful" in web.get(f"{path}csv/").text


def test_the_audit_trail_filters_and_exports_text_as_text(web, playbook):
    audit.record(playbook, Actor("rui", "reviewer"), "reject", '=HYPERLINK("x") <script>退款')
    audit.record(playbook, Actor("rui", "reviewer"), "edit", "Edited one")
    audit.record(catalog.create_playbook("billing", ADMIN), Actor("rui", "reviewer"), "reject", "Elsewhere")
    query = {"person": "rui", "action": "reject"}
    page = web.get("/playbooks/support/settings/audit/", query).text
    assert "&lt;script&gt;退款" in page
    assert "Edited one" not in page
    assert "Elsewhere" not in page
    exported = web.get("/site/audit/csv/", query).content.decode("utf-8-sig")
    assert [(row["playbook"], row["summary"]) for row in csv.DictReader(io.StringIO(exported))] == [
        ("billing", "Elsewhere"),
        ("support", '\'=HYPERLINK("x") <script>退款'),
    ]


def test_pages_cost_the_same_queries_for_one_row_and_several(web, playbook):
    def grow_and_count(numbers):
        for n in numbers:
            signed_in(f"p{n}", "viewer", playbook)
            tokens.create_token(f"t{n}", "agent", ADMIN, [playbook])
            invitations.invite("viewer", ADMIN, playbook)
            add_entry(playbook, f"Rule {n}.")
        with CaptureQueriesContext(connection) as queries:
            for path in (PEOPLE, "/site/people/", "/site/tokens/", "/site/audit/", "/site/audit/csv/"):
                assert web.get(path).status_code == 200
        return len(queries)

    assert grow_and_count([0]) == grow_and_count([1, 2, 3])


def test_inviting_and_changing_roles_in_a_browser(visit):
    playbook = catalog.create_playbook("support", ADMIN)
    signed_in("rui", "viewer", playbook)
    page = visit(PEOPLE)
    page.get_by_label("Whom it is for").fill("Sam")
    page.get_by_role("button", name="Make a link").click()
    expect(page.locator("#invitations")).to_contain_text("Sam")
    assert_accessible(page)
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#toasts")).to_contain_text("no longer works")
    page.get_by_role("combobox", name="Role of rui").select_option("reviewer")
    page.get_by_role("button", name="Save the role of rui").click()
    expect(page.locator("#toasts")).to_contain_text("Made rui reviewer.")
    for path in ("/site/people/", "/site/tokens/", "/site/audit/"):
        page.goto(path)
        assert_accessible(page)
