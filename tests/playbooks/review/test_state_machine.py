"""Random walks over the rules of review. STATE_MACHINE_WALKS=500 searches for longer."""

import os
from collections import Counter, defaultdict

import pytest
from django.db import transaction
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from playbooks import catalog
from playbooks.errors import Refused
from playbooks.models import COUNTERS, Change, Evidence, Support, Verdict
from playbooks.review import decisions, merges, proposals, rebase, releases, reversals, undo
from playbooks.review.drafts import Draft
from playbooks.runs import evidence, record
from playbooks.serving import snapshots
from playbooks.traces import Outcome
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report

WORDING = st.sampled_from([f"Rule number {n}." for n in range(8)])  # Few, so that repeats happen.
PICK = st.integers(0, 11)
PICKS = st.lists(PICK, min_size=1, max_size=3)
PUBLISHING = ("approve", "undo", "undo_last", "rollback", "reorder", "change_now", "reverse")
taken = Counter()  # The steps that were not refused.


def choose(rows, picks):
    """Newest first, since walks that return to the same few rows find the most."""
    rows = list(rows.order_by("-pk"))
    if not rows:
        raise Refused("Nothing to choose from.")
    return list(dict.fromkeys(rows[pick % len(rows)] for pick in picks))


def ids(rows):
    return [row.pk for row in rows]


def step(**strategies):
    """A rule that may be refused, in which case it must have changed nothing."""

    def decorate(act):
        def attempt(self, **drawn):
            before = self.record()
            try:
                act(self, **drawn)
                taken[act.__name__] += 1
            except Refused:
                assert self.record() == before
            if act.__name__ not in PUBLISHING:
                assert fresh(self.playbook).release == before[0]

        attempt.__name__ = act.__name__
        return rule(**strategies)(attempt)

    return decorate


