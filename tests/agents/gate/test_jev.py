import json

import pytest

from agents.gate import config
from agents.gate.scorers import Candidate, ScorerFault
from agents.gate.scorers.jev import Jev
from playbooks import catalog
from tests.fixtures.playbooks import ADMIN
from tests.fixtures.shop import given, loaded


@pytest.fixture
def chosen(playbook, shop, jev):
    config.configure(playbook, ADMIN, scorer="jev")


def test_jev_reads_the_task_and_summaries_and_its_answers_decide(playbook, shop, jev, chosen):
    jev.answer = lambda state, question: 0.9 if "K4" in question else 0.4
    prepared = given(playbook, "I forgot my password")
    assert [entry.key for entry in prepared.served] == [shop["opaque"]]
    assert prepared.record.detail["scorer"] == "jev"
    assert prepared.record.detail["cost"] == pytest.approx(0.000042)
    (sent,) = jev.requests
    assert (sent["path"], sent["key"], sent["model"]) == (
        "/v1/systemone",
        "Bearer stand-in-key",
        "jev-1.14.0",
    )
    assert sent["state"] == {"task": "I forgot my password"}
    assert "The warranty on" in str(sent["questions"])
    assert "Clause 7" not in str(sent["questions"])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("missing", "1 of 5 questions unanswered"),
        ("range", "1.7"),
        ("garbage", "could not be read"),
        ("timeout", "did not answer within"),
        (401, "status 401"),
        (429, "status 429"),
        (503, "status 503"),
    ],
)
def test_on_any_fault_the_local_scorer_answers_and_says_so(
    shop, jev, chosen, agent_api, settings, fault, cause
):
    jev.fault = fault
    if fault == "timeout":
        settings.FILMROOM_JEV_TIMEOUT = 0.2
    answer = agent_api.post("context", {"task": "I forgot my password"})
    assert (answer["entries"], answer["scorer"]) == ([{"key": shop["password"]}], "local")
    assert cause in answer["fallback"]


def test_with_no_key_it_falls_back_without_a_call(playbook, jev, chosen, settings):
    settings.TYPESAFE_API_KEY = ""
    assert "TYPESAFE_API_KEY" in given(playbook, "A refund").record.detail["fault"]
    assert not jev.requests


def test_after_an_outage_jev_is_left_alone_for_a_while(playbook, shop, jev, chosen):
    jev.fault = 503
    assert loaded(playbook, "I cannot log in") == loaded(playbook, "I cannot log in") == [shop["password"]]
    assert len(jev.requests) == 1


def test_a_playbook_served_whole_costs_no_call(playbook, jev, chosen):
    catalog.configure(playbook, ADMIN, selection="auto")
    assert len(loaded(playbook, "A refund")) == 5
    assert not jev.requests


def test_many_candidates_go_in_batches_within_the_limits_and_keep_their_order(jev):
    jev.answer = lambda state, question: int(question.split()[0]) / 1000
    jev.fault = "no usage"
    many = [Candidate(str(n), f"{n} " + "word " * 200) for n in range(600)]
    scores = Jev("{candidate}")({"task": "x" * 20_000}, many)
    assert scores.probabilities == [n / 1000 for n in range(600)]
    assert scores.cost > 0
    assert len(jev.requests) > 1
    assert all(len(json.dumps(sent)) / 4 < 33_000 for sent in jev.requests)
    with pytest.raises(ScorerFault, match="The state has"):
        Jev("{candidate}")({"task": "x" * 200_000}, many)
