import pytest

from playbooks.review import decisions
from playbooks.review.drafts import Draft
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose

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
