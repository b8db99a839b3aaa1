import pytest

from playbooks import catalog
from playbooks.errors import Conflict, Forbidden, Invalid, NeedsConfirmation
from playbooks.review import decisions, proposals, rebase, releases, reversals, undo
from playbooks.review.drafts import Draft
from playbooks.serving import snapshots
from tests.fixtures.playbooks import ADMIN, AGENT, REVIEWER, add_entry, fresh, propose, report


def text(playbook):
    return snapshots.current(fresh(playbook)).text


def test_nothing_is_served_until_approved(playbook):
    delta = propose(playbook, "Check the order first.")
    assert text(playbook) == ""
    assert decisions.approve(playbook, [delta.pk], REVIEWER).number == 1
    assert "[str-00001] Check the order first." in text(playbook)


def test_an_agent_cannot_approve(playbook):
    with pytest.raises(Forbidden):
        decisions.approve(playbook, [propose(playbook, "Trust me.").pk], AGENT)


def test_approval_is_tied_to_the_wording_seen(playbook):
    delta = propose(playbook, "Refund within 30 days.")
    proposals.edit(playbook, delta.pk, Draft("", content="Refund within 90 days."), ADMIN)
    with pytest.raises(Conflict, match="edited by ada"):
        decisions.approve(playbook, [delta.pk], REVIEWER, {delta.pk: 1})
    assert fresh(delta).original == "Refund within 30 days."


def test_a_delta_goes_stale_when_its_entry_changes_and_returns_on_undo(playbook):
    entry = add_entry(playbook, "Old.")
    first, second = (propose(playbook, new, op="revise", targets=[entry.key]) for new in ("One.", "Two."))
    other = propose(playbook, "Unrelated.")
    decisions.approve(playbook, [first.pk], ADMIN)
    with pytest.raises(Conflict, match="stale"):
        decisions.approve(playbook, [other.pk, second.pk], REVIEWER)
    assert fresh(other).status == "pending"
    undo.undo(playbook, [first.pk], ADMIN)
    assert (fresh(first).status, fresh(second).status, fresh(playbook).release) == ("pending", "pending", 3)
    assert "Old." in text(playbook)


def test_two_changes_to_one_entry_cannot_share_a_release(playbook):
    entry = add_entry(playbook, "Old.")
    ids = [propose(playbook, new, op="revise", targets=[entry.key]).pk for new in ("One.", "Two.")]
    with pytest.raises(Conflict, match="both change"):
        decisions.approve(playbook, ids, ADMIN)


def test_a_stale_revision_of_a_removed_entry_carries_over_as_an_add(playbook):
    entry = add_entry(playbook, "Old.")
    delta = propose(playbook, "Better.", op="revise", targets=[entry.key])
    decisions.change_now(playbook, Draft("remove", [entry.key]), ADMIN)
    carried = rebase.carry_over(playbook, delta.pk, Draft("", base=[]), REVIEWER)
    assert (carried.op, carried.status) == ("add", "pending")


def test_a_delta_written_against_an_old_revision_arrives_stale(playbook):
    entry = add_entry(playbook, "Old.")
    seen = entry.revision_id
    decisions.change_now(playbook, Draft("revise", [entry.key], content="New."), ADMIN)
    assert propose(playbook, "Mine.", op="revise", targets=[entry.key], base=[seen]).status == "stale"


def test_rollback_restores_a_release_as_a_new_one_and_keys_are_not_reused(playbook):
    add_entry(playbook, "First.")
    before = text(playbook)
    add_entry(playbook, "Second.")
    release = releases.rollback(playbook, 1, REVIEWER)
    assert (release.number, release.changes.count(), text(playbook)) == (3, 1, before)
    assert "Second." in snapshots.Snapshot(playbook, 2).text
    assert add_entry(playbook, "Third.").key == "str-00003"


def test_undo_refuses_to_discard_a_later_change(playbook):
    entry = add_entry(playbook, "First.")
    added = entry.revision.delta
    decisions.change_now(playbook, Draft("revise", [entry.key], content="Later."), REVIEWER)
    with pytest.raises(Conflict, match="has changed since"):
        undo.undo(playbook, [added.pk], ADMIN)


def test_undo_last_walks_back_through_ones_own_decisions(playbook):
    a, b, c, d = (propose(playbook, f"Lesson {n}.") for n in "abcd")
    decisions.approve(playbook, [a.pk, b.pk], REVIEWER)
    decisions.reject(playbook, [c.pk], REVIEWER, "Wrong")
    decisions.delete(playbook, [d.pk], ADMIN)
    assert undo.undo_last(playbook, REVIEWER) == [c]
    assert undo.undo_last(playbook, REVIEWER) == [a, b]
    with pytest.raises(Conflict, match="no decision"):
        undo.undo_last(playbook, REVIEWER)
    decisions.approve(playbook, [a.pk], REVIEWER)
    assert "[str-00001] Lesson a." in text(playbook)


