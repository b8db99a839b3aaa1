import pytest

from playbooks.models import Delta
from playbooks.review import decisions, undo
from playbooks.review.drafts import Draft
from tests.fixtures.pages import read_form
from tests.fixtures.playbooks import ADMIN, REVIEWER, add_entry, fresh, propose

INBOX = "/playbooks/support/inbox"


@pytest.mark.parametrize("fault", [{"batch": "x"}, {"shown": "dx:1"}, {"at": "x"}])
def test_a_refused_form_decides_and_undoes_nothing(web, playbook, fault):
    delta = propose(playbook, "Ask first.")
    approval = {"action": "approve", "deltas": f"{delta.pk}:1"}
    assert web.post(f"{INBOX}/decide/", approval | fault).status_code == 422
    assert fresh(delta).status == "pending"
    assert web.post(f"{INBOX}/decide/", approval).status_code == 200
    assert web.post(f"{INBOX}/undo/", fault).status_code == 422
    assert (fresh(delta).status, fresh(playbook).release) == ("approved", 1)


def test_an_edit_is_not_kept_when_its_approval_is_refused(web, playbook):
    entry = add_entry(playbook, "Old.")
    delta = propose(playbook, "Proposed.", op="revise", targets=[entry.key])
    decisions.change_now(playbook, Draft("revise", [entry.key], content="Theirs."), ADMIN)
    edit = {"action": "approve", "editing": 1, "deltas": f"{delta.pk}:1", "content": "Mine."}
    assert web.post(f"{INBOX}/decide/", edit).status_code == 409
    assert (fresh(delta).content, delta.version) == ("Proposed.", 1)
    carried = {**edit, "action": "carry", "base": fresh(entry).revision_id}
    assert web.post(f"{INBOX}/decide/", carried).status_code == 200
    assert fresh(entry).current.content == "Mine."


def test_undo_takes_back_only_the_decision_that_was_on_screen(web, playbook):
    delta = propose(playbook, "Ask first.")
    decisions.reject(playbook, [delta.pk], ADMIN)

    def open_card():
        page = web.get(f"{INBOX}/", {"delta": delta.pk}).text
        return read_form(page, f"{INBOX}/undo/", "[data-key=U]") | {"undo": f"{delta.pk}:1"}

    earlier = open_card()
    undo.undo(playbook, [delta.pk], REVIEWER)
    decisions.approve(playbook, [delta.pk], REVIEWER)
    refusal = web.post(f"{INBOX}/undo/", earlier)
    assert (refusal.status_code, fresh(delta).status) == (409, "approved")
    assert "is approved now" in refusal.text
    assert web.post(f"{INBOX}/undo/", open_card()).status_code == 200
    assert fresh(delta).status == "pending"


def test_undoing_my_last_decision_never_reaches_an_earlier_one_unseen(web, playbook):
    first, second = propose(playbook, "Ask first."), propose(playbook, "Greet.")
    for delta in (first, second):
        web.post(f"{INBOX}/decide/", {"action": "approve", "deltas": f"{delta.pk}:1"})
    earlier = read_form(web.get(f"{INBOX}/").text, f"{INBOX}/undo/", "[data-key=u]")
    undo.undo(playbook, [second.pk], REVIEWER)
    refusal = web.post(f"{INBOX}/undo/", earlier)
    assert (refusal.status_code, fresh(first).status) == (409, "approved")
    assert "Your last decision is another by now" in refusal.text


def test_the_preview_leaves_a_look_alike_that_has_a_warning_or_changes_the_same_entry(web, playbook):
    entry = add_entry(playbook, "Old.")
    lead, rival = (propose(playbook, text, op="revise", targets=[entry.key]) for text in ("New.", "Newer."))
    marked, plain = propose(playbook, "Newest."), propose(playbook, "Novel.")
    Delta.objects.undecided().update(group=lead.pk)
    Delta.objects.filter(pk=marked.pk).update(marks=[{"kind": "planted", "text": "It looks planted."}])
    page = web.post(f"{INBOX}/preview/", {"picked": f"d{lead.pk}"}).text
    assert "approve 2 deltas and leave 2" in page
    assert "It looks planted." in page
    web.post(f"{INBOX}/decide/", read_form(page, f"{INBOX}/decide/"))
    statuses = [fresh(delta).status for delta in (lead, rival, marked, plain)]
    assert statuses == ["approved", "stale", "pending", "approved"]
