"""Two people change one entry."""

import pytest

from playbooks.errors import Conflict
from playbooks.review import conflicts, decisions, proposals, rebase
from playbooks.review.drafts import Draft
from tests.fixtures.playbooks import ADMIN, REVIEWER, add_entry, fresh, propose

OLD = "Refund within 5 days by card."
LATER = "Refund within 7 days by card."
VOUCHER = "Refund within 5 days by voucher."
BOTH = "Refund within 7 days by voucher."


@pytest.fixture
def entry(playbook):
    return add_entry(playbook, OLD, section="Refunds")


def change(entry, actor=REVIEWER, **fields):
    return decisions.change_now(entry.playbook, Draft("revise", [entry.key], **fields), actor)


def whole(entry, **fields):
    """What an editor sends: every field, and the revision that it showed."""
    shown = {name: getattr(entry.current, name) for name in conflicts.LABELS}
    return {**shown, "base": [entry.revision_id], **fields}


@pytest.mark.parametrize(
    ("theirs", "expected", "clashes"),
    [
        ({"content": LATER}, {"content": BOTH}, ()),
        ({"pinned": True}, {"content": VOUCHER, "pinned": True}, ()),
        ({"section": "Money", "kind": "code"}, {"content": VOUCHER, "section": "Money", "kind": "code"}, ()),
        ({"content": "Refund within 7 days by post."}, {"content": BOTH}, ("text",)),
    ],
)
def test_a_change_against_an_old_revision_is_refused_with_both_combined(entry, theirs, expected, clashes):
    mine, before = whole(entry, content=VOUCHER), entry.current.wording()
    change(entry, **theirs)
    with pytest.raises(conflicts.Overtaken, match=f"rui changed {entry.key} first, in release 2") as refusal:
        change(entry, ADMIN, **mine)
    assert refusal.value.combined == conflicts.Combined(before | expected, clashes)
    assert (fresh(entry.playbook).release, entry.playbook.deltas.count()) == (2, 2)


def test_a_removal_does_not_pass_over_a_change(playbook, entry):
    removal = Draft("remove", [entry.key], base=[entry.revision_id])
    change(entry, content=LATER)
    with pytest.raises(conflicts.Overtaken):
        decisions.change_now(playbook, removal, ADMIN)
    assert fresh(entry).current.content == LATER


def test_line_ends_from_a_browser_are_no_change(playbook):
    entry = add_entry(playbook, "One.\nTwo.")
    mine = whole(entry, content="One.\r\nTwo.", pinned=True)
    change(entry, content="One. Two.")
    with pytest.raises(conflicts.Overtaken) as refusal:
        change(entry, ADMIN, **mine)
    combined = refusal.value.combined
    assert (combined.wording["content"], combined.wording["pinned"], combined.clashes) == (
        "One. Two.",
        True,
        (),
    )


@pytest.mark.parametrize("decide", [None, decisions.approve, decisions.reject])
def test_an_edit_takes_in_what_happened_to_its_delta_and_to_its_entry(playbook, entry, decide):
    delta = propose(playbook, VOUCHER, op="revise", targets=[entry.key])
    was = delta.wording()
    proposals.edit(playbook, delta.pk, Draft("", section="Money"), REVIEWER)
    if decide:
        decide(playbook, [delta.pk], REVIEWER)
    change(entry, content=fresh(entry).current.content.replace("5", "7"), pinned=True)
    mine = Draft("", content=VOUCHER.replace("Refund", "Repay"), section="Refunds", pinned=False)
    expected = was | {"content": BOTH.replace("Refund", "Repay"), "section": "Money", "pinned": True}
    assert rebase.combine_edit(fresh(delta), mine, 1, was) == conflicts.Combined(expected)


def test_a_carried_over_wording_is_refused_in_the_name_of_the_delta_on_screen(playbook, entry):
    delta = propose(playbook, VOUCHER, op="revise", targets=[entry.key])
    decisions.approve(playbook, [delta.pk], REVIEWER)
    mine = Draft("", content="Mine.", base=[fresh(entry).revision_id])
    change(entry, content=BOTH)
    with pytest.raises(Conflict, match=f"rui changed {entry.key} first") as refusal:
        rebase.repropose(playbook, delta.pk, mine, ADMIN, confirm=False)
    assert refusal.value.facts == {"id": delta.pk}
