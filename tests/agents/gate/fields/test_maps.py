import pytest

from agents.gate.fields import payloads, training
from agents.gate.fields.maps import is_map
from agents.gate.fields.rules import rule_proposals
from playbooks.review import decisions
from tests.fixtures.playbooks import ADMIN, report
from tests.fixtures.tool_payloads import add_rule, exchange

THINGS = ["Lamp", "Kettle", "Chair", "Rug", "Clock"]
CATALOGUE = {
    f"{kind}{thing}": str(1_000_000_007 * (place + 1) + number)
    for place, kind in enumerate(["", "Desk ", "Travel ", "Garden ", "Smart "])
    for number, thing in enumerate(THINGS)
}


@pytest.mark.parametrize(
    "value",
    [
        CATALOGUE,
        {**CATALOGUE, "Car Key": "N/A", "iPad": None, "count": 27},
        {"Desk Lamp": "8310926033"},
        {"台灯": 12.5, "水壶": 30},
        {"São Paulo": {"open": True}, "New York": {"open": False}},
        {"lamp": "sku-1", "kettle": "sku-2", "desk_chair": "sku-3"},
        {thing.lower(): 3 for thing in THINGS},
        {thing.lower(): {"price": 3} for thing in THINGS},
    ],
)
def test_an_object_keyed_by_data_is_a_map(value):
    assert is_map(value)


@pytest.mark.parametrize(
    "value",
    [
        {"order_id": "A1", "item_id": "B2", "payment_id": "C3"},
        {"First Name": "Ada", "Last Name": "King", "City": "London"},
        {"Title": "Lamp", "Price": 12, "In Stock": True},
        {"width": 1, "height": 2, "depth": 3},
        {"scanner": "dock-7", "firmware": "4.2.1", "checksum": "1002-0000d889"},
        {"street": "1 High St", "city": "Leeds", "region": "North", "country": "UK", "zip": "LS1"},
        {"user": {"a": 1}, "cart": {"b": 1}, "debug": {"c": 1}, "meta": {"d": 1}, "links": {"e": 1}},
    ],
)
def test_a_record_is_not(value):
    assert not is_map(value)


@pytest.mark.parametrize(
    "payload",
    [
        CATALOGUE,
        {"products": CATALOGUE},
        {
            name: {"price": 10, "thumbnail_url": f"https://img.example/{id_}.png"}
            for name, id_ in CATALOGUE.items()
        },
    ],
)
def test_a_catalogue_keeps_its_members_under_all_that_upkeep_learns(playbook, payload):
    for number in range(6):
        report(playbook, f"I need help with order {number}", messages=exchange("list_products", {}, payload))
    training.train(playbook)
    rule_proposals.propose_rules(playbook)
    for delta in playbook.deltas.pending():
        assert delta.rule["paths"] == ["$[*].price", "$[*].thumbnail_url"]
        decisions.approve(playbook, [delta.pk], ADMIN)
    add_rule(playbook, "score", "$", tool="list_products")
    left = payloads.prepare(playbook, "list_products", payload, "Hello").payload
    assert list(left.get("products", left)) == list(CATALOGUE)


def test_a_rule_that_names_a_key_takes_its_object_for_a_record(playbook):
    add_rule(playbook, "drop", '$["Warehouse Remark"]', tool="get_row")
    row = {"Customer Remark": "fragile", "Warehouse Remark": "aisle nine"}
    assert payloads.prepare(playbook, "get_row", row).payload == {"Customer Remark": "fragile"}
