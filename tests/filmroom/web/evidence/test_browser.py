import pytest
from playwright.sync_api import expect

from agents.jobs import worker
from filmroom.web.pages import url
from playbooks.runs import evidence
from tests.fixtures.evidence import simulate, withhold
from tests.fixtures.pages import assert_accessible
from tests.fixtures.playbooks import add_entry, fresh


@pytest.fixture
def entry(transactional_db, playbook):
    """One that truly helps, though the Reflector once blamed it."""
    withhold(playbook, 0.5)
    entry = add_entry(playbook, "Check the order before refunding.")
    add_entry(playbook, "Greet the customer.")
    for seed, task in enumerate(("Refund my broken lamp", "Reset my password")):
        runs = simulate(playbook, 25, lambda served: entry.key in served, seed=seed, task=task)
    blamed = next(run for run in runs if run.success)
    evidence.record_verdicts(blamed, {entry.key: ("harmful", "There was no order to check.")})
    return entry


def test_upkeep_fills_the_evidence_page_and_a_cell_opens_its_runs(visit, playbook, entry):
    page = visit(url("evidence", playbook))
    expect(page.locator("#heat")).to_contain_text("Not grouped yet")
    page.get_by_role("button", name="Run upkeep now").click()
    expect(page.locator("#upkeep")).to_contain_text("waiting for a worker")
    worker.drain()
    expect(page.locator("#effects").get_by_role("row").first).to_contain_text("Helps")
    expect(page.locator("#effects").get_by_role("row").last).to_contain_text("needs about")
    expect(page.locator("#heat")).to_contain_text("Reset my password")
    assert_accessible(page)
    page.locator("#heat").get_by_text("−1").click()
    expect(page.locator("main")).to_contain_text("Reset my password")
    expect(page.locator("main")).not_to_contain_text("broken lamp")


def test_a_reviewer_overrules_a_verdict_on_the_entry_page(visit, playbook, entry):
    page = visit(url("entry", playbook, entry.key), "rui", "reviewer")
    expect(page.locator("#verdict-harmful")).to_contain_text("There was no order to check.")
    page.locator("#verdict-harmful").get_by_role("button", name="Helpful").click()
    expect(page.locator("#verdict-helpful")).to_contain_text("overruled by rui")
    assert (fresh(entry).helpful, entry.harmful) == (1, 0)
    assert_accessible(page)
    page.locator("#verdict-helpful").get_by_role("button", name="Undo").click()
    expect(page.locator("#verdict-harmful")).to_be_visible()
