"""Every inbox action, by keyboard, in Chromium."""

import re

from playwright.sync_api import expect

from filmroom.web.markup import headline
from playbooks.formats import Item, Outline
from playbooks.models import Delta
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.transfer import imports
from tests.fixtures.inbox import INBOX, LESSONS, at, live, press, read, rewrite, shows
from tests.fixtures.pages import assert_accessible
from tests.fixtures.playbooks import ADMIN, REVIEWER, add_entry, fresh, propose, report


def test_single_decisions_advance_without_a_page_load_and_undo_walks_back(visit, playbook, deltas):
    page = visit(INBOX)
    page.evaluate("window.samePage = true")
    press(page, "a")
    at(page, deltas[1])
    press(page, "e")
    rewrite(page, "jakd: a user's x/m/r?")  # All shortcuts, and none fires while typing.
    press(page, "Control+Enter")
    at(page, deltas[2])
    press(page, "r", "3")
    at(page, deltas[3])
    press(page, "d")
    shows(page, "Nothing to review")
    assert [fresh(d).status for d in deltas] == ["approved", "approved", "rejected", "deleted"]
    assert live(playbook) == [LESSONS[0], "jakd: a user's x/m/r?"]
    assert deltas[2].reason == "Too vague to act on"
    for delta in reversed(deltas):
        press(page, "u")
        at(page, delta)
    assert live(playbook) == []
    expect(page.locator("#rows > li:visible")).to_have_count(4)
    press(page, "r", "0")
    page.keyboard.type("Ask 1st, not 2nd")
    press(page, "Enter")
    at(page, deltas[1])
    assert fresh(deltas[0]).reason == "Ask 1st, not 2nd"
    assert page.evaluate("window.samePage")


def test_moving_skipping_searching_and_history(visit, deltas):
    page = visit(INBOX)
    press(page, "j", "j")
    at(page, deltas[2])
    press(page, "k")
    at(page, deltas[1])
    page.reload()
    at(page, deltas[1])
    press(page, "s")
    at(page, deltas[2])
    expect(page.locator("#rows > li").last).to_contain_text(LESSONS[1])
    press(page, "/")
    page.keyboard.type("parcels")
    press(page, "Enter")
    at(page, deltas[3])
    expect(page).to_have_url(re.compile("q=parcels"))
    expect(page.locator("#rows > li")).to_have_count(1)
    page.go_back()
    at(page, deltas[2])
    press(page, "c")
    page.keyboard.type("Agreed, and rare")
    press(page, "Control+Enter")
    expect(page.locator("#comments li")).to_contain_text("Agreed, and rare")
    press(page, "?")
    page.get_by_label("Use single-key shortcuts").uncheck()
    press(page, "Escape", "a")
    page.get_by_role("button", name="Skip").click()
    at(page, deltas[3])
    assert not Delta.objects.exclude(status="pending")


def test_bulk_actions_preview_the_release(visit, playbook, deltas):
    page = visit(INBOX)
    press(page, "x", "j")
    at(page, deltas[1])
    press(page, "x", "a")
    expect(page.locator("#dialog")).to_contain_text("0 → 2")
    assert live(playbook) == []
    assert_accessible(page)
    read(page)
    press(page, "a")
    at(page, deltas[2])
    assert (live(playbook), playbook.release) == (LESSONS[:2], 1)
    press(page, "X", "r", "Enter")
    shows(page, "Nothing to review")
    assert [fresh(d).status for d in deltas[2:]] == ["rejected"] * 2


