import pytest

from filmroom.accounts import rates
from filmroom.accounts.models import Token
from playbooks.errors import TooMany


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(rates, "monotonic", lambda: now[0])
    return now


def test_past_the_limit_a_token_is_told_how_long_to_wait(api, agent_api, settings, clock):
    settings.FILMROOM_RATE_LIMIT = 3
    for _ in range(3):
        agent_api.get("")
    refused = agent_api.client.get(agent_api.base)
    assert (refused.status_code, refused["Retry-After"]) == (429, "20")
    assert "limit of 3 requests a minute" in refused.json()["detail"]
    api.get("")
    clock[0] += 20
    agent_api.get("")
    agent_api.get("", expect=429)


def test_by_default_400_calls_a_second_never_meet_it_and_a_runaway_loop_does(clock):
    def call(times, each_second):
        for _ in range(times):
            clock[0] += 1 / each_second
            rates.admit(token)

    token = Token(digest="busy")
    call(50_000, 400)
    with pytest.raises(TooMany):
        call(50_000, 5000)
