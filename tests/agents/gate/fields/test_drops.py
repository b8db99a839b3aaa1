import copy
import json

import jsonpath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.gate import config
from agents.gate.fields import payloads, training
from agents.gate.fields.permits import Survey
from tests.fixtures.playbooks import ADMIN, add_entry, report
from tests.fixtures.tool_payloads import ORDER, add_rule, documents, exchange, order, report_order

steps = st.sampled_from(
    ["[*]", ".*", "..*", "[0]", "[-1]", "[1:]", "[?@.id]", "['id','meta']", '["a.long|name"]']
    + [dots + name for dots in (".", "..") for name in ("meta", "shared_long_name", "first_long_name")]
)
json_paths = st.lists(steps, max_size=3).map(lambda chosen: "$" + "".join(chosen))


def is_subset(part, whole):
    if isinstance(whole, dict):
        return all(key in whole and is_subset(item, whole[key]) for key, item in part.items())
    if isinstance(whole, list):
        return len(part) == len(whole) and all(map(is_subset, part, whole))
    return json.dumps(part) == json.dumps(whole)


@settings(max_examples=200)
@given(documents, st.lists(json_paths, max_size=3), st.lists(json_paths, max_size=2), json_paths)
@pytest.mark.slow
def test_what_is_left_is_a_subset_with_every_item_and_every_protected_path(data, drop, protect, score):
    """Everything that the rules permit is dropped here, which no scorer can exceed."""
    original = copy.deepcopy(data)
    stated = {"drop": [*drop, "$..second_long_name"], "protect": protect, "score": [score]}
    survey = Survey(data, [{"action": action, "paths": given} for action, given in stated.items()])
    pruned, removed = survey.without(survey.fields)
    assert data == original and is_subset(pruned, data)
    assert bool(removed) == (pruned != data)
    for match in (match for path in protect for match in jsonpath.finditer(path, data, strict=True)):
        place = pruned
        for part in match.parts:
            place = place[part]
        assert place == match.obj


def filtered(playbook, payload=ORDER, task="Refund my purchase", tools=None):
    return payloads.prepare(playbook, "get_order", payload, task, tools)


def test_identifiers_pagination_and_errors_outlast_a_rule_that_covers_everything(playbook):
    kept = {
        "orderId": 7,
        "owner": "cus_9s6XKzkNRiz8i3",
        "has_more": True,
        "links": {"next": None},
        "pageInfo": {"endCursor": "abc"},
        "warnings": ["slow"],
        "status": "partial",
        "rows": [{"sku": "a"}, {}],
        "byId": {"1001": {}},
    }
    noisy = {
        **kept,
        "links": {"next": None, "docs": "https://x.example"},
        "rows": [{"sku": "a", "hue": 1}, {"hue": 2}],
        "byId": {"1001": {"hue": 3}},
        "gravatar_id": "",
    }
    add_rule(playbook, "drop", "$.*")
    assert filtered(playbook, noisy).payload == kept


def test_nothing_is_dropped_from_a_failure(playbook):
    add_rule(playbook, "drop", "$.debug")
    assert filtered(playbook, {**ORDER, "error": "timeout"}).omitted == []


def test_a_protected_path_wins_inside_a_dropped_object(playbook):
    add_rule(playbook, "drop", "$.debug")
    add_rule(playbook, "protect", "$..served_by")
    assert filtered(playbook).payload["debug"] == {"served_by": "replica-1"}


@pytest.mark.parametrize(
    ("task", "kept"),
    [
        ("Refund order A-1001", set()),
        ("Is the lamp still under warranties?", {"warranty"}),
        ("Does the guarantee cover it?", {"warranty"}),
        ("Is it shipping from eu-west?", {"region"}),
        ("Help me debug this", {"debug"}),
    ],
)
def test_the_task_keeps_a_field_by_name_meaning_or_value(playbook, task, kept):
    add_rule(playbook, "drop", "$.warranty", "$.region", "$.debug")
    assert {"warranty", "region", "debug"} & filtered(playbook, task=task).payload.keys() == kept