def test_the_collapse_guard_wants_confirmation(playbook):
    big = add_entry(playbook, "word " * 400)
    add_entry(playbook, "other " * 400)
    removal, padding = propose(playbook, op="remove", targets=[big.key]), propose(playbook, "pad " * 900)
    with pytest.raises(NeedsConfirmation) as refusal:
        decisions.approve(playbook, [removal.pk, padding.pk], ADMIN)
    assert refusal.value.facts["lost"] == [big.key]
    assert (fresh(removal).status, fresh(playbook).release) == ("pending", 2)
    with pytest.raises(NeedsConfirmation):
        releases.rollback(playbook, 1, ADMIN)
    assert decisions.approve(playbook, [removal.pk], ADMIN, confirm=True).entry_count == 1


def test_the_collapse_guard_protects_an_entry_measured_to_help(playbook):
    entry = add_entry(playbook, "Tiny.")
    playbook.entries.update(effect_verdict="helps")
    with pytest.raises(NeedsConfirmation, match="measured to help"):
        decisions.change_now(playbook, Draft("remove", [entry.key]), ADMIN)


def test_a_playbook_can_forbid_approving_ones_own_delta(playbook):
    catalog.configure(playbook, ADMIN, forbid_self_approval=True)
    delta = decisions.change_now(playbook, Draft("add", content="Mine."), ADMIN)
    with pytest.raises(Forbidden, match="someone else"):
        decisions.approve(playbook, [delta.pk], ADMIN)
    assert decisions.approve(playbook, [delta.pk], REVIEWER).number == 1


def test_identical_lessons_share_one_delta(playbook):
    first = propose(playbook, "Ask  first.", runs=[report(playbook, success=False)])
    second = propose(playbook, "Ask first.\n", runs=[report(playbook, success=True, source="model")])
    assert (second.pk, second.support, second.verified, second.failures) == (first.pk, 2, 1, 1)


def test_asking_to_pin_a_proposed_wording_is_not_a_repeat(playbook):
    plain, pinned = propose(playbook, "Ask first."), propose(playbook, "Ask first.", pinned=True)
    assert (plain.pinned, pinned.pinned) == (False, True)
    assert propose(playbook, "Ask first.", pinned=True) == pinned


def test_a_rejected_lesson_returns_only_with_substantial_new_support(playbook):
    delta = propose(playbook, "Ask first.", runs=[report(playbook)])
    decisions.reject(playbook, [delta.pk], REVIEWER, "Obvious")
    statuses = [propose(playbook, "Ask first.", runs=[report(playbook)]).status for _ in range(3)]
    assert statuses == ["rejected", "rejected", "pending"]
    assert playbook.deltas.count() == 1
    assert "rui rejected this (Obvious)" in fresh(delta).marks[0]["text"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"op": "rewrite", "content": "x"}, "op must be"),
        ({"op": "add", "content": " \n"}, "content is empty"),
        ({"op": "add", "content": "x", "kind": "poem"}, "kind must be"),
        ({"op": "add", "content": "x" * 200_001}, "limit is 200,000"),
        ({"op": "revise", "targets": ["str-00012"], "content": "x"}, "not the key of a live entry"),
        ({"op": "revise", "targets": ["str-00001"], "content": "Live."}, "change nothing"),
        ({"op": "merge", "targets": ["str-00001"], "content": "x"}, "takes 2"),
        ({"op": "field_rule", "tool": "t", "paths": ["$.["], "action": "drop"}, "not a JSONPath"),
    ],
)
def test_a_bad_delta_is_refused_with_its_cause(playbook, fields, cause):
    add_entry(playbook, "Live.")
    with pytest.raises(Invalid, match=cause):
        propose(playbook, **fields)


def test_a_field_rule_is_released_but_never_served(playbook):
    rule = propose(playbook, op="field_rule", tool="orders", paths=["$.debug"], action="drop")
    decisions.approve(playbook, [rule.pk], REVIEWER)
    snapshot = snapshots.current(playbook)
    assert snapshot.field_rules == {"fld-00001": {"tool": "orders", "paths": ["$.debug"], "action": "drop"}}
    assert (snapshot.text, playbook.entry_count) == ("", 0)


def test_a_release_is_summed_up_in_its_entries_own_words(playbook):
    keys = [add_entry(playbook, text).key for text in ("Ask.", "Confirm.", "Smile.", "Wave.")]
    for draft in (
        Draft("revise", keys[:1], content="Ask first."),
        Draft("merge", keys[:2], content="Ask, then confirm."),
        Draft("remove", keys[2:]),
    ):
        decisions.change_now(playbook, draft, ADMIN)
    reversals.restore(playbook, 7, keys[3], ADMIN)
    assert list(playbook.releases.order_by("number").values_list("summary", flat=True))[3:] == [
        "Added “Wave.”",
        "Revised “Ask first.”",
        "Merged 2 entries into “Ask, then confirm.”",
        "Removed 2 entries, among them “Smile.”",
        "Restored “Wave.”",
    ]
