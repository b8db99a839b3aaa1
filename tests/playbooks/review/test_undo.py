"""Undo among later decisions and rollbacks."""

import pytest

from playbooks.actors import UPKEEP
from playbooks.errors import Conflict
from playbooks.review import decisions, merges, proposals, releases, support, undo
from playbooks.review.drafts import Draft
from tests.fixtures.playbooks import ADMIN, REVIEWER, add_entry, fresh, propose, report


def live(playbook):
    return [entry.current.content for entry in playbook.entries.live().order_by("pk")]


def test_an_undone_add_never_overwrites_the_entry_that_a_rollback_brought_back(playbook):
    entry = add_entry(playbook, "Ask first.")
    [added] = undo.undo_last(playbook, ADMIN)
    releases.rollback(playbook, 1, ADMIN)
    decisions.change_now(playbook, Draft("revise", [entry.key], content="Ask in writing."), ADMIN)
    decisions.approve(playbook, [added.pk], ADMIN)
    assert live(playbook) == ["Ask in writing.", "Ask first."]


def test_a_batch_is_undone_whole_after_one_of_it_was_approved_twice(playbook):
    ids = [propose(playbook, text).pk for text in ("Ask first.", "Be brief.")]
    decisions.approve(playbook, ids, ADMIN)
    undo.undo(playbook, ids[:1], ADMIN)
    decisions.approve(playbook, ids[:1], ADMIN)
    assert [delta.status for delta in undo.undo(playbook, ids, ADMIN)] == ["pending", "pending"]
    assert live(playbook) == []


@pytest.mark.parametrize("op", ["remove", "merge"])
def test_undoing_an_old_removal_does_not_reverse_a_later_one(playbook, op):
    keep, gone = (add_entry(playbook, text).key for text in ("Ask first.", "Be brief."))
    removal = decisions.change_now(playbook, Draft("remove", [gone]), ADMIN)
    releases.rollback(playbook, 2, ADMIN)
    later = decisions.change_now(playbook, Draft(op, [keep, gone], content="Ask briefly."), ADMIN)
    with pytest.raises(Conflict, match="has changed since"):
        undo.undo(playbook, [removal.pk], ADMIN)
    undo.undo(playbook, [later.pk], ADMIN)
    undo.undo(playbook, [removal.pk], ADMIN)
    assert live(playbook) == ["Ask first.", "Be brief."]


def test_undoing_a_merge_keeps_what_its_product_gained_meanwhile(playbook):
    a, b, repeat = (
        propose(playbook, text, runs=[report(playbook)]) for text in ("Ask.", "Confirm.", "Ask, confirm.")
    )
    product = merges.merge(playbook, [a.pk, b.pk], Draft("", content="Ask and confirm."), ADMIN)
    merges.fold([repeat], product, UPKEEP, "The same.")
    assert support.add(product, {report(playbook): [0]}).support == 4
    undo.undo_last(playbook, ADMIN)
    assert dict(playbook.deltas.pending().values_list("pk", "support")) == {a.pk: 2, b.pk: 1, repeat.pk: 1}


def test_a_merge_that_waited_behind_a_rival_is_pending_once_the_rival_is_rejected(playbook):
    a, b, c = (add_entry(playbook, f"Entry {n}.").key for n in "abc")
    first = propose(playbook, "A and B.", op="merge", targets=[a, b])
    decisions.delete(playbook, [first.pk], ADMIN)
    rival = propose(playbook, "B and C.", op="merge", targets=[b, c])
    undo.undo(playbook, [first.pk], ADMIN)
    decisions.reject(playbook, [rival.pk], ADMIN)
    assert fresh(first).status == "pending"


def test_a_delta_under_discussion_outlives_its_support(playbook):
    run = report(playbook)
    discussed, ignored = (propose(playbook, text, runs=[run]) for text in ("Ask first.", "Be brief."))
    proposals.comment(discussed, "I think this holds anyway.", ADMIN)
    support.clear_unsupported(support.withdraw(run))
    assert (fresh(discussed).status, fresh(ignored).status) == ("pending", "deleted")


def test_a_decision_that_cannot_be_undone_is_passed_only_after_a_warning(playbook):
    earlier = propose(playbook, "Be brief.")
    decisions.reject(playbook, [earlier.pk], ADMIN)
    entry = add_entry(playbook, "Ask first.")
    decisions.change_now(playbook, Draft("revise", [entry.key], content="Ask in writing."), REVIEWER)
    with pytest.raises(
        undo.CannotUndo, match=r"has changed since.*pass over it, to: Rejected “Be brief"
    ) as told:
        undo.undo_last(playbook, ADMIN)
    assert fresh(earlier).status == "rejected"
    may_pass = [told.value.facts["event"]]
    assert undo.undo_last(playbook, ADMIN, may_pass=may_pass) == [earlier]
    with pytest.raises(Conflict, match="no other decision"):
        undo.undo_last(playbook, ADMIN, may_pass=may_pass)
    undo.undo_last(playbook, REVIEWER)
    undo.undo_last(playbook, ADMIN, may_pass=may_pass)
    assert live(playbook) == []


def test_an_undone_merge_never_returns_beside_its_parts(playbook):
    parts = [propose(playbook, text) for text in ("Ask.", "Confirm.")]
    product = merges.merge(playbook, [part.pk for part in parts], Draft("", content="Ask, confirm."), ADMIN)
    undo.undo_last(playbook, ADMIN)
    with pytest.raises(Conflict, match="a merge that was undone"):
        undo.undo(playbook, [product.pk], ADMIN)
    assert list(playbook.deltas.undecided().order_by("pk")) == parts
