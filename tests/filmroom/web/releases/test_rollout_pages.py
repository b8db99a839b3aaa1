import re

from playwright.sync_api import expect

from playbooks import catalog
from playbooks.models import Support
from playbooks.problems import sightings
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.rollout import canaries, promotions
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report
from tests.fixtures.replays import JOBS, failure, fix_for, script_replays, success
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


def test_a_delta_goes_through_replay_staging_a_halted_canary_and_a_promoted_one(
    visit, playbook, model, run_jobs
):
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
    problem = playbook.problems.create(title="It refunds without looking")
    fix_for(fresh(playbook), problem, [failure(playbook, problem)], NEW)
    success(playbook)
    script_replays(model, lesson=NEW)
    page.goto(P + "inbox/")
    expect(page.locator("#replay")).to_contain_text("for 2 runs")
    page.keyboard.press("t")
    expect(page.locator("#replay progress")).to_be_visible()
    run_jobs(*JOBS)
    page.get_by_role("link", name="Fixed 1 of 1 · broke 0 of 1").click()
    expect(page.get_by_role("region", name="Result")).to_contain_text(
        re.compile(r"Mistakes fixed\s*1 of 1\s*Good runs broken\s*0 of 1")
    )
    expect(page.locator(".side-by-side").first).to_contain_text(
        re.compile("Without.*refund.*With.*look_up", re.S)
    )
    assert_accessible(page)
    press("Save 2 moments to the regression set")
    expect(page.get_by_text("Saved to the regression set")).to_be_visible()
    page.goto(P + "inbox/")
    page.get_by_role("group", name="Decide").get_by_role("button", name="Approve to staging").click()
    expect(page.locator("#said")).to_contain_text("release 2")
    assert (serve(playbook).release, serve(playbook, stage="staging").release) == (1, 2)

    page.goto(P + "rollout/")
    expect(page.locator("#changes")).to_contain_text("Fixed 1 of 1")
    press("Check release 2")
    expect(page.locator("#regression progress")).to_be_visible()
    run_jobs(*JOBS)
    expect(page.locator("#regression")).to_contain_text("Fixed 1 of 1 · broke 0 of 1")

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


def test_a_release_tells_its_canary_apart_from_production_and_keeps_the_halt(staged, web):
    promotions.promote(staged, 2, ADMIN, 0.5)
    traffic(staged, 30, lambda release: release == 1)
    canaries.check(staged)
    promotions.promote(staged, 1, ADMIN)
    page = web.get(P + "releases/2/").text
    assert "As a canary" in page and "Its canary did harm" in page and "In production" not in page
    assert "In production" in web.get(P + "releases/1/").text


def test_an_entry_says_what_production_still_serves(staged, web):
    old, new = staged.entries.order_by("pk")
    assert "waits to be promoted" not in web.get(f"{P}entries/{old.key}/").text
    assert "Only staging has" in web.get(f"{P}entries/{new.key}/").text
    decisions.change_now(staged, Draft("remove", [old.key]), ADMIN)
    page = web.get(f"{P}entries/{old.key}/").text
    assert "Production still serves" in page and "Agents no longer get" not in page


def test_a_new_order_of_sections_is_among_what_would_change(staged, web):
    add_entry(staged, "Say goodbye.", section="Manners")
    promotions.promote(staged, 3, ADMIN)
    assert "change their order" not in web.get(P + "rollout/?release=1").text
    catalog.set_sections(staged, fresh(staged).sections[::-1], ADMIN)
    assert "change their order to: Manners" in web.get(P + "rollout/").text


def test_a_second_admin_cannot_promote_over_what_the_first_just_did(staged, web):
    saw = web.get(P + "rollout/").context["state"]
    promotions.promote(staged, 2, ADMIN, 0.5)
    assert web.post(P + "rollout/promote/", {"release": 2, "saw": saw}).status_code == 409
    assert fresh(staged).production == 1


def test_a_policy_is_imported_pinned_and_copied_to_another_playbook(visit, playbook):
    sales = catalog.create_playbook("sales", ADMIN, name="Sales floor")
    add_entry(playbook, OLD)
    page = visit(P + "import/")
    file = {"name": "policy.md", "mimeType": "text/markdown", "buffer": b"# Never\n- Cancel a flown trip."}
    page.locator("input[name=file]").set_input_files(file)
    page.get_by_label("Pin these entries as policy").check()
    expect(page.get_by_text("· pinned")).to_be_visible()
    page.get_by_role("button", name="Propose 1 delta").click()
    page.wait_for_url("**/inbox/**")
    decisions.approve(playbook, [playbook.deltas.pending().get().pk], ADMIN)

    page.goto(P + "settings/")
    page.get_by_label("Withhold entries to measure them").fill("30")
    expect(page.locator("#exposure")).to_contain_text("up to 30% of tasks")

    page.goto(P + "entries/")
    page.get_by_label("Select all").check()
    page.get_by_role("button", name="Copy to another playbook").click()
    expect(page.locator("#dialog")).to_contain_text("Copy 2 entries")
    assert_accessible(page)
    page.get_by_role("button", name="Propose there").click()
    expect(page.get_by_text("Proposed 2 entries in Sales floor.")).to_be_visible()
    assert sorted(sales.deltas.pending().values_list("pinned", flat=True)) == [False, True]
