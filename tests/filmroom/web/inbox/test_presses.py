"""One gesture acts once, and as shown."""

import pytest
from playwright.sync_api import expect

from playbooks.models import Delta
from tests.fixtures.inbox import INBOX, LESSONS, at, editor, live, press, read, rewrite, shows
from tests.fixtures.pages import assert_accessible
from tests.fixtures.playbooks import fresh
from tests.fixtures.site import eventually


class Hands:
    """Presses that carry the time at which they were made, so that a busy machine cannot stretch a gap."""

    def __init__(self, page):
        self.page, self.input = page, page.context.new_cdp_session(page)
        self.start = page.evaluate("Date.now()") / 1000
        box = page.get_by_role("button", name="Approve").bounding_box()
        self.spot = {"x": box["x"] + 10, "y": box["y"] + 10, "button": "left", "clickCount": 1}

    def key(self, after, **more):
        for kind in ("keyDown", "keyUp"):
            event = {"type": kind, "key": "a", "timestamp": self.start + after, **more}
            self.input.send("Input.dispatchKeyEvent", event)

    def click(self, after):
        for kind in ("mousePressed", "mouseReleased"):
            self.input.send(
                "Input.dispatchMouseEvent", {"type": kind, "timestamp": self.start + after, **self.spot}
            )


@pytest.mark.parametrize("gesture", [Hands.key, Hands.click])
def test_a_double_press_leaves_the_next_delta_and_a_deliberate_one_decides_it(
    visit, playbook, deltas, gesture
):
    ada, rui = visit(INBOX), visit(f"{INBOX}?delta={deltas[3].pk}", "rui", "reviewer")
    hands = Hands(ada)
    gesture(hands, after=0)
    at(ada, deltas[1])
    gesture(hands, after=0.3)
    expect(ada.locator("#said")).to_contain_text("double press")
    press(rui, "a")  # One person's pause is no other's.
    shows(rui, LESSONS[1])
    assert live(playbook) == [LESSONS[0], LESSONS[3]]
    read(ada)
    gesture(Hands(ada), after=0)
    at(ada, deltas[2])
    assert fresh(deltas[1]).status == "approved"


def test_a_held_key_decides_once_and_another_key_is_not_held_up(visit, deltas):
    page = visit(INBOX)
    page.keyboard.down("a")
    at(page, deltas[1])
    read(page)
    page.keyboard.down("a")  # While a key is down, this is a repeat.
    page.keyboard.up("a")
    press(page, "d")
    at(page, deltas[2])
    press(page, "a")
    at(page, deltas[3])
    assert [fresh(delta).status for delta in deltas] == ["approved", "deleted", "approved", "pending"]


def test_a_press_before_a_slow_answer_never_approves_a_card_that_was_not_seen(visit, deltas):
    page = visit(INBOX)
    held = []
    page.route("**/decide/", lambda route: held.append(route))
    page.reload()  # A page that is already open may take a moment to start routing.
    at(page, deltas[0])
    press(page, "a", "a", "e")
    eventually(lambda: page.wait_for_timeout(20) or held)
    held[0].continue_()
    at(page, deltas[1])
    expect(editor(page)).to_be_focused()
    assert (len(held), Delta.objects.filter(status="approved").count()) == (1, 1)


def test_a_double_press_does_not_pass_through_the_preview(visit, playbook, deltas):
    page = visit(INBOX)
    hands = Hands(page)
    press(page, "X")
    hands.key(after=0)
    expect(page.locator("#dialog")).to_contain_text("0 → 4")
    hands.key(after=0.3)
    expect(page.locator("#said")).to_contain_text("double press")
    assert live(playbook) == []


def test_bulk_approval_waits_for_an_unsent_edit(visit, playbook, deltas):
    page = visit(INBOX)
    press(page, "X", "e")
    rewrite(page, "Corrected.")
    page.locator("#rows a").nth(1).click()
    at(page, deltas[1])
    page.locator("#bulk").get_by_role("button", name="Approve").click()
    expect(page.locator("#toasts")).to_contain_text(f"unsent edit of delta {deltas[0].pk}")
    expect(editor(page)).to_have_value("Corrected.")
    page.get_by_role("button", name="Save for later").click()
    expect(page.locator("#proposal")).to_contain_text("Corrected.")
    press(page, "a")
    page.get_by_role("button", name="Approve and publish").click()
    shows(page, "Nothing to review")
    assert live(playbook) == ["Corrected.", *LESSONS[1:]]


def test_bulk_approval_of_a_row_of_look_alikes_approves_them_all_and_folds_none(visit, playbook, deltas):
    Delta.objects.exclude(pk=deltas[3].pk).update(group=deltas[0].pk)
    page = visit(INBOX)
    press(page, "x", "a")
    expect(page.locator("#dialog-title")).to_contain_text("if you approve 3 deltas")
    expect(page.locator("#folds li")).to_contain_text(LESSONS[1:3])
    page.get_by_role("button", name="Approve and publish").click()
    expect(page.locator("#said")).to_contain_text("Approved 3 deltas")
    assert live(playbook) == LESSONS[:3]


def test_a_look_alike_is_folded_or_left_when_the_reviewer_says_so(visit, playbook, deltas):
    Delta.objects.exclude(pk=deltas[3].pk).update(group=deltas[0].pk)
    page = visit(INBOX)
    press(page, "X", "a")
    page.locator(f"#choice-{deltas[1].pk}").select_option(f"{deltas[1].pk}:fold")
    expect(page.locator("#dialog-title")).to_contain_text("approve 3 deltas, fold 1")
    page.locator(f"#choice-{deltas[2].pk}").select_option(f"{deltas[2].pk}:leave")
    expect(page.locator("#dialog-title")).to_contain_text("approve 2 deltas, fold 1 and leave 1")
    expect(page.locator("#dialog")).to_contain_text("0 → 2")
    assert_accessible(page)
    page.get_by_role("button", name="Approve, fold and publish").click()
    expect(page.locator("#said")).to_contain_text("Approved 2 deltas")
    assert [fresh(delta).status for delta in deltas] == ["approved", "merged", "pending", "approved"]
    assert (deltas[1].merged_into, live(playbook)) == (deltas[0], [LESSONS[0], LESSONS[3]])
