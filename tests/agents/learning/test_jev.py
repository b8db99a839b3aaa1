"""Jev in the screen's place."""

from decimal import Decimal

import pytest

from agents.learning.screening import backfill
from agents.models import ModelCall
from tests.fixtures.playbooks import fresh, report
from tests.fixtures.replies import fault, findings, impression


@pytest.fixture
def arrive(team, model, playbook, jev):
    team.set(screen=True, screen_with_jev=True, reflect_on="flagged", success_means="A fair refund.")
    model.always("screen", impression())
    model.always("reflector", findings(faults=[fault(cause="policy")]))

    def run(**fields):
        stored = report(fresh(playbook), **fields)
        team.learn()
        return fresh(stored)

    return run


def test_jev_says_whether_a_run_failed_and_which_problems_it_shows(arrive, team, model, jev, playbook):
    jev.answer = lambda state, question: 0.9 if "without looking it up" in question else 0.2
    first, second = arrive(), arrive()
    assert (first.success, first.source, first.title) == (False, "model", "Refund order 7")
    assert [run.screening.is_new_kind for run in (first, second)] == [True, False]
    assert (second.screening.failure_chance, second.screening.model[:12]) == (0.8, "typesafe:jev")
    assert "screen" in second.sightings.get().seen
    assert (jev.requests[0]["state"]["success_means"], model.asked("screen")) == ("A fair refund.", [])
    costs = ModelCall.objects.filter(role="screen").values_list("input_tokens", "cost")
    assert list(costs) == [(1000, Decimal("0.000042"))] * 2
    assert not backfill.is_possible(playbook)


@pytest.mark.parametrize(("trouble", "cause"), [(503, "status 503"), ("range", "1.7 as a probability")])
def test_the_screens_model_answers_when_jev_fails_and_the_cause_is_kept(arrive, jev, trouble, cause):
    jev.fault = trouble
    run = arrive()
    assert (run.success, run.screening.model) == (True, "anthropic:claude-haiku-5-5")
    assert cause in ModelCall.objects.get(model__startswith="typesafe:").error


def test_jev_is_not_asked_once_the_daily_cap_is_reached(arrive, team, jev):
    team.set(daily_cap=0)
    assert (arrive().status, jev.requests) == ("queued", [])
