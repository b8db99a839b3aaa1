import pytest

from agents.jobs import measurements
from playbooks.insight import effects
from playbooks.review import decisions, releases, undo
from playbooks.runs import record
from playbooks.traces import Outcome
from tests.fixtures.evidence import simulate, withhold
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose


@pytest.fixture
def entry(playbook):
    withhold(playbook, 0.5)
    return add_entry(playbook, "Check the order before refunding.")


def sample_size(entry):
    effect = fresh(entry).effect
    return effect.get("served_runs", 0) + effect.get("withheld_runs", 0)


def revise(playbook, entry, content=None, **fields):
    delta = propose(playbook, content, op="revise", targets=[entry.key], **fields)
    decisions.approve(playbook, [delta.pk], ADMIN)


def test_upkeep_tells_a_helpful_entry_from_its_companions(playbook, entry, api):
    idle, pinned = add_entry(playbook, "Greet the customer."), add_entry(playbook, "Be honest.", pinned=True)
    simulate(playbook, 80, lambda served: 0.95 if entry.key in served else 0.15)
    assert measurements.measure_effects(playbook) == {"helps": 1, "unclear": 1}
    shown = {item["key"]: item["effect"] for item in api.get("entries")["items"]}
    assert [shown[e.key]["verdict"] for e in (entry, idle, pinned)] == ["helps", "unclear", "unmeasured"]
    assert 0 < shown[entry.key]["low"] < 0.8 < shown[entry.key]["high"]
    assert shown[idle.key]["low"] < 0 < shown[idle.key]["high"]
    assert shown[idle.key]["runs_needed"] > 0
    assert sample_size(entry) == 80


def test_only_verified_and_randomised_runs_count(playbook, entry):
    simulate(playbook, 6, bool, source="model")
    withhold(playbook, 0)
    simulate(playbook, 5, bool)
    assert effects.measure(playbook) == {}
    withhold(playbook, 0.2)
    simulate(playbook, 4, bool)
    effects.measure(playbook)
    assert sample_size(entry) == 4


def test_runs_that_share_a_context_count_once_even_after_it_expires(playbook, entry):
    simulate(playbook, 4, bool, repeats=15, seed=3)
    playbook.contexts.all().delete()
    effects.measure(playbook)
    assert (sample_size(entry), entry.effect_verdict) == (4, "unclear")


def test_new_wording_starts_again_and_a_new_section_does_not(playbook, entry):
    simulate(playbook, 6, bool)
    revise(playbook, entry, section="Refunds")
    effects.measure(playbook)
    assert sample_size(entry) == 6
    revise(playbook, entry, "Check the order twice.")
    simulate(playbook, 2, bool)
    effects.measure(playbook)
    assert sample_size(entry) == 2


def test_an_entry_reworded_during_the_measurement_is_left_unmeasured(playbook, entry, monkeypatch):
    simulate(playbook, 6, bool)
    estimate_effects = effects.estimate_effects

    def judge_while_someone_edits(*args):
        revise(playbook, entry, "Check the order twice.")
        return estimate_effects(*args)

    monkeypatch.setattr(effects, "estimate_effects", judge_while_someone_edits)
    assert effects.measure(playbook) == {"unclear": 1}
    assert fresh(entry).effect == {}


def test_upkeep_measures_again_only_when_something_changed(playbook, entry):
    first, *_ = simulate(playbook, 8, bool)
    measurements.measure_effects(playbook)
    before = fresh(entry).effect["estimate"]
    assert measurements.measure_effects(playbook) is None
    record.set_outcome(first, Outcome(not first.success, "human"), ADMIN, reflect=False)
    measurements.measure_effects(playbook)
    assert fresh(entry).effect["estimate"] < before


def test_a_wording_that_returns_brings_its_measurement_back(playbook, entry):
    simulate(playbook, 80, lambda served: 0.95 if entry.key in served else 0.15)
    effects.measure(playbook)
    removal = propose(playbook, op="remove", targets=[entry.key])
    decisions.approve(playbook, [removal.pk], ADMIN, confirm=True)
    assert sample_size(entry) == 0
    undo.undo(playbook, [removal.pk], ADMIN)
    assert (sample_size(entry), entry.effect_verdict) == (80, "helps")
    revise(playbook, entry, "Check the receipt before refunding.")
    assert (sample_size(entry), entry.effect_verdict) == (0, "unmeasured")
    releases.rollback(playbook, 1, ADMIN)
    assert (sample_size(entry), entry.effect_verdict) == (80, "helps")
