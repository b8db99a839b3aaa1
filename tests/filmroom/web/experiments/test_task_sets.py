from playwright.sync_api import expect

from agents.experiments.tasks import task_sets
from tests.fixtures.experiments import add_tasks
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import ADMIN
from tests.fixtures.workbooks import workbook

SETS = "/playbooks/support/task-sets/"


def choose(page, answer):
    rows = [
        ["Question", "Answer", "Split", "Topic"],
        ["Peru", answer, "test", "maps"],
        ["Mali", "Bamako", "val"],
    ]
    file = {"name": "capitals.xlsx", "mimeType": "application/octet-stream", "buffer": workbook(Sheet=rows)}
    page.get_by_label("File").set_input_files(file)


def test_only_the_previewed_file_is_added_in_its_own_splits(playbook, visit):
    task_set = add_tasks([("Peru", "Cusco")], "test", playbook=playbook)
    page = visit(SETS)
    page.get_by_label("Name").fill("desk")
    choose(page, "Quito")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#corrections")).to_contain_text("Cusco Quito")
    choose(page, "Lima")
    page.get_by_role("button", name="Add 1 task and correct 1").click()
    expect(page.get_by_text("changed after the preview")).to_be_visible()
    assert task_set.tasks.get().target == "Cusco"
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#corrections")).to_contain_text("Cusco Lima")
    assert_accessible(page)
    page.get_by_role("button", name="Add 1 task and correct 1").click()
    page.wait_for_url(f"**/task-sets/{task_set.pk}/")
    found = task_set.tasks.current().in_order().values_list("target", "split")
    assert list(found) == [("Lima", "test"), ("Bamako", "val")]


def test_a_task_is_edited_and_removed_but_never_over_a_colleagues_change(playbook, visit):
    task_set = add_tasks([("Peru", "Cusco")], "test", playbook=playbook)
    page = visit(f"{SETS}{task_set.pk}/?split=test")
    assert_accessible(page)
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Expected answer").fill("Lima")
    task_sets.edit_task(task_set, task_set.tasks.get().pk, {"target": "Quito"}, ADMIN)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("target to “Quito”")).to_be_visible()
    expect(page.get_by_label("Expected answer")).to_have_value("Lima")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Edit").click()
    expect(page.get_by_label("Expected answer")).to_have_value("Quito")
    page.get_by_label("Expected answer").fill("Lima")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("cell", name="Lima")).to_be_visible()
    assert page.url.endswith("?split=test")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Edit").click()
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("No tasks here")).to_be_visible()


def test_a_shared_sets_tasks_are_the_site_admins_to_change(playbook, api):
    task_set = add_tasks([("Peru", "Lima")], "test")
    task, reviewer = task_set.tasks.get().pk, signed_in("rui", "reviewer")
    assert ">Edit<" not in reviewer.get(f"{SETS}{task_set.pk}/").text
    for action in ("save", "remove"):
        sent = {"version": task, "target": "Quito"}
        assert reviewer.post(f"{SETS}{task_set.pk}/tasks/{task}/{action}/", sent).status_code == 403
    api.delete(f"task-sets/desk/tasks/{task}", expect=403)
