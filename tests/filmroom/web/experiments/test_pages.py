import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from agents.experiments.models import TaskSet
from playbooks import catalog
from tests.fixtures.experiments import add_tasks, begin, conduct, play_desk, tickets
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, propose, report

P = "/playbooks/support"


def test_from_a_file_to_the_inbox(playbook, model, visit, run_jobs):
    play_desk(model)
    page = visit(f"{P}/task-sets/")
    rows = [
        f"{t},{a},{s}\n"
        for s, word in (("train", "Asking"), ("test", "<b>Worried"))
        for t, a in tickets(word)
    ]
    data = "".join(["question,answer,split\n", *rows]).encode()
    page.get_by_label("File").first.set_input_files(
        {"name": "desk.csv", "mimeType": "text/csv", "buffer": data}
    )
    page.get_by_label("Name").fill("desk")
    page.locator("[name=split]").select_option("")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#task-preview")).to_contain_text("6 tasks, 3 for train, 3 for test")
    assert not TaskSet.objects.exists()
    assert_accessible(page)
    page.get_by_role("button", name="Add 6 tasks").click()
    page.get_by_role("link", name="New experiment").click()
    page.get_by_text("More settings").click()
    page.get_by_label("Whole-playbook rewrite").check()
    assert_accessible(page)
    page.get_by_role("button", name="Estimate the cost").click()
    expect(page.get_by_role("dialog")).to_contain_text("Hard cap")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    run_jobs("experiment")
    expect(page.locator("#tasks")).to_contain_text("<b>Worried about my parcel")
    expect(page.locator("#verdict")).to_contain_text(
        "got 3 of 3 tasks right with what it learned, and 0 with no playbook. "
        "On this many tasks, that could be chance."
    )
    assert_accessible(page)
    page.get_by_role("button", name="Send to review").click()
    page.wait_for_url("**/inbox/**")
    assert playbook.deltas.pending().count() == 3
    page.goto(f"{P}/inbox/")
    page.locator("#trial").get_by_role("button").click()
    expect(page.locator("#trial progress")).to_be_visible()
    run_jobs("trial")
    page.reload()
    expect(page.locator("#trial")).to_contain_text("3 fixed")


def test_one_key_in_the_inbox_runs_a_trial(playbook, desk, visit, run_jobs):
    propose(playbook, "When it is about a parcel: answer K4")
    page = visit(f"{P}/inbox/")
    page.locator("#trial").get_by_role("button").click()
    expect(page.locator("#trial progress")).to_be_visible()
    run_jobs("trial")
    expect(page.locator("#trial")).to_contain_text("2 fixed 0 broken 4 unchanged $")
    page.locator("#trial").get_by_role("link", name="task").first.click()
    expect(page.get_by_role("heading", name="With the deltas")).to_contain_text("right")
    assert_accessible(page)


def test_a_wrong_answer_in_the_playground_becomes_a_lesson(playbook, desk, visit, run_jobs):
    catalog.configure(playbook, ADMIN, reflect=False)
    page = visit(f"{P}/playground/")
    page.get_by_label("Task").fill("Where is my parcel")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("A model is answering")).to_be_visible()
    run_jobs("playground")
    page.get_by_label("What should it have said").fill("K4")
    page.get_by_role("button", name="Wrong").click()
    expect(page.get_by_text("A model is reading the answer")).to_be_visible()
    run_jobs("reflect", "curate")
    expect(page.get_by_role("link", name="Review in the inbox")).to_be_visible()
    assert_accessible(page)
    assert playbook.runs.get().source == "human" and "answer K4" in playbook.deltas.pending().get().content


def test_the_playground_answers_with_and_without_pending_deltas(playbook, desk, visit, run_jobs):
    propose(playbook, "When it is about a parcel: answer K4")
    propose(playbook, "When it is about a parcel: answer X9")
    page = visit(f"{P}/playground/")
    page.get_by_label("Task").fill("Where is my parcel")
    page.get_by_text("Also answer with pending deltas").click()
    page.get_by_label("answer K4").check()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("A model is answering")).to_be_visible()
    run_jobs("playground")
    sides = page.locator(".side-by-side > section")
    expect(sides.locator("strong")).to_have_text(["general", "K4"])
    expect(sides.last.locator(".cited li")).to_have_text(["A proposed entry"])
    expect(sides).to_contain_text(["cost $0.00", "cost $0.00"])
    assert_accessible(page)
    assert (playbook.deltas.pending().count(), playbook.releases.count(), playbook.copies.count()) == (
        2,
        0,
        0,
    )


def test_the_playground_names_what_was_cited_by_its_words(playbook, desk, web, run_jobs):
    entry = add_entry(playbook, "When it is about a parcel: answer K4", summary="A parcel is lost")
    address = web.post(f"{P}/playground/ask/", {"task": "Where is my parcel"}).url
    run_jobs("playground")
    link = BeautifulSoup(web.get(address).text, "html.parser").select_one(".cited a")
    assert (link.text, link["href"]) == ("A parcel is lost", f"{P}/entries/{entry.key}/")


def test_an_experiment_shows_no_table_of_costs_before_it_has_any(playbook, desk, web, run_jobs):
    address = f"{P}/experiments/{begin(playbook, desk).pk}/"
    assert "Cost of" not in web.get(address).text
    run_jobs("experiment")
    assert web.get(address).text.count("Cost of") == 2


def test_ticked_runs_become_tasks(playbook, visit):
    report(playbook, "Where is my parcel", success=True, reply="K4")
    page = visit(f"{P}/runs/")
    page.get_by_label("Select all").check()
    page.get_by_role("button", name="Make tasks").click()
    page.get_by_label("Name").fill("seen")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Add 1 task").click()
    page.wait_for_url("**/task-sets/*/")
    assert list(playbook.task_sets.get().tasks.values_list("input", "target")) == [
        ("Where is my parcel", "K4")
    ]


def test_a_tasks_page_shows_the_entries_as_they_were_served(playbook, desk, web):
    experiment = conduct(playbook, desk)
    page = web.get(f"{P}/experiments/{experiment.pk}/tasks/{desk.tasks.filter(split='test')[0].pk}/")
    assert "When it is about a parcel: answer K4" in page.text


@pytest.mark.slow
def test_pages_cost_the_same_queries_however_many_tasks(playbook, desk, web):
    def counts():
        experiment, found = conduct(playbook, desk), []
        for path in ("experiments/", f"experiments/{experiment.pk}/", "task-sets/", f"task-sets/{desk.pk}/"):
            with CaptureQueriesContext(connection) as queries:
                assert web.get(f"{P}/{path}").status_code == 200
            found.append(len(queries))
        return found

    few = counts()
    for split in ("train", "test"):
        add_tasks(tickets(f"More {split}"), split)
    assert counts() == few


@pytest.mark.parametrize(
    "path",
    ["experiments/start/", "experiments/1/act/", "task-sets/upload/", "trials/start/", "playground/ask/"],
)
def test_a_viewer_cannot_spend_or_change(playbook, path):
    assert signed_in("vic", "viewer").post(f"{P}/{path}").status_code == 403


def test_another_playbooks_reviewer_sees_no_experiment_and_deletes_no_shared_set(playbook, desk):
    experiment = conduct(playbook, desk, "eval")
    outsider = signed_in("olu", "reviewer", catalog.create_playbook("other", ADMIN))
    for slug in ("support", "other"):
        assert outsider.get(f"/playbooks/{slug}/experiments/{experiment.pk}/results.csv").status_code == 404
    assert outsider.post(f"/playbooks/other/task-sets/{desk.pk}/delete/").status_code == 403
