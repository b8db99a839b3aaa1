"""Taking back one lesson, and restoring one entry."""

import pytest

from playbooks.errors import Conflict
from playbooks.review import decisions, reversals, undo
from playbooks.review.drafts import Draft
from tests.fixtures.inbox import live
from tests.fixtures.playbooks import ADMIN, REVIEWER, add_entry, fresh, propose, report


def revise(entry, content):
    decisions.change_now(entry.playbook, Draft("revise", [entry.key], content=content), REVIEWER)


def test_one_lesson_of_a_release_is_taken_back_and_remembered_as_rejected(playbook):
    good, bad = (propose(playbook, text) for text in ("Ask first.", "Refund everything."))
    decisions.approve(playbook, [good.pk, bad.pk], REVIEWER)
    add_entry(playbook, "Be brief.")
    key = fresh(bad).entry.key
    taken = reversals.take_back(playbook, 1, key, ADMIN)
    assert (taken, taken.status, live(playbook)) == (bad, "rejected", ["Ask first.", "Be brief."])
    assert propose(playbook, "Refund everything.") == bad
    with pytest.raises(Conflict, match="no lesson that is still live"):
        reversals.take_back(playbook, 1, key, ADMIN)
    reversals.restore(playbook, 3, key, ADMIN)
    assert (fresh(bad).status, bad.entry.current.content) == ("approved", "Refund everything.")
    assert not playbook.deltas.exclude(status="approved")


def test_a_lesson_under_later_changes_is_taken_back_by_a_delta_that_keeps_them(playbook):
    entry = add_entry(playbook, "Refund within 5 days by card.")
    revise(entry, "Refund within 7 days by card.")
    revise(entry, "Refund within 7 days by voucher.")
    reversal = reversals.take_back(playbook, 2, entry.key, ADMIN)
    assert (reversal.status, reversal.content) == ("pending", "Refund within 5 days by voucher.")
    assert reversals.take_back(playbook, 1, entry.key, ADMIN).op == "remove"
    assert live(playbook) == ["Refund within 7 days by voucher."]
    revise(entry, "Refund within 9 days by voucher.")
    with pytest.raises(Conflict, match="changed the same text"):
        reversals.take_back(playbook, 2, entry.key, ADMIN)


def test_one_of_the_removed_entries_is_restored_once_with_its_key_and_counters(playbook):
    wanted, other = (add_entry(playbook, text) for text in ("Ask first.", "Be brief."))
    report(playbook, cited=[wanted.key])
    removal = decisions.change_now(playbook, Draft("remove", [wanted.key, other.key]), REVIEWER)
    reversals.restore(playbook, 3, wanted.key, ADMIN)
    assert (live(playbook), fresh(wanted).cited) == (["Ask first."], 1)
    with pytest.raises(Conflict, match=f"ada changed {wanted.key} first"):
        reversals.restore(playbook, 3, wanted.key, REVIEWER)
    undo.undo(playbook, [removal.pk], REVIEWER)
    assert live(playbook) == ["Ask first.", "Be brief."]


def test_an_entry_is_not_restored_beside_the_merge_that_holds_it(playbook):
    keys = [add_entry(playbook, text).key for text in ("Ask first.", "Be brief.")]
    decisions.change_now(playbook, Draft("merge", keys, content="Ask briefly."), ADMIN)
    with pytest.raises(Conflict, match="did not remove"):
        reversals.restore(playbook, 3, keys[1], ADMIN)
    reversals.take_back(playbook, 3, keys[0], ADMIN)
    assert live(playbook) == ["Ask first.", "Be brief."]
