"""The support desk's checks can fail, and its live mode reaches a model through the gate."""

import pytest

from agents import llm
from benchmarks.support_desk import desk
from benchmarks.support_desk.arms import Arm
from tests.fixtures.model import UseTool


@pytest.fixture
def untrained(db):
    """With no past runs nothing shows that the transaction is acted on, so the trap's rule drops it."""
    return desk.set_up(past_runs=0)


def test_a_replay_fails_the_check_for_an_argument_that_was_dropped(untrained):
    playbook, keys = untrained
    case = desk.held_out_cases()["damaged_item"]
    assert all(Arm(playbook, "neither", case).replay(keys).checks.values())
    checks = Arm(playbook, "filter", case).replay(keys).checks
    assert [name for name, passed in checks.items() if not passed] == ["step 3 argument transaction"]


def test_a_live_attempt_is_judged_by_its_calls_and_priced_from_its_usage(untrained, model):
    case = desk.held_out_cases()["damaged_item"]
    calls = [UseTool(step.tool, step.arguments) for step in case.steps]
    guess = UseTool("refund_payment", {**calls[-1].arguments, "transaction": "0000-000000"})
    model.script("generator", *calls, case.reply, *calls[:-1], guess, case.reply)
    stand_in = llm.parse_model("anthropic:claude-opus-5")
    right, wrong = (Arm(untrained[0], arm, case).live(stand_in, arm) for arm in ("neither", "filter"))
    assert all(right.checks.values()) and not wrong.checks["call refund_payment"]
    assert "fetch_payload(ref=" in model.asked("generator")[-1].user
    assert right.dollars > wrong.dollars > 0
