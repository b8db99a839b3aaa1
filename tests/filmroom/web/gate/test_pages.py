import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from agents.gate import config, fetches
from agents.gate.training import train
from filmroom.web.markup import headline
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import ADMIN, AGENT, report
from tests.fixtures.shop import PARCELS, given

GATE = "/playbooks/support/gate/"


def use(playbook, shop, tasks):
    for task in tasks:
        context_id = str(given(playbook, task).record.pk)
        fetches.read(playbook, shop["warranty"], AGENT, context_id)
        run = report(playbook, task, cited=[shop["opaque"]], context_id=context_id)
    train(playbook)
    return run


def test_the_empty_page_says_what_to_do(web):
    page = web.get(GATE).text
    assert "Nothing saved in this period" in page
    assert "No runs to learn from yet" in page
    assert web.get(f"{GATE}preview/").status_code == 404


def test_the_page_costs_the_same_queries_for_more_runs(web, playbook, shop):
    counts = []
    for tasks in (PARCELS[:1], PARCELS[1:]):
        use(playbook, shop, tasks)
        with CaptureQueriesContext(connection) as queries:
            assert "Calibration" in web.get(GATE).text
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_it_warns_when_the_scorer_costs_more_than_it_saves(web, playbook, shop, jev):
    jev.answer = lambda state, question: 0
    config.configure(playbook, ADMIN, scorer="jev", prompt_cache=False)
    given(playbook, "Hello")
    assert "losing money" not in web.get(GATE).text
    config.configure(playbook, ADMIN, input_price=0.01)
    assert "The scorer pays for itself only on" in web.get(GATE).text


@pytest.mark.parametrize("price", ["cheap", "nan", "-1"])
def test_a_bad_setting_is_refused_by_name(web, price):
    answer = web.post(f"{GATE}save/", {"scorer": "local", "input_price": price})
    assert (answer.status_code, "Input price: " in answer.text) == (422, True)


def test_only_an_admin_changes_settings(playbook):
    reviewer = signed_in("rui", "reviewer")
    assert "Only an admin" in reviewer.get(GATE).text
    assert reviewer.post(f"{GATE}save/", {"scorer": "jev"}).status_code == 403
    assert reviewer.post(f"{GATE}threshold/", {"preload_threshold": "1"}).status_code == 403


def test_a_run_shows_probabilities_reasons_and_misses(web, playbook, shop):
    run = use(playbook, shop, ["I forgot my password"])
    page = web.get(f"/playbooks/support/runs/{run.public_id}/").text
    assert all(
        told in page for told in ("Cleared the threshold", "Below the threshold", "Missed, and fetched")
    )
    panel = page.partition('id="gate"')[2].partition("</section>")[0]
    named = re.findall(r'/entries/([\w-]+)/">([^<]+)</a>', panel)
    assert named and all(
        unescape(said) == headline(playbook.entries.get(key=key), 160) for key, said in named
    )


def test_the_slider_previews_a_threshold_and_then_sets_it(visit, playbook, shop):
    use(playbook, shop, PARCELS)
    page = visit(GATE)
    assert_accessible(page)
    page.get_by_role("slider").fill("0.6")
    expect(page.locator("#trade-off dd").first).to_have_text("0.6")
    assert config.settings_of(playbook).preload_threshold is None
    page.goto("/")
    page.go_back()
    expect(page.locator("#trade-off dd").first).to_have_text(page.get_by_role("slider").input_value())
    page.get_by_role("slider").fill("0.6")
    page.get_by_role("button", name="Use this threshold").click()
    expect(page.get_by_label("Threshold for entries")).to_have_value("0.6")
