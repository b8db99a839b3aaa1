"""A form changes only what its author changed. `test_every_form.py` has a clash on each form."""

import pytest
from playwright.sync_api import expect

from agents.gate import config
from playbooks import catalog
from playbooks.models import Entry
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.runs.feedback import give_feedback
from playbooks.webhooks import setup
from tests.fixtures.pages import assert_accessible, read_form
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, report

P = "/playbooks/support/"


@pytest.fixture
def open_form(web):
    """Opens a page now, and returns a function that sends its form later, with some fields changed."""

    def open_page(page, address, where="*"):
        shown = read_form(web.get(P + page).text, P + address, where)
        return lambda **typed: web.post(P + address, shown | typed, headers={"HX-Request": "true"})

    return open_page


@pytest.mark.parametrize("card", ["about", "serving", "models", "safeguards"])
def test_an_untouched_card_changes_nothing(playbook, open_form, card):
    awkward = {"description": " Two\n\nlines \n", "withhold_rate": 1 / 3, "daily_cap": 5.0, "reflect": False}
    catalog.configure(playbook, ADMIN, **awkward)
    catalog.set_sections(playbook, ["One", "Two"], ADMIN)
    send = open_form("settings/", "settings/save/", f"#card-{card}")
    theirs = {"description": "New", "withhold_rate": 0.1, "daily_cap": None, "forbid_self_approval": True}
    catalog.configure(playbook, ADMIN, **theirs, reflect=True, models={"judge": "openai:theirs"})
    catalog.set_sections(playbook, ["Three"], ADMIN)
    events = playbook.events.count()
    assert (send().status_code, playbook.events.count()) == (200, events)


def test_two_roles_models_are_two_fields(playbook, open_form):
    send = open_form("settings/", "settings/save/", "#card-models")
    catalog.configure(playbook, ADMIN, models={"judge": "openai:theirs"})
    send(model_curator="openai:mine")
    assert fresh(playbook).models == {"judge": "openai:theirs", "curator": "openai:mine"}


def test_the_same_change_by_two_people_is_no_clash(playbook, open_form):
    send = open_form("settings/", "settings/save/", "#card-serving")
    catalog.configure(playbook, ADMIN, withhold_rate=0.07)
    assert send(withhold_rate="7").status_code == 200


def test_gate_settings_keep_a_colleagues_switch(playbook, open_form):
    send = open_form("gate/", "gate/save/")
    was = config.settings_of(playbook).shadow
    config.configure(playbook, ADMIN, shadow=not was)
    send(input_price="3")
    assert (config.settings_of(playbook).shadow, config.settings_of(playbook).input_price) == (not was, 3)


def test_the_webhook_keeps_a_colleagues_address_and_stays_removed(playbook, open_form, listener):
    setup.save(playbook, listener.url, ADMIN, site_url="")
    send = open_form("settings/webhook/", "settings/webhook/save/")
    hook = setup.save(playbook, f"{listener.url}/new", ADMIN, site_url="", on_releases=False)
    send(quiet_minutes="5")
    assert (fresh(hook).url, hook.on_releases, hook.quiet_minutes) == (f"{listener.url}/new", False, 5)
    setup.remove(playbook, ADMIN)
    assert send(quiet_minutes="6").status_code == 409


def test_feedback_keeps_a_colleagues_text_and_never_turns_their_outcome_back(playbook, open_form):
    run = report(playbook, success=False, id="r1")
    send = open_form("runs/r1/", "feedback/r1/")
    give_feedback(run, False, "Theirs.", "", ADMIN)
    send(expected="K4")
    assert (fresh(run).feedback, run.expected) == ("Theirs.", "K4")
    give_feedback(run, True, "Theirs.", "K4", ADMIN)
    assert (send().status_code, fresh(run).success) == (409, True)


@pytest.mark.parametrize(
    ("theirs", "action", "status"),
    [
        ({"content": "Greet warmly."}, "pin", 200),
        ({"pinned": True}, "move", 200),
        ({"section": "Theirs"}, "move", 409),
        ({"pinned": True}, "remove", 409),
    ],
)
def test_the_list_of_entries_refuses_only_what_would_undo_a_change(
    playbook, open_form, theirs, action, status
):
    entry = add_entry(playbook, "Greet.")
    send = open_form("entries/", "edit/change/")
    decisions.change_now(playbook, Draft("revise", [entry.key], **theirs), ADMIN)
    assert send(keys=entry.key, action=action, to_section="Mine", confirm="1").status_code == status
    assert theirs.items() <= Entry.objects.get().current.wording().items()


def save_card(page, card):
    page.locator(f"#card-{card}").get_by_role("button", name="Save").click()
    return page.locator(f"#card-{card}")


def test_two_admins_on_settings(visit, playbook):
    ada, rui = visit(P + "settings/"), visit(P + "settings/", "rui")
    rui.get_by_label("Nobody approves their own").check()
    expect(save_card(rui, "safeguards")).to_contain_text("Saved.")
    ada.fill("[name=guidance]", "Not saved yet.")
    for days in ("30", "60"):  # The second save is against the first, and is no clash.
        ada.fill("[name=retention_days]", days)
        expect(save_card(ada, "safeguards")).to_contain_text("Saved.")
    expect(ada.get_by_label("Nobody approves their own")).to_be_checked()
    assert (fresh(playbook).forbid_self_approval, playbook.retention_days) == (True, 60)

    rui.fill("[name=guidance]", "Be brief.")
    expect(save_card(rui, "about")).to_contain_text("Saved.")
    expect(save_card(ada, "about")).to_contain_text("“Guidance” is “Be brief.”")
    expect(ada.locator("[name=guidance]")).to_have_value("Not saved yet.")
    assert fresh(playbook).guidance == "Be brief."
    assert_accessible(ada)
    ada.get_by_label("Replace that with mine").check()
    expect(save_card(ada, "about")).to_contain_text("Saved.")
    assert fresh(playbook).guidance == "Not saved yet."


def test_a_pin_and_a_move_survive_an_open_entry_editor(visit, playbook):
    entry = add_entry(playbook, "Refunds take 5 days.")
    ada, rui = (visit(f"{P}entries/{entry.key}/", name) for name in ("ada", "rui"))
    for page in (ada, rui):
        page.keyboard.press("e")
    ada.fill("#dialog [name=content]", "Refunds take 7 days.")
    rui.fill("#dialog [name=section]", "Money")
    rui.get_by_label("Always serve").check()
    rui.get_by_role("button", name="Publish").click()
    expect(rui.locator("#toasts")).to_contain_text("Published release 2")

    ada.get_by_role("button", name="Publish").dblclick(delay=150)
    expect(ada.locator("#dialog")).to_contain_text(f"rui changed {entry.key} first")
    assert fresh(playbook).release == 2
    ada.get_by_role("button", name="Publish").click()
    expect(ada.locator("#toasts")).to_contain_text("Published release 3")
    live = Entry.objects.get().current
    assert (live.content, live.section, live.pinned) == ("Refunds take 7 days.", "Money", True)

    rui.get_by_role("button", name="Remove").click()
    expect(rui.locator("#toasts")).to_contain_text(f"ada changed {entry.key} after you saw it")
    assert fresh(playbook).release == 3
