import pytest

from playbooks.errors import Conflict
from playbooks.review import counters, decisions, merges, releases, undo
from playbooks.review.drafts import Draft
from playbooks.runs import evidence
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report


def test_merged_deltas_become_one_with_all_their_support_and_split_again(playbook):
    shared = report(playbook)
    a = propose(playbook, "Ask first.", runs=[shared, report(playbook)])
    b = propose(playbook, "Confirm first.", runs=[shared, report(playbook)])
    product = merges.merge(playbook, [a.pk, b.pk], Draft("", content="Ask and confirm."), ADMIN)
    assert (product.op, product.support, fresh(a).status) == ("add", 3, "merged")
    assert list(playbook.deltas.pending()) == [product]
    undo.undo_last(playbook, ADMIN)
    assert [(d.status, d.support) for d in map(fresh, (a, b, product))] == [
        ("pending", 2),
        ("pending", 2),
        ("deleted", 0),
    ]


def test_a_delta_merges_into_a_live_entry_as_a_revision(playbook):
    entry = add_entry(playbook, "Ask first.", section="Refunds")
    delta = propose(playbook, "Ask in writing.", runs=[report(playbook)])
    product = merges.merge(
        playbook, [delta.pk], Draft("", content="Ask first, in writing."), ADMIN, entry.key
    )
    assert (product.op, product.targets, product.section, product.support) == (
        "revise",
        [entry.key],
        "Refunds",
        1,
    )


def test_merging_entries_carries_counters_and_sources_and_rollback_returns_them(playbook):
    keep = add_entry(playbook, "Ask first.")
    gone = add_entry(playbook, "Confirm first.")
    evidence.record_verdicts(report(playbook, cited=[keep.key]), {keep.key: ("helpful", "")})
    evidence.record_verdicts(report(playbook, cited=[gone.key]), {gone.key: ("harmful", "")})
    decisions.change_now(playbook, Draft("merge", [keep.key, gone.key], content="Ask and confirm."), ADMIN)
    report(playbook, cited=[gone.key])  # An agent that still held the old release.
    assert (fresh(keep).cited, keep.helpful, keep.harmful) == (3, 1, 1)
    assert counters.with_merged_parts(keep) == [keep.pk, gone.pk]
    releases.rollback(playbook, 2, ADMIN)
    assert (fresh(keep).cited, keep.harmful, fresh(gone).cited, gone.harmful) == (1, 0, 2, 1)


def test_no_entry_is_in_two_pending_merges(playbook):
    a, b, c = (add_entry(playbook, f"Entry {n}.").key for n in "abc")
    first = propose(playbook, "A and B.", op="merge", targets=[a, b])
    with pytest.raises(Conflict, match="pending merge already"):
        propose(playbook, "B and C.", op="merge", targets=[b, c])
    decisions.delete(playbook, [first.pk], ADMIN)
    propose(playbook, "B and C.", op="merge", targets=[b, c])
    assert undo.undo(playbook, [first.pk], ADMIN)[0].status == "stale"


def test_a_merge_keeps_the_pin_and_the_move_that_its_parts_propose(playbook):
    key = add_entry(playbook, "Ask first.", section="Refunds").key
    pin = propose(playbook, "Ask first, politely.", op="revise", targets=[key], pinned=True)
    move = propose(playbook, "Ask first, in writing.", op="revise", targets=[key], section="Money")
    product = merges.merge(playbook, [pin.pk, move.pk], Draft("", content="Ask politely, in writing."), ADMIN)
    assert (product.pinned, product.section) == (True, "Money")


def test_stale_parts_merge_only_against_the_revisions_that_are_live(playbook):
    entry = add_entry(playbook, "Ask first.")
    old = [entry.revision_id]
    ids = [propose(playbook, text, op="revise", targets=[entry.key]).pk for text in ("Ask.", "Ask twice.")]
    decisions.change_now(playbook, Draft("revise", [entry.key], pinned=True), ADMIN)
    for base, refusal in ((None, "is stale"), (old, f"ada changed {entry.key} first")):
        with pytest.raises(Conflict, match=refusal):
            merges.merge(playbook, ids, Draft("", content="Ask again.", base=base), ADMIN)
    live = Draft("", content="Ask again.", base=[fresh(entry).revision_id])
    product = merges.merge(playbook, ids, live, ADMIN)
    assert (product.status, product.pinned) == ("pending", True)
