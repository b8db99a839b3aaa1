import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from agents.gate.fields import payloads, training
from agents.gate.fields.rules import rule_proposals
from playbooks.serving import snapshots
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import fresh, propose
from tests.fixtures.tool_payloads import ORDER, add_rule, order, report_order

RULES, INBOX = "/playbooks/support/gate/fields/", "/playbooks/support/inbox/"


def marked(page, tag):
    return [html.unescape(text) for text in re.findall(f"<{tag}>(.*?)</{tag}>", page)]


@pytest.fixture
def proposed(playbook):
    for number in range(2, 8):
        report_order(
            playbook, number, {**order(number), "title": "<script>alert(1)</script>"} if number == 7 else None
        )
    training.train(playbook)
    rule_proposals.propose_rules(playbook)
    return playbook.deltas.get()


def test_the_inbox_strikes_out_fields_in_a_real_payload_with_the_saving_and_a_replay(web, proposed):
    page = web.get(INBOX).text
    assert '"served_by": "replica-7"' in marked(page, "del")
    assert "SPRING7X" in page and not any("SPRING7X" in line for line in marked(page, "del"))
    assert "Replay over 6 past runs" in page and "0 of 6" in page and "Characters saved" in page
    assert "<script>alert" not in page


def test_a_persons_rule_is_replayed_on_request_and_says_why_a_field_stays(web, playbook):
    report_order(playbook, 2)
    form = {"tool": " get_order ", "action": "drop", "paths": "$.order_id\r\n\r\n $.debug "}
    page = web.post(f"{RULES}propose/", form, follow=True).text
    assert "kept: it is an identifier" in page and "Replaying past runs" in page
    delta = playbook.deltas.pending().get()
    assert "Replay over 1 past run" in web.get(f"{RULES}deltas/{delta.pk}/replay/").text


def test_without_runs_a_recent_payload_is_shown_redacted(web, playbook):
    propose(playbook, op="field_rule", tool="get_order", paths=["$.region"], action="protect")
    assert "nothing to show this rule on" in web.get(INBOX).text
    payloads.filter_payload(playbook, "get_order", {**ORDER, "api_key": "sk-ant-" + "a1" * 20})
    page = web.get(INBOX).text
    assert marked(page, "mark") == ['"region": "eu-west"'] and "a1a1a1" not in page


def test_the_gate_page_leads_to_the_rules(web):
    assert f'href="{RULES}"' in web.get("/playbooks/support/gate/").text


def test_a_path_that_selects_nothing_is_pointed_out(web, playbook):
    report_order(playbook, 2)
    propose(playbook, op="field_rule", tool="get_order", paths=["$.degub"], action="drop")
    assert "select nothing" in web.get(INBOX).text


@pytest.mark.parametrize(("paths", "cause"), [(" ", "at least one field"), ("debug", "not a JSONPath")])
def test_a_bad_rule_is_refused_with_its_cause(web, paths, cause):
    answer = web.post(f"{RULES}propose/", {"tool": "t", "action": "drop", "paths": paths})
    assert answer.status_code == 422 and cause in answer.text


def test_a_reviewer_removes_a_rule_and_a_viewer_cannot(web, playbook):
    key = fresh(add_rule(playbook, "drop", "$.debug")).entry.key
    viewer = signed_in("vic", "viewer")
    assert "$.debug" in viewer.get(RULES).text and "Propose a rule" not in viewer.get(RULES).text
    assert viewer.post(f"{RULES}{key}/remove/").status_code == 403
    assert f"Removed {key}" in web.post(f"{RULES}{key}/remove/", follow=True).text
    assert snapshots.current(fresh(playbook)).field_rules == {}
    assert web.post(f"{RULES}{key}/remove/").status_code == 404


def test_the_page_costs_the_same_queries_however_many_tools_and_rules(web, playbook):
    def queries():
        web.get(RULES)
        with CaptureQueriesContext(connection) as made:
            assert web.get(RULES).status_code == 200
        return len(made)

    counts = []
    for tools in (["a"], ["b", "c", "d/e f"]):
        for tool in tools:
            add_rule(playbook, "drop", "$.debug", tool=tool)
            payloads.filter_payload(playbook, tool, ORDER)
        counts.append(queries())
    assert counts[0] == counts[1]


def test_a_reviewer_trims_a_proposal_approves_it_and_protects_a_ticked_field(visit, proposed):
    page = visit(INBOX)
    assert_accessible(page)
    page.keyboard.press("e")
    page.get_by_label("JSONPaths").fill("$.debug")
    page.get_by_role("button", name="Save and show").click()
    expect(page.get_by_text("1 path in get_order")).to_be_visible()
    expect(page.get_by_text("Replay over 6 past runs")).to_be_visible()
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.keyboard.press("a")
    page.goto(RULES)
    expect(page.locator(".paths")).to_have_text("$.debug")
    assert_accessible(page)
    page.get_by_role("link", name="get_order").last.click()
    assert_accessible(page)
    page.get_by_label("$.region").check()
    page.get_by_role("button", name="Always keep").click()
    expect(page.locator("mark")).to_have_text('"region": "eu-west"')


def test_the_saving_is_replayed_again_once_a_field_is_protected(web, playbook, proposed):
    def saving(page):
        return int(re.search(r"Characters saved, counted</dt><dd>(\d+)%", page)[1])

    before = saving(web.get(INBOX).text)
    add_rule(playbook, "protect", "$.debug")
    assert "Replaying past runs" in web.get(INBOX).text
    assert saving(web.get(f"{RULES}deltas/{proposed.pk}/replay/").text) < before
