"""The labelling queue, and the screen's page."""

import re

from playwright.sync_api import expect

from agents.models import ModelCall
from playbooks import catalog
from playbooks.models import Label, Run, Screening
from playbooks.runs import labels
from tests.fixtures.pages import assert_accessible, read_form
from tests.fixtures.playbooks import ADMIN, fresh, report

QUEUE, SCREEN = "/playbooks/support/problems/label/", "/playbooks/support/problems/screen/"
AT_RANDOM = [name for name in map(str, range(40)) if labels.is_in_random_pool(name)]


def screened(playbook, name):
    catalog.configure(playbook, ADMIN, screen=True, success_means="The customer gets what is due.")
    run = report(
        playbook, f"Refund <b>order {name}</b>", id=name, success=False, source="model", reflect=False
    )
    Screening.objects.create(run=run, message_count=2, model="small", failure_chance=0.9, reason="Botched.")
    return run


def test_the_page_is_the_same_whatever_the_screen_said(web, playbook):
    screened(playbook, "7")

    def shown():
        return re.sub(r'(value="|X-CSRFToken": ")[\w-]{16,}', "", web.get(QUEUE).text)

    before = shown()
    Screening.objects.update(failure_chance=0.1, reason="Fine.")
    Run.objects.update(success=True, title="A good refund")
    assert shown() == before
    assert "Refund &lt;b&gt;order 7" in before


def test_a_long_run_is_labelled_a_page_at_a_time(web, playbook):
    said = [{"role": ("user", "assistant")[line % 2], "content": f"Line {line}."} for line in range(250)]
    report(playbook, messages=said, reflect=False)
    first, second = web.get(QUEUE).text, web.get(f"{QUEUE}?line=200").text
    assert ("Line 199." in first, "Line 200." in first, "Show later messages" in first) == (True, False, True)
    assert ("Line 199." in second, "Line 249." in second) == (False, True)
    assert 'name="lines"' not in first


def test_the_screens_page_prices_earlier_runs_and_queues_them_once(web, playbook, model, run_jobs):
    runs = [report(playbook, reflect=False) for _ in range(2)]
    assert web.post(f"{SCREEN}earlier/", {"through": runs[1].pk}).status_code == 409
    catalog.configure(playbook, ADMIN, **catalog.SUGGESTED)
    ModelCall.objects.create(playbook=playbook, role="screen", model="typesafe:jev", error="It timed out.")
    page = web.get(SCREEN).text
    assert "The screen reads up to 2 runs." in page and "Estimate: up to about" in page
    assert "The latest cause: It timed out." in page
    runs.append(report(playbook, reflect=False))
    sent = read_form(page, f"{SCREEN}earlier/")
    assert [web.post(f"{SCREEN}earlier/", sent).status_code for _ in range(2)] == [302, 409]
    run_jobs("earlier")
    assert [fresh(run).status for run in runs] == ["queued", "queued", "skipped"]


def test_two_people_label_by_keyboard(visit, playbook):
    run = screened(playbook, AT_RANDOM[0])
    ada, rui = visit(QUEUE), visit(QUEUE, "rui", "reviewer")
    assert_accessible(ada)
    ada.keyboard.type("fsay why not")
    ada.keyboard.press("Escape")
    ada.keyboard.type("nn")
    expect(ada.get_by_text("1 of 1 run drawn at random")).to_be_visible()
    assert (fresh(run).source, run.feedback, Label.objects.count()) == ("human", "say why not", 1)

    rui.get_by_label("Feedback").fill("Mine.")
    rui.keyboard.press("Escape")
    rui.keyboard.press("y")
    expect(rui.get_by_text("ada labelled this run")).to_be_visible()
    expect(rui.get_by_label("Feedback")).to_have_value("Mine.")
    rui.keyboard.press("s")
    expect(rui.get_by_text("Nothing is left for you")).to_be_visible()

    ada.wait_for_load_state()
    ada.keyboard.press("u")
    expect(ada.get_by_text("Did this run succeed?")).to_be_visible()
    assert (fresh(run).source, run.feedback) == ("model", "")
    ada.wait_for_load_state()
    ada.keyboard.press("y")
    expect(ada.get_by_text("0 of 1 run drawn at random")).to_be_visible()
    assert_accessible(visit(SCREEN))


def test_jev_is_chosen_in_the_settings(web, playbook):
    save = "/playbooks/support/settings/save/"
    shown = read_form(web.get("/playbooks/support/settings/").text, save, "#card-problems")
    web.post(save, shown | {"screen": "on", "screen_with_jev": "on"})
    assert "Jev answers, or" in web.get(SCREEN).text