def test_a_field_is_kept_while_a_tool_that_takes_it_can_be_called(playbook):
    add_rule(playbook, "drop", "$.region")
    reroute = {"name": "reroute", "input_schema": {"properties": {"to": {"properties": {"region": {}}}}}}
    own = {"name": "get_order", "description": "Returns the status and the region."}
    assert filtered(playbook, tools=[own, reroute]).omitted == []
    assert filtered(playbook, tools=[own]).omitted == ["$.region"]


def test_tools_and_policy_default_to_those_of_past_runs_even_before_upkeep(playbook):
    add_rule(playbook, "drop", "$.region", "$.warranty")
    report_order(playbook, 2, between=exchange("reroute", {"region": "us"}, "Done"))
    assert filtered(playbook).omitted == []
    assert filtered(playbook, tools=["reroute"]).omitted == []
    assert filtered(playbook, tools=["refund"]).omitted == ["$.region"]


def test_a_new_playbook_entry_rescues_a_field(playbook):
    add_rule(playbook, "drop", "$.final_sale")
    assert filtered(playbook, task="Hello").omitted == ["$.final_sale"]
    add_entry(playbook, "Never take back a final-sale item.")
    assert filtered(playbook, task="Hello").sifted.decisions[0].kept == "the policy calls for it"


def test_a_field_that_is_new_inside_a_dropped_object_is_kept(playbook):
    report_order(playbook, 2)
    add_rule(playbook, "drop", "$.debug", "$.never_seen")
    grown = {**ORDER, "debug": {**ORDER["debug"], "fraud_hold": True}, "never_seen": {"x": 1}}
    result = filtered(playbook, grown).payload
    assert result["debug"] == {"fraud_hold": True} and "never_seen" not in result


def test_of_two_copies_of_an_acted_on_value_one_always_stays(playbook):
    doubled = {"voucher": "SPRING2X", "promo": {"applied": "SPRING2X"}}
    report_order(playbook, 2, doubled)
    add_rule(playbook, "drop", "$.voucher", "$.promo")
    assert filtered(playbook, doubled, "Hello").payload == {"voucher": "SPRING2X"}
    differing = {"voucher": "SPRING2X", "promo": {"applied": "WINTER9Z"}}
    assert filtered(playbook, differing, "Hello").payload == differing


def test_dropping_by_score_needs_past_runs_and_spares_what_they_cannot_show(playbook):
    add_rule(playbook, "score", "$")
    assert filtered(playbook).omitted == []
    for number in range(2, 42):
        report_order(playbook, number)
    training.train(playbook)
    result = filtered(playbook, {**ORDER, "novel": 1})
    assert result.omitted == ["$.region", "$.items[*].thumbnail_url", "$.debug"]
    config.configure(playbook, ADMIN, field_threshold=0)
    assert filtered(playbook).omitted == []


def test_an_argument_is_traced_into_a_longer_text(playbook):
    calls = [*exchange("get_order", {}, order(2)), *exchange("sql", {"q": "where c = 'SPRING2X'"}, "ok")]
    report(playbook, messages=calls)
    add_rule(playbook, "drop", "$.voucher")
    assert filtered(playbook).omitted == []


class TestJev:
    @pytest.fixture(autouse=True)
    def chosen(self, playbook, jev):
        config.configure(playbook, ADMIN, scorer="jev")
        add_rule(playbook, "drop", "$.region", "$.debug", "$.voucher", "$.order_id")
        report_order(playbook, 2)

    def test_it_reads_the_task_tools_and_policy_but_no_values(self, playbook, jev):
        states = []
        jev.answer = lambda state, question: states.append(state) or (0.8 if "$.region" in question else 0.0)
        result = filtered(playbook)
        assert (result.omitted, result.sifted.scores.scorer) == (["$.debug"], "jev")
        assert states[0]["task"] == "Refund my purchase"
        assert "refund(credit)" in states[0]["tools"] and "warranty" in states[0]["policy"]
        assert "eu-west" not in str(jev.requests)

    @pytest.mark.parametrize("fault", ["missing", 500])
    def test_on_a_fault_the_local_scorer_decides_and_the_answer_says_so(self, api, jev, fault):
        jev.fault = fault
        answer = api.post("filter", {"tool": "get_order", "payload": ORDER})
        assert (answer["scorer"], answer["omitted"]) == ("local", ["$.region", "$.debug"])
        assert "Jev" in answer["fault"]
