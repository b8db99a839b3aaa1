import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbooks.insight.statistics import Draws, estimate_effects


def draws(rng, count, served, withheld, rate):
    rates = np.broadcast_to(rate, count)
    out = rng.random(count) < rates
    return (rng.random(count) < np.where(out, withheld, served)).astype(float), out, rates


@pytest.mark.parametrize("rate", [0.3, 0.5])
def test_a_large_effect_is_found_in_two_hundred_runs(rate):
    for seed in range(50):
        rng = np.random.default_rng(seed)
        trials = {name: Draws.of(*draws(rng, 200, 0.6, 0.6, rate)) for name in range(8)}
        trials["good"] = Draws.of(*draws(rng, 200, 0.9, 0.3, rate))
        trials["bad"] = Draws.of(*draws(rng, 200, 0.3, 0.9, rate))
        found = estimate_effects(trials)
        assert (found["good"].verdict, found["bad"].verdict) == ("helps", "hurts")


@pytest.mark.parametrize(("success", "rate"), [(0.5, 0.5), (0.95, 0.02)])
def test_looking_again_and_again_rarely_finds_what_is_not_there(success, rate):
    fooled = 0
    for seed in range(100):
        columns = draws(np.random.default_rng(seed), 2000, success, success, rate)
        looks = (Draws.of(*(column[:seen] for column in columns)) for seen in range(50, 2001, 50))
        fooled += any(trial.log_e_value(0) >= np.log(10) for trial in looks)
    assert fooled <= 10


def test_a_rate_that_falls_as_success_rises_fakes_no_effect():
    success, rate = np.repeat([0.2, 0.9], 2000), np.repeat([0.5, 0.05], 2000)
    outcomes, withheld, rates = draws(np.random.default_rng(0), 4000, success, success, rate)
    assert outcomes[~withheld].mean() - outcomes[withheld].mean() > 0.3
    found = estimate_effects({0: Draws.of(outcomes, withheld, rates)})[0]
    assert found.verdict == "unclear"
    assert abs(found.estimate) < 0.06


@pytest.mark.parametrize(("served", "withheld"), [(0.7, 0.5), (0.99, 0.5), (0.5, 0.99)])
def test_intervals_cover_the_truth(served, withheld):
    rng = np.random.default_rng(0)
    found = [estimate_effects({0: Draws.of(*draws(rng, 400, served, withheld, 0.1))})[0] for _ in range(200)]
    assert sum(one.low <= served - withheld <= one.high for one in found) >= 180
    assert np.mean([one.estimate for one in found]) == pytest.approx(served - withheld, abs=0.03)


def test_the_runs_said_to_be_needed_are_about_enough():
    rng, settled = np.random.default_rng(0), []
    while len(settled) < 60:
        first = draws(rng, 200, 0.6, 0.45, 0.3)
        early = estimate_effects({0: Draws.of(*first)})[0]
        if early.verdict == "unclear" and early.estimate > 0.05:
            more = draws(rng, early.runs_needed, 0.45 + early.estimate, 0.45, 0.3)
            whole = Draws.of(*map(np.concatenate, zip(first, more, strict=True)))
            settled.append(estimate_effects({0: whole})[0].verdict == "helps")
    assert 0.3 < np.mean(settled) < 0.8


def test_an_entry_with_an_empty_arm_is_unmeasured():
    found = estimate_effects({0: Draws.of(np.ones(3), np.zeros(3, bool), np.full(3, 0.1))})[0]
    assert (found.verdict, found.estimate, found.served_runs) == ("unmeasured", None, 3)


@given(st.integers(0, 10**6), st.integers(2, 150), st.floats(0.001, 0.5), st.floats(0, 1), st.floats(0, 1))
def test_the_interval_agrees_with_the_verdict(seed, count, rate, served, withheld):
    rng = np.random.default_rng(seed)
    trials = {n: Draws.of(*draws(rng, count, served, withheld if n % 2 else served, rate)) for n in range(6)}
    for found in estimate_effects(trials).values():
        if found.verdict != "unmeasured":
            assert -1 <= found.low <= found.estimate <= found.high <= 1
            assert found.verdict == ("helps" if found.low > 0 else "hurts" if found.high < 0 else "unclear")
            assert bool(found.runs_needed) == (found.verdict == "unclear")