def test_merging_deltas_with_a_drafted_wording_and_merging_into_an_entry(visit, playbook, deltas, model):
    model.always("curator", {"content": "Look the order up and verify it before a refund."})
    entry = add_entry(playbook, "Address the customer by their first name.")
    page = visit(INBOX)
    press(page, "x", "j", "m")
    expect(page.locator("#merge .side-by-side .diff")).to_have_text(LESSONS[:2])
    expect(page.locator("#drafted")).to_be_visible()
    assert_accessible(page)
    press(page, "Control+.", "Control+Enter")
    at(page, deltas[2])
    press(page, "m")
    shows(page, "Merge into a live entry")
    press(page, "1")
    shows(page, f"into “{headline(entry)}”")
    rewrite(page, "Greet by first name.")
    press(page, "Control+Enter")
    at(page, deltas[3])
    assert live(playbook) == ["Greet by first name.", "Look the order up and verify it before a refund."]
    press(page, "m")
    shows(page, "Merge 1 delta")
    press(page, "Escape")
    at(page, deltas[3])


def test_a_decision_covers_only_the_look_alikes_that_are_ticked(visit, playbook, deltas):
    Delta.objects.update(group=deltas[0].pk)
    page = visit(INBOX)
    expect(page.locator("#rows > li")).to_have_count(1)
    expect(page.locator("[name=alike]:checked")).to_have_count(0)
    page.get_by_role("button", name="Set apart").last.click()
    expect(page.locator("#rows > li")).to_have_count(2)
    assert_accessible(page)
    press(page, "1", "a")
    at(page, deltas[3])
    assert [fresh(d).status for d in deltas] == ["approved", "merged", "pending", "pending"]


def test_rejecting_a_ticked_row_leaves_its_unread_look_alikes(visit, deltas):
    Delta.objects.filter(pk__in=[d.pk for d in deltas[:2]]).update(group=deltas[0].pk)
    page = visit(INBOX)
    press(page, "x", "r", "Enter")
    at(page, deltas[2])
    assert [fresh(d).status for d in deltas[:2]] == ["rejected", "pending"]


def test_every_editor_of_a_merge_shows_the_words_lost_as_they_are_typed(visit, playbook, deltas, model):
    model.always("curator", {"content": LESSONS[0]})
    page = visit(INBOX)
    press(page, "x", "j", "m")
    lost = page.locator("[data-losses] del")
    shows(page, "keeps every word")
    expect(page.locator(".notice del").first).to_contain_text("Verify")
    press(page, "Control+.")
    expect(lost.first).to_contain_text("Verify")
    rewrite(page, f"Look the order up. {LESSONS[1]}")
    expect(lost).to_have_text(["before a refund"])
    page.get_by_role("button", name="Merge for later").click()
    expect(page.locator("#proposal del")).to_have_text(["before a refund"])
    press(page, "e")
    rewrite(page, f"{LESSONS[0]} Verify the order.")
    expect(lost).to_have_text(["before refunding it"])

    keys = [add_entry(playbook, text).key for text in ("Never guess.", "Be brief.")]
    page = visit("/playbooks/support/entries/")
    for key in keys:
        page.locator(f"[name=keys][value={key}]").check()
    page.get_by_role("button", name="Merge").click()
    page.locator("#dialog textarea").fill("Guess. Be brief.")
    expect(page.locator("#dialog [data-losses] del")).to_have_text(["Never"])


def test_look_alikes_are_side_by_side_with_their_differences_marked(visit, playbook):
    one, _ = (propose(playbook, f"退款之前{words}向客户确认订单号。") for words in ("必须先", "不要"))
    Delta.objects.update(group=one.pk)
    expect(visit(INBOX).locator("#look-alikes mark")).to_have_text(["必须先", "不要"])


def test_a_mark_of_the_first_release_is_not_credited_to_the_judge(visit, playbook):
    entry = add_entry(playbook, "Decline late refunds.")
    text = f"Judged by anthropic:claude to contradict {entry.key}. They use words of opposite meaning."
    delta = propose(playbook, "Deny late refunds.")
    Delta.objects.filter(pk=delta.pk).update(
        contradicts=entry, marks=[{"kind": "contradiction", "text": text}]
    )
    page = visit(INBOX)
    shows(page, "It may contradict “Decline late refunds”. They use words")
    expect(page.locator("#card")).not_to_contain_text("Judged by")
    expect(page.locator("#proposal mark")).to_have_text(["Deny", "Decline"])


