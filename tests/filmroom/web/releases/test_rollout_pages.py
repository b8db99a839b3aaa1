from playwright.sync_api import expect

from playbooks.models import Support
from playbooks.problems import sightings
from playbooks.review import decisions
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report
from tests.fixtures.rollouts import NEW, OLD, serve, traffic

P = "/playbooks/support/"


def test_the_page_gives_each_change_its_reason_and_problem(staged):
    problem = staged.problems.create(title="It refunds <twice>")
    [run] = traffic(staged, 1, lambda release: False)
    sightings.record(run, "reflector", {problem: [1]})
    delta = propose(staged, "Refund once.", runs=[run], rationale="Order 7 was paid back twice.")
    Support.objects.update(problem=problem)
    decisions.approve(staged, [delta.pk], ADMIN)
    reviewer = signed_in("rui", "reviewer")
    page = reviewer.get(P + "rollout/").text
    for said in (NEW, "Order 7 was paid back twice.", "It refunds &lt;twice&gt;", "Only an admin can"):
        assert said in page
    assert OLD not in page
    assert "fix in staging" in reviewer.get(f"{P}problems/{problem.pk}/").text
    report(staged, success=True, serve=True, reflect=False)
    page = reviewer.get(P + "releases/1/").text
    assert "50% of 2" in page and "It refunds &lt;twice&gt;" in page


def test_an_empty_share_promotes_nothing(staged, web):
    assert web.post(P + "rollout/promote/", {"release": 2, "percent": ""}).status_code == 422
    assert fresh(staged).production == 1


def test_a_delta_goes_through_staging_a_halted_canary_and_a_promoted_one(visit, playbook):
    def press(name):
        page.get_by_role("button", name=name).click()

    def start_canary():
        page.goto(P + "rollout/")
        page.get_by_label("Percent of conversations").fill("50")
        press("Start a canary")
        expect(page.locator("#canary")).to_contain_text("It goes to 50%")

    add_entry(playbook, OLD)
    page = visit(P + "settings/")
    page.get_by_label("Approvals reach staging only").check()
    page.locator("#card-rollout").get_by_role("button", name="Save").click()
    expect(page.get_by_text("Production is on release 1")).to_be_visible()
    propose(fresh(playbook), NEW, rationale="Customers dislike questions.")
    page.goto(P + "inbox/")
    page.get_by_role("group", name="Decide").get_by_role("button", name="Approve to staging").click()
    expect(page.locator("#said")).to_contain_text("release 2")
    assert (serve(playbook).release, serve(playbook, stage="staging").release) == (1, 2)

    start_canary()
    traffic(playbook, 30, lambda release: release == 1)
    page.reload()
    expect(page.locator("#canary")).to_contain_text("everyone gets release 1 again")
    assert_accessible(page)

    add_entry(playbook, "But first check that the order exists.")
    start_canary()
    traffic(playbook, 10, lambda release: True)
    press("Promote release 3 to everyone")
    expect(page.get_by_text("nothing waits to be promoted")).to_be_visible()
    assert list(playbook.canaries.order_by("pk").values_list("status", flat=True)) == ["halted", "promoted"]
    assert serve(playbook).release == 3

    page.get_by_role("link", name="Go back to release 1").click()
    press("Take production back to release 1")
    expect(page.locator("#stages")).to_contain_text("Release 1")
    assert serve(playbook).release == 1
