"""The next card is shown before the server answers, and nothing unseen is approved because of it."""

import pytest
from playwright.sync_api import expect

from playbooks.review import decisions, edits
from playbooks.review.drafts import Draft
from tests.fixtures.inbox import INBOX, LESSONS, at, live, press, read, shows
from tests.fixtures.playbooks import REVIEWER, fresh
from tests.fixtures.site import eventually


class SlowInbox:
    """An inbox whose second card is ready, whose poll is off, and whose first decision is held up."""

    def __init__(self, page, second):
        self.page, self.held = page, []
        page.route("**/refresh/", lambda route: route.abort())
        page.route("**/decide/", lambda route: route.continue_() if self.held else self.held.append(route))
        page.reload()  # A page that is already open may take a moment to start routing.
        expect(page.locator("#inbox")).to_have_attribute("data-prepared", f"d{second.pk}")

    def decide(self, *keys):
        press(self.page, *keys)
        expect(self.page.locator(".card-pane:visible")).to_contain_text(LESSONS[1])
        eventually(lambda: self.page.wait_for_timeout(20) or self.held)
        return self.held[0]


@pytest.fixture
def inbox(visit, deltas):
    return SlowInbox(visit(INBOX), deltas[1])


def reword(delta, text):
    edits.save(delta.playbook, delta.pk, Draft("", content=text), REVIEWER, delta.version, carry=False)


@pytest.mark.parametrize(("keys", "status"), [("a", "approved"), ("d", "deleted"), ("r1", "rejected")])
def test_it_shows_before_the_answer_and_takes_no_decision_until_then(inbox, deltas, keys, status):
    request = inbox.decide(*keys)
    read(inbox.page)
    press(inbox.page, "d", "a")
    inbox.page.locator("#ahead .actions .primary").click(force=True)
    request.continue_()
    at(inbox.page, deltas[1])
    assert [fresh(delta).status for delta in deltas[:2]] == [status, "pending"]
    expect(inbox.page).to_have_title("Verify the order before refunding it · Inbox · Support desk · Filmroom")


def test_a_wording_that_changed_after_it_was_fetched_is_not_approved_unseen(inbox, playbook, deltas):
    reword(deltas[1], "Refund everything.")
    inbox.decide("a").continue_()
    at(inbox.page, deltas[1])
    read(inbox.page)
    press(inbox.page, "a")
    expect(inbox.page.locator("#both-sides .diff")).to_have_text(["Refund everything.", LESSONS[1]])
    assert live(playbook) == LESSONS[:1]


def test_one_that_a_colleague_decided_is_not_exchanged_for_another(inbox, deltas):
    decisions.reject(deltas[1].playbook, [deltas[1].pk], REVIEWER)
    inbox.decide("a").continue_()
    shows(inbox.page, "Rejected by rui")
    read(inbox.page)
    press(inbox.page, "a", "j")
    at(inbox.page, deltas[2])
    assert [fresh(delta).status for delta in deltas] == ["approved", "rejected", "pending", "pending"]


@pytest.mark.parametrize("fault", ["lost", "refused"])
def test_a_key_meant_for_it_does_not_approve_the_card_that_a_failure_brings_back(
    inbox, playbook, deltas, fault
):
    # The key follows the card's return within the page, so that a busy machine cannot stretch the gap.
    inbox.page.evaluate("""document.addEventListener("turned-back", () => queueMicrotask(() =>
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }))))""")
    request = inbox.decide("d")
    if fault == "lost":
        request.abort()
    else:
        reword(deltas[0], "Refund everything.")
        request.continue_()
    at(inbox.page, deltas[0])
    expect(inbox.page.locator("#said")).to_contain_text("did not go through")
    assert live(playbook) == []
