"""Two signed-in reviewers, ada and rui, work on the same things in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.fixtures.inbox import INBOX, LESSONS, at, editor, live, press, read, rewrite, shows
from tests.fixtures.pages import assert_accessible
from tests.fixtures.playbooks import add_entry, fresh, propose


@pytest.fixture
def entry(playbook, transactional_db):
    return add_entry(playbook, "Refund within 5 days by card.", section="Refunds")


def revision(entry, content):
    return propose(entry.playbook, content, op="revise", targets=[entry.key])


def as_rui(visit, path=INBOX):
    return visit(path, "rui", "reviewer")


def send_again(page):
    read(page)
    press(page, "Control+Enter")


def edit_entry(page, **fields):
    """Publish a change from the entry's page."""
    press(page, "e")
    for name, value in fields.items():
        field = page.locator(f"#dialog [name={name}]")
        field.set_checked(value) if name == "pinned" else field.fill(value)
    with page.expect_navigation():
        press(page, "Control+Enter")


def test_an_edit_sent_again_after_a_conflict_has_both_changes(visit, playbook, entry):
    days = revision(entry, "Refund within 7 days by card.")
    voucher = revision(entry, "Refund within 5 days by voucher.")
    ada, rui = visit(f"{INBOX}?delta={days.pk}"), as_rui(visit, f"{INBOX}?delta={voucher.pk}")
    press(rui, "e")
    rewrite(rui, "Refund within 5 days by gift card.")
    press(ada, "a")
    at(ada, voucher)
    press(rui, "Control+Enter")
    shows(rui, "Both changes are combined")
    expect(rui.locator("#both-sides > div")).to_have_text(
        [
            "Theirs, now in the playbook Refund within 7 days by card.",
            "Yours, as you sent it Refund within 5 days by gift card.",
        ]
    )
    expect(editor(rui)).to_have_value("Refund within 7 days by gift card.")
    assert_accessible(rui)
    send_again(rui)
    shows(rui, "Nothing to review")
    assert live(playbook) == ["Refund within 7 days by gift card."]


def test_a_wording_is_carried_over_a_decision_and_then_over_a_later_change(visit, playbook, entry):
    revision(entry, "Refund within 5 days by voucher.")
    ada, rui = visit(INBOX), as_rui(visit)
    for page, text in ((ada, "Refund within 7 days by voucher."), (rui, "Repay within 9 days by voucher.")):
        press(page, "e")
        rewrite(page, text)
    press(ada, "Control+Enter")
    shows(ada, "Nothing to review")
    press(rui, "Control+Enter")
    shows(rui, "already approved by ada")
    shows(rui, "You both changed the text")
    ada.goto(f"/playbooks/support/entries/{entry.key}/")
    edit_entry(ada, content="Refund within 7 days by cheque.", pinned=True)
    send_again(rui)
    shows(rui, f"ada changed {entry.key} first, in release 3")
    expect(rui.locator("#card")).not_to_contain_text("stale")
    send_again(rui)
    shows(rui, "Nothing to review")
    assert (live(playbook), fresh(entry).current.pinned) == (["Repay within 9 days by cheque."], True)


def test_the_merge_editor_keeps_a_colleagues_pin_and_move(visit, playbook, entry):
    propose(playbook, "Refunds need a receipt.")
    rui = as_rui(visit)
    press(rui, "m")
    shows(rui, "Merge into a live entry")
    press(rui, "1")
    rewrite(rui, "Refund within 5 days by card, with a receipt.")
    edit_entry(visit(f"/playbooks/support/entries/{entry.key}/"), section="Money", pinned=True)
    press(rui, "Control+Enter")
    shows(rui, f"ada changed {entry.key} first")
    send_again(rui)
    shows(rui, "Nothing to review")
    merged = fresh(entry).current
    assert (merged.section, merged.pinned) == ("Money", True)
    assert merged.content == "Refund within 5 days by card, with a receipt."


@pytest.mark.parametrize(("keys", "status"), [(["d"], "deleted"), (["r", "1"], "rejected")])
def test_a_bulk_decision_stops_at_an_edit_made_after_the_row_was_ticked(visit, deltas, keys, status):
    rui, ada = as_rui(visit), visit(f"{INBOX}?delta={deltas[2].pk}")
    press(rui, "X")
    press(ada, "e")
    rewrite(ada, "Worth keeping.")
    ada.get_by_role("button", name="Save for later").click()
    expect(rui.locator("#rows")).to_contain_text("Worth keeping.")  # The poll has redrawn the row.
    press(rui, *keys)
    at(rui, deltas[2])
    shows(rui, "edited by ada after you saw it")
    assert {fresh(delta).status for delta in deltas} == {"pending"}
    read(rui)
    press(rui, *keys)
    shows(rui, "Nothing to review")
    assert {fresh(delta).status for delta in deltas} == {status}


def test_approving_stops_at_a_colleagues_edit_and_shows_both_texts(visit, deltas):
    rui, ada = as_rui(visit), visit(INBOX)
    press(ada, "e")
    rewrite(ada, "Refund everything.")
    ada.get_by_role("button", name="Save for later").click()
    shows(ada, "edited by ada")
    press(rui, "a")
    expect(rui.locator("#both-sides > div")).to_have_text(
        ["As ada edited it Refund everything.", f"What you saw {LESSONS[0]}"]
    )
    assert fresh(deltas[0]).status == "pending"


def test_undo_says_what_it_cannot_undo_and_then_reaches_the_decision_before(visit, playbook, deltas):
    ada = visit(INBOX)
    press(ada, "d")
    at(ada, deltas[1])
    press(ada, "a")
    at(ada, deltas[2])
    edit_entry(as_rui(visit, f"/playbooks/support/entries/{fresh(deltas[1]).entry.key}/"), content="Rui's.")
    press(ada, "u")
    expect(ada.locator("#toasts")).to_contain_text("Undo again to pass over it, to: Deleted")
    press(ada, "u")
    at(ada, deltas[0])
    assert (fresh(deltas[0]).status, live(playbook)) == ("pending", ["Rui's."])


def test_one_button_takes_a_lesson_back_and_one_restores_an_entry(visit, playbook, entry):
    edit_entry(as_rui(visit, f"/playbooks/support/entries/{entry.key}/"), content="Refund at once.")
    ada = visit("/playbooks/support/releases/2/")
    assert_accessible(ada)
    ada.get_by_role("button", name="Take back").click()
    expect(ada.locator("#toasts")).to_contain_text("Release 3 takes the lesson back")
    assert live(playbook) == ["Refund within 5 days by card."]
    ada.get_by_role("button", name="Take back").click()  # The entry's page offers the lesson that added it.
    expect(ada.locator("main")).to_contain_text("Agents no longer get this entry")
    assert live(playbook) == []
    ada.get_by_role("button", name="Restore").click()
    expect(ada.locator("#toasts")).to_contain_text("Release 5 restores this entry")
    assert live(playbook) == ["Refund within 5 days by card."]


def test_where_nobody_approves_their_own_an_edit_is_saved_for_the_other_reviewer(visit, playbook, deltas):
    playbook.forbid_self_approval = True
    playbook.save(update_fields=["forbid_self_approval"])
    ada = visit(INBOX)
    press(ada, "e")
    rewrite(ada, "Reworded.")
    press(ada, "Control+Enter")
    shows(ada, "edited by ada")
    rui = as_rui(visit)
    press(rui, "a")
    at(rui, deltas[1])
    assert live(playbook) == ["Reworded."]
