import pytest

from playbooks import catalog
from playbooks.serving import exposure
from tests.fixtures.playbooks import ADMIN, add_entry, fresh
from tests.fixtures.rollouts import serve


@pytest.fixture
def policy(playbook):
    add_entry(playbook, "Never cancel a flown trip.", pinned=True)
    add_entry(playbook, "Thirty days.", kind="document", summary="Returns")
    for number in range(4):
        add_entry(playbook, f"Refund rule {number}.", section="Refunds")
    return fresh(playbook)


@pytest.mark.parametrize("max_entries", [None, 4])
def test_the_stated_share_is_the_share_of_tasks_that_lack_an_entry(policy, max_entries):
    catalog.configure(policy, ADMIN, withhold_rate=0.3, max_entries=max_entries)
    given = [serve(policy) for _ in range(150)]
    found = exposure.estimate(policy, 0.3)
    assert found.share == pytest.approx(sum(bool(each.withheld) for each in given) / 150, abs=0.08)
    assert (found.sections, found.safe) == ([("Refunds", 4)], 2)
    pinned = policy.entries.get(revision__pinned=True).revision_id
    assert all(pinned in each.served for each in given)


def test_settings_state_it_for_the_rate_being_typed_and_for_production(policy, web):
    catalog.configure(policy, ADMIN, staged=True)
    add_entry(policy, "Only staging has this.")
    for typed, share in (("", 34), ("50", 94), ("nan", 34), ("900", 34)):
        page = web.get("/playbooks/support/settings/", {"withhold_rate": typed}).text
        assert f"up to {share}% of tasks lack at least one entry" in page
