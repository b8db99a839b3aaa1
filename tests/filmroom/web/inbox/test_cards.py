"""What a card and its row say."""

from bs4 import BeautifulSoup

from playbooks.models import Delta
from playbooks.review import decisions, releases
from playbooks.review.drafts import Draft
from tests.fixtures.inbox import INBOX, LESSONS
from tests.fixtures.pages import LAPTOP, PHONE
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose


def read(web, **query):
    return BeautifulSoup(web.get(INBOX, query).text, "html.parser")


def texts(page, selector):
    return [" ".join(each.text.split()) for each in page.select(selector)]


def test_a_new_entry_is_named_and_formatted_with_its_exact_text_at_hand(web, playbook):
    propose(playbook, "**Never** refund twice.", summary="A second refund")
    page = read(web)
    assert page.title.text.startswith("A second refund · Inbox")
    assert texts(page, "#card-title") == ["add A second refund"]
    assert texts(page, "#proposal .markdown strong") == ["Never"]
    assert texts(page, "#proposal details .diff") == ["**Never** refund twice."]


def test_a_revisions_row_shows_the_changed_word_of_a_long_text(web, playbook):
    text = f"{'Be kind and brief, ' * 300}refund within 30 days{', and say so' * 300}."
    entry = add_entry(playbook, text)
    propose(playbook, text.replace("30", "60"), op="revise", targets=[entry.key])
    page = read(web)
    for place in ("#rows", "#proposal"):
        assert texts(page, f"{place} :is(del, ins)") == ["30", "60"]
    assert len(texts(page, "#rows a")[0]) < 200


def test_a_warning_names_an_entry_by_its_words(web, playbook):
    entry = add_entry(playbook, "Decline late refunds.")
    mark = {"kind": "contradiction", "text": f"Judged to contradict {entry.key} by openai:gpt-4.1. Opposed."}
    Delta.objects.filter(pk=propose(playbook, "Allow them.").pk).update(contradicts=entry, marks=[mark])
    [warning] = texts(read(web), "#card .notice.warn")
    assert warning.startswith("A model thinks that it contradicts “Decline late refunds”. Opposed.")
    assert warning.endswith("Judged by openai:gpt-4.1.")


def test_an_approved_delta_says_when_it_is_no_longer_in_effect(web, playbook):
    entry = add_entry(playbook, "Old.")
    revision = decisions.change_now(playbook, Draft("revise", [entry.key], content="New."), ADMIN)

    def states():
        page = read(web, status="approved", delta=revision.pk)
        return texts(page, "#card-title .tag")[1], texts(page, "#rows .tag"), texts(page, "#said .tag")

    assert states() == ("approved", ["revise", "add", "replaced"], [])
    releases.rollback(fresh(playbook), 1, ADMIN)
    assert states() == ("rolled back", ["revise", "rolled back", "add"], ["rolled back"])
    releases.rollback(fresh(playbook), 2, ADMIN)
    assert states()[0] == "approved"


def test_ticking_a_row_moves_nothing_and_leaves_one_filled_button(visit, playbook):
    for lesson in LESSONS:
        propose(playbook, lesson)
    page = visit(INBOX)
    box = page.locator("[name=picked]").first
    for size in (LAPTOP, PHONE):
        page.set_viewport_size(size)
        page.locator("#card").get_by_text("Similar, in the playbook").wait_for()
        box.scroll_into_view_if_needed()
        before = box.bounding_box()
        box.check()
        assert box.bounding_box() == before
        buttons = page.get_by_role("button", name="Approve")
        assert len(set(buttons.evaluate_all("all => all.map(b => getComputedStyle(b).background)"))) == 2
        box.uncheck()