def test_an_import_is_one_decision_that_can_be_opened(visit, playbook):
    items = [Item(f"Rule number {n}.", "Rules", f"r-{n}") for n in range(300)]
    imports.import_outline(playbook, Outline("ace", ["Rules"], items, []), "rules.txt", ADMIN)
    page = visit(INBOX)
    expect(page.locator("#rows > li")).to_have_count(1)
    assert_accessible(page)
    press(page, "o")
    expect(page.locator("#status")).to_contain_text("300 left")
    press(page, "r", "1")
    expect(page.locator("#status")).to_contain_text("299 left")
    press(page, "o")
    shows(page, "Approve all 299")
    press(page, "a")
    shows(page, "Nothing to review")
    assert len(live(playbook)) == 299
    press(page, "u")
    expect(page.locator("#dialog")).to_contain_text("100%")  # The collapse guard.
    press(page, "Control+Enter")
    shows(page, "Approve all 299")
    assert live(playbook) == []


def test_arrivals_and_failures_disturb_neither_the_queue_nor_an_edit(visit, playbook, deltas):
    page = visit(INBOX)
    page.route("**/decide/", lambda route: route.abort(), times=1)
    page.reload()
    press(page, "e")
    rewrite(page, "Half a thou")
    propose(playbook, "A late and better supported lesson.", runs=[report(playbook, success=False)])
    decisions.reject(playbook, [deltas[1].pk], REVIEWER)
    expect(page.locator("#rows > li").last).to_contain_text("A late and better")
    expect(page.locator("#rows > li").nth(1)).to_contain_text("rejected by rui")
    page.keyboard.type("ght")
    press(page, "Control+Enter")
    expect(page.locator("#editor [data-error]")).to_contain_text("could not be reached")
    page.locator("#rows a").nth(2).click()
    at(page, deltas[2])
    press(page, "k")
    expect(page.locator("#editor textarea")).to_have_value("Half a thought")
    rewrite(page, " ")
    press(page, "Control+Enter")
    expect(page.locator("#editor [data-error]")).to_contain_text("content is empty")


def test_a_stale_delta_carries_over_with_both_changes(visit, playbook):
    entry = add_entry(playbook, "Refund within 30 days by card.")
    propose(playbook, "Refund within 30 days by voucher.", op="revise", targets=[entry.key])
    page = visit(INBOX)
    expect(page.locator("#proposal ins")).to_have_text("voucher")
    decisions.change_now(
        playbook, Draft("revise", [entry.key], content="Refund within 60 days by card."), REVIEWER
    )
    press(page, "a")
    shows(page, "rui changed “Refund within 30 days by card”")
    press(page, "e")
    expect(page.locator("#editor textarea")).to_have_value("Refund within 60 days by voucher.")
    press(page, "Control+Enter")
    shows(page, "Nothing to review")
    assert live(playbook) == ["Refund within 60 days by voucher."]


def test_markup_in_a_lesson_or_trace_stays_text(visit, playbook):
    markup = '</textarea><img src=x class=planted><b hx-get="/" hx-trigger="load" class=planted>{{ 7 }}'
    run = report(playbook, markup, reply=markup, id="a/b?c")
    entry = add_entry(playbook, markup, section=markup, summary=markup, runs=[run])
    propose(playbook, f"{markup} again", op="revise", targets=[entry.key], rationale=markup, runs=[run])
    for path in ("inbox/", "entries/", f"entries/{entry.key}/", "runs/", "runs/a/b%3Fc/", "releases/1/"):
        page = visit(f"/playbooks/support/{path}")
        expect(page.locator("main")).to_contain_text(markup)
        assert page.locator(".planted").count() == 0
