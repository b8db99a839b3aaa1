from datetime import timedelta

import pytest
from django.utils import timezone

from agents.gate import config, economics, profiles
from agents.gate.fields.models import Filtering
from agents.gate.models import Fetch
from agents.gate.profiles import Profile
from playbooks.models import Context
from playbooks.serving import snapshots
from tests.fixtures.api import Api
from tests.fixtures.playbooks import ADMIN, add_entry, report

M = 1_000_000


def ledger(playbook, **profile):
    """At $5 a million tokens: $0.50 to read the cache and $6.25 to write it."""
    return economics.ledger(playbook, Profile(**profile), timezone.now() - timedelta(days=1))


def preloaded(playbook, tokens, **detail):
    detail = {"whole": M, "intact": 1, **detail}
    Context.objects.create(playbook=playbook, release=1, mode="preload", tokens=tokens, detail=detail)


def test_preloading_is_set_against_a_cached_whole_playbook(playbook):
    preloaded(playbook, M // 5)
    assert ledger(playbook, turns=3, cache_hits=0).total.net == pytest.approx(0.8 * (6.25 + 0.5 + 0.5))
    cached = ledger(playbook, turns=3, cache_hits=1)
    assert cached.total.net == pytest.approx(3 * 0.5 - 0.2 * 7.25)
    assert cached.total.tokens == 0.8 * M * 3


def test_misses_and_the_scorer_are_subtracted_and_set_the_break_even_price(playbook):
    preloaded(playbook, 0, cost=0.4)
    Fetch.objects.create(playbook=playbook, entry=add_entry(playbook, "A policy."), tokens=M // 5)
    found = ledger(playbook, cache_hits=0)
    assert found.total.net == pytest.approx(5 - 1 - 0.4)
    assert found.break_even == pytest.approx(0.5)
    assert ledger(playbook, cache_hits=0, rates=[0.5, 0.05, 0.625]).total.net == pytest.approx(0)
    assert ledger(playbook, cache_hits=1).break_even is None


def test_a_payload_is_counted_for_each_turn_that_would_resend_it(playbook):
    saved = {"tokens_in": 4 * M, "lossless_tokens": M, "dropped_tokens": 2 * M}
    Filtering.objects.create(playbook=playbook, tool="get_order", **saved)
    found = ledger(playbook, turns=10)
    assert [line.tokens for line in found.mechanisms] == [0, 5 * M, 10 * M]
    assert [(line.name, line.net) for line in found.tools] == [
        ("get_order", pytest.approx(3 * (6.25 + 4 * 0.5)))
    ]
    Filtering.objects.update(missed=True)
    assert ledger(playbook, turns=10).total.net == pytest.approx(-8.25)


def test_turns_and_the_price_come_from_runs_unless_set(playbook):
    turn = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    report(playbook, messages=turn * 4, model="claude-haiku-4-5")
    profile = profiles.measure(playbook, config.settings_of(playbook))
    assert (profile.turns, profile.price.input, profile.price.read) == (4, 1, pytest.approx(0.1))
    chosen = config.configure(playbook, ADMIN, model="our-own-model")
    assert chosen.profile["price_source"] == "assumed"
    assert config.configure(playbook, ADMIN, input_price=2, prompt_cache=False).profile["rates"] == [2, 2, 2]


def test_settings_and_savings_over_the_api(playbook, api):
    assert api.patch("gate", {"preload_threshold": 0.4})["preload_threshold"] == 0.4
    assert api.patch("gate", {"shadow": True})["preload_threshold"] == 0.4
    for wrong in ({"preload_threshold": 2}, {"scorer": "oracle"}, {"treshold": 0.2}, {"shadow": None}):
        assert next(iter(wrong)) in api.patch("gate", wrong, expect=422)["detail"]
    Api("reviewer").patch("gate", {"shadow": False}, expect=403)
    assert api.get("gate")["shadow"]
    preloaded(playbook, 0)
    assert api.get("gate/savings")["total"]["tokens"] == M


def test_the_slider_counts_that_withholding_breaks_the_whole_playbooks_cache(playbook):
    add_entry(playbook, "Check the order before a refund.")
    playbook.refresh_from_db()
    always_cached, whole = Profile(cache_hits=1), snapshots.current(playbook).tokens
    assert economics.saving_a_task(playbook, always_cached, 0) == pytest.approx(whole * 0.5 / M)
    playbook.withhold_rate = 0.5
    assert economics.saving_a_task(playbook, always_cached, 0) == pytest.approx(whole * 2.75 / M)