class Review(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.playbook = catalog.create_playbook("walk", ADMIN, reflect=False)
        self.deltas, self.entries = self.playbook.deltas, self.playbook.entries
        self.rendered = {0: ""}
        self.wordings = {0: {}}

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def live(self):
        return dict(self.entries.live().values_list("key", "revision__content"))

    def record(self):
        deltas = self.deltas.order_by("pk").values_list("pk", "status", "version", "support", "merged_into")
        return fresh(self.playbook).release, self.live(), list(deltas)

    @initialize()
    def start(self):
        for n in range(3):
            add_entry(self.playbook, f"First rule {n}.")
            self.every_release_renders_as_it_first_did()
        run = report(self.playbook, serve=True, success=False)
        for n in range(2):
            propose(self.playbook, f"First proposal {n}.", runs=[run])

    @step(content=WORDING, section=st.sampled_from(["Refunds", "Shipping"]), pinned=st.booleans(), by=PICKS)
    def propose_add(self, content, section, pinned, by):
        propose(self.playbook, content, section=section, pinned=pinned, runs=choose(self.playbook.runs, by))

    @step(content=WORDING, picks=PICKS, remove=st.sampled_from([False, False, True]), by=PICKS)
    def propose_change(self, content, picks, remove, by):
        keys = [entry.key for entry in choose(self.entries.live(), picks)]
        op = "remove" if remove else proposals.op_for(keys)
        propose(self.playbook, content, op=op, targets=keys, runs=choose(self.playbook.runs, by))

    @step(content=WORDING, picks=PICKS)
    def change_now(self, content, picks):
        keys = [entry.key for entry in choose(self.entries.live(), picks)]
        decisions.change_now(self.playbook, Draft(proposals.op_for(keys), keys, content=content), ADMIN)

    @step(content=WORDING, pick=PICK)
    def edit(self, content, pick):
        [delta] = choose(self.deltas.undecided(), [pick])
        change = rebase.carry_over if delta.status == "stale" else proposals.edit
        change(self.playbook, delta.pk, Draft("", content=content), ADMIN)

    @step(picks=PICKS)
    def approve(self, picks):
        deltas, expected = choose(self.deltas.undecided(), picks), self.live()
        decisions.approve(self.playbook, ids(deltas), ADMIN)
        for delta in map(fresh, deltas):
            for key in delta.targets:
                del expected[key]
            if delta.op != "remove":
                key = delta.targets[0] if delta.targets else delta.entry.key
                assert key not in expected
                expected[key] = delta.content
        assert self.live() == expected  # That exact wording, and only the entries that it names.

    @step(picks=PICKS, remember=st.booleans())
    def reject(self, picks, remember):
        decide = decisions.reject if remember else decisions.delete
        decide(self.playbook, ids(choose(self.deltas.undecided(), picks)), ADMIN)

    @step(content=WORDING, picks=PICKS, into=st.none() | PICK)
    def merge(self, content, picks, into):
        key = None if into is None else choose(self.entries.live(), [into])[0].key
        parts = ids(choose(self.deltas.pending(), picks))
        merges.merge(self.playbook, parts, Draft("", content=content), ADMIN, key)

    @step(picks=st.lists(PICK, min_size=2, max_size=3, unique=True))
    def fold(self, picks):
        into, *parts = choose(self.deltas.pending().filter(op="add"), picks)
        choose(self.deltas.filter(pk__in=ids(parts)), [0])
        merges.fold_as_seen(self.playbook, {part.pk: part.version for part in parts}, into.pk, ADMIN)

    @step(picks=PICKS)
    def undo(self, picks):
        undo.undo(self.playbook, ids(choose(self.deltas.exclude(status="pending"), picks)), ADMIN)

    @step()
    def undo_last(self):
        event = undo.last_decision(self.playbook, ADMIN)
        was_newest = event and event.release and event.release.number == self.playbook.release
        whole = was_newest and not event.release.changes.exclude(delta__in=event.deltas.all()).exists()
        undo.undo_last(self.playbook, ADMIN)
        if whole:
            assert self.live() == self.wordings[event.release.number - 1]

    @step(pick=PICK)
    def reverse(self, pick):
        [change] = choose(Change.objects.filter(entry__playbook=self.playbook), [pick])
        reverse = reversals.take_back if change.after else reversals.restore
        reverse(self.playbook, change.release.number, change.entry.key, ADMIN)

    @step(back=PICK)
    def rollback(self, back):
        number = max(0, self.playbook.release - 1 - back % 4)
        releases.rollback(self.playbook, number, ADMIN)
        assert snapshots.current(self.playbook).text == self.rendered[number]

    @step()
    def reorder(self):
        catalog.set_sections(self.playbook, self.playbook.sections[::-1], ADMIN)

    @step(picks=PICKS, serve=st.booleans(), success=st.none() | st.booleans(), name=st.integers(0, 9))
    def run(self, picks, serve, success, name):
        cited = [entry.key for entry in choose(self.entries, picks)]
        report(self.playbook, serve=serve, success=success, cited=cited, id=f"run-{name}")

    @step(pick=PICK, picks=PICKS, verdict=st.sampled_from(Verdict.values), by_person=st.booleans())
    def judge(self, pick, picks, verdict, by_person):
        [run] = choose(self.playbook.runs, [pick])
        entries = [row.entry for row in choose(run.evidence, picks)]
        if by_person:
            evidence.overrule(run, entries[0], verdict, ADMIN)
        else:
            evidence.record_verdicts(run, {entry.key: (verdict, "Because.") for entry in entries})

    @step(pick=PICK, success=st.booleans(), source=st.sampled_from(["check", "model"]))
    def correct_outcome(self, pick, success, source):
        record.set_outcome(choose(self.playbook.runs, [pick])[0], Outcome(success, source), ADMIN)

    @invariant()
    def every_release_renders_as_it_first_did(self):
        playbook = fresh(self.playbook)
        numbers = list(playbook.releases.order_by("pk").values_list("number", flat=True))
        assert numbers == list(range(1, playbook.release + 1))
        live = snapshots.current(playbook)
        assert {entry.key: entry.content for entry in live.entries} == self.live()
        assert (playbook.entry_count, playbook.tokens) == (len(live.entries), live.sizes.sum())
        if playbook.release not in self.rendered:
            self.rendered[playbook.release], self.wordings[playbook.release] = live.text, self.live()
            self.check_history()
        assert live.text == self.rendered[playbook.release]

    @rule()
    def check_history(self):
        for number, text in self.rendered.items():
            assert snapshots.Snapshot(self.playbook, number).text == text

    @invariant()
    def counters_equal_a_recount(self):
        entries = self.entries.in_bulk()
        expected = {pk: Counter() for pk in entries}
        rows_of = defaultdict(list)  # A run counts once for an entry, however many of its parts the run had.
        for row in Evidence.objects.filter(entry__in=entries):
            for pk in chain(row.entry_id, entries):
                rows_of[pk, row.run_id].append(row)
        for (pk, _), rows in rows_of.items():
            verdicts = {row.verdict for row in [row for row in rows if row.overruled_by] or rows}
            expected[pk].update(name for name in ("served", "cited") if any(getattr(r, name) for r in rows))
            expected[pk].update([name for name in ("harmful", "helpful") if name in verdicts][:1])
        for pk, entry in entries.items():
            assert [getattr(entry, name) for name in COUNTERS] == [expected[pk][name] for name in COUNTERS]
            assert not (entry.revision_id and entry.merged_into_id)

    @invariant()
    def deltas_are_consistent(self):
        deltas = self.deltas.light().in_bulk()
        revisions = dict(self.entries.values_list("key", "revision"))
        behind = {pk: set() for pk in deltas}
        for row in Support.objects.filter(delta__in=deltas).select_related("run"):
            assert row.holder_id == chain(row.delta_id, deltas)[-1]
            behind[row.holder_id].add(row.run)
        merges = [
            key for d in deltas.values() if (d.op, d.status) == ("merge", "pending") for key in d.targets
        ]
        assert len(merges) == len(set(merges))
        for pk, delta in deltas.items():
            assert (delta.support, delta.verified) == (
                len(behind[pk]),
                sum(r.is_verified for r in behind[pk]),
            )
            assert (delta.status == "merged") == bool(delta.merged_into_id)
            if delta.is_undecided:
                assert delta.decision_id is None
                fits = delta.base == [revisions[key] for key in delta.targets]
                waits_its_turn = delta.op == "merge" and delta.status == "stale"
                assert fits == (delta.status == "pending") or waits_its_turn


def chain(pk, rows):
    """A row and all that it was merged into, which must end."""
    found = []
    while pk:
        assert pk not in found
        found.append(pk)
        pk = rows[pk].merged_into_id
    return found


@pytest.mark.slow
def test_no_walk_breaks_an_invariant(db):
    walks = int(os.environ.get("STATE_MACHINE_WALKS") or 0)
    phases = [Phase.generate, *([Phase.shrink] if walks else [])]
    run_state_machine_as_test(
        Review, settings=settings(max_examples=walks or 10, stateful_step_count=40, phases=phases)
    )
    assert {"propose_add", "edit", "approve", "reject", "merge", "undo", "rollback", "judge"} <= set(taken)
