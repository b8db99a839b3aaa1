"""What a person typed is kept until they send or discard it."""

from playwright.sync_api import expect

from playbooks.review import proposals
from playbooks.review.drafts import Draft
from tests.fixtures.inbox import INBOX, LESSONS, at, editor, live, press, read, rewrite, shows
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import REVIEWER, add_entry, fresh


def turn_to(page, delta):
    page.locator(f"#row-d{delta.pk} a").click()
    at(page, delta)


def test_an_edit_outlives_a_colleagues_decision_another_row_and_a_reload(visit, playbook, deltas):
    ada, rui = visit(INBOX), visit(INBOX, "rui", "reviewer")
    press(ada, "e")
    rewrite(ada, "Mine.")
    press(rui, "r", "1")
    at(rui, deltas[1])
    turn_to(ada, deltas[2])
    ada.reload()
    ada.get_by_role("button", name="Drafts 1").click()
    expect(ada.locator("#drafts")).to_contain_text("Mine.")
    assert_accessible(ada)
    ada.get_by_role("link", name="Edit of “Look the order up before a refund”").click()
    expect(editor(ada)).to_have_value("Mine.")
    press(ada, "Control+Enter")
    shows(ada, "already rejected by rui")
    read(ada)
    press(ada, "Control+Enter")
    at(ada, deltas[1])
    assert live(playbook) == ["Mine."]
    expect(ada.locator("#show-drafts")).to_be_hidden()


def test_a_kept_edit_is_combined_with_one_made_meanwhile(visit, playbook, deltas):
    page = visit(INBOX)
    press(page, "e")
    rewrite(page, "Look the order up before any refund.")
    theirs = Draft("", content="Always look the order up before a refund.", pinned=True)
    proposals.edit(playbook, deltas[0].pk, theirs, REVIEWER)
    page.reload()
    expect(editor(page)).to_have_value("Look the order up before any refund.")
    press(page, "Control+Enter")
    shows(page, "edited by rui after you saw it")
    page.reload()
    expect(editor(page)).to_have_value("Always look the order up before any refund.")
    press(page, "Control+Enter")
    at(page, deltas[1])
    assert (live(playbook), fresh(deltas[0]).pinned) == (
        ["Always look the order up before any refund."],
        True,
    )


def test_escape_discards_an_edit_which_can_be_brought_back(visit, playbook, deltas):
    page = visit(INBOX)
    press(page, "e")
    rewrite(page, "Second thoughts.")
    press(page, "Escape", "e")
    expect(editor(page)).to_have_value(LESSONS[0])
    press(page, "Escape")
    page.reload()
    shows(page, "You discarded")
    expect(editor(page)).to_be_hidden()
    press(page, "z")
    expect(editor(page)).to_have_value("Second thoughts.")
    press(page, "Escape", "a")
    at(page, deltas[1])
    assert live(playbook) == [LESSONS[0]]


def test_a_comment_is_kept_for_its_author_alone_until_it_is_sent(visit, live_server, deltas):
    page = visit(INBOX)
    comment = page.get_by_role("textbox", name="Comment")
    comment.fill("Is this still true?")
    turn_to(page, deltas[1])
    expect(comment).to_have_value("")
    turn_to(page, deltas[0])
    expect(comment).to_have_value("Is this still true?")

    adas = page.context.cookies()
    ruis = signed_in("rui", "reviewer").cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": ruis, "url": live_server.url}])
    page.reload()
    at(page, deltas[0])
    expect(comment).to_have_value("")

    page.context.add_cookies(adas)
    page.reload()
    comment.press("Control+Enter")
    expect(page.locator("#comments li")).to_contain_text("Is this still true?")
    page.reload()
    at(page, deltas[0])
    expect(comment).to_have_value("")


def test_a_merged_wording_outlives_escape_and_a_reload(visit, playbook, deltas):
    page = visit(INBOX)
    press(page, "x", "j", "m")
    rewrite(page, "Check the order first.")
    press(page, "Escape")
    at(page, deltas[1])
    press(page, "m")
    expect(editor(page)).to_have_value("Check the order first.")
    page.reload()
    expect(page.locator("#unsent-merge")).to_be_visible()
    press(page, "m")
    expect(editor(page)).to_have_value("Check the order first.")
    press(page, "Control+Enter")
    at(page, deltas[2])
    assert (live(playbook), fresh(deltas[0]).status) == (["Check the order first."], "merged")
    expect(page.locator("#show-drafts")).to_be_hidden()


def test_declining_the_large_loss_warning_returns_to_the_edit(visit, playbook):
    entry = add_entry(playbook, "A long document. " * 400)
    page = visit(f"/playbooks/support/entries/{entry.key}/")
    text = page.locator("#dialog textarea")
    press(page, "e")
    text.fill("Short.")
    press(page, "Control+Enter")
    page.get_by_role("button", name="Keep it").click()
    expect(text).to_have_value("Short.")
    page.reload()
    press(page, "e")
    expect(text).to_have_value("Short.")
    press(page, "Control+Enter")
    page.get_by_role("button", name="Keep it").click()
    page.locator("#dialog").get_by_role("button", name="Publish").click()
    with page.expect_navigation():
        page.get_by_role("button", name="Publish anyway").click()
    assert live(playbook) == ["Short."]
    assert page.evaluate("drafts.listKept()") == []


def test_the_reason_for_a_rejection_is_kept_for_its_own_delta(visit, deltas):
    page = visit(INBOX)
    reason = page.locator("[name=own_reason]")
    press(page, "r")
    reason.fill("We stopped doing that")
    press(page, "Escape")
    turn_to(page, deltas[1])
    press(page, "r")
    expect(reason).to_have_value("")
    press(page, "Escape")
    turn_to(page, deltas[0])
    press(page, "r", "Enter")
    at(page, deltas[1])
    assert fresh(deltas[0]).reason == "We stopped doing that"
