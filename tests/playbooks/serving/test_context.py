import random

import pytest

from playbooks import catalog
from playbooks.serving import context, search
from playbooks.serving.selection import whole_or_nearest
from tests.fixtures.playbooks import ADMIN, add_entry


@pytest.fixture
def keys(playbook):
    lessons = {
        "refund": "Before refunding a purchase, check that it is under 30 days old.",
        "password": "Send a reset link when someone cannot sign in.",
        "chinese": "客户要求退款时，先核对订单。",
        "spanish": "Responde rápido a los clientes.",
    }
    keys = {name: add_entry(playbook, text).key for name, text in lessons.items()}
    return {**keys, "pinned": add_entry(playbook, "Be kind.", pinned=True, section="Tone").key}


def prepare(playbook, task, chance=None, **limits):
    request = context.make_request(playbook, task, **limits)
    return context.prepare(request, whole_or_nearest(request), chance)


def served(playbook, task, **limits):
    return [entry.key for entry in prepare(playbook, task, **limits).served]


def test_a_playbook_that_fits_is_served_whole_in_one_order_with_pinned_first(playbook, keys):
    assert (
        served(playbook, "one task")
        == served(playbook, "another")
        == [keys["pinned"], *list(keys.values())[:4]]
    )


def test_a_playbook_that_does_not_fit_serves_the_nearest_entries(playbook, keys):
    assert served(playbook, "I forgot my password", max_entries=2) == [keys["pinned"], keys["password"]]
    assert served(playbook, "我要退款", max_entries=2) == [keys["pinned"], keys["chinese"]]


@pytest.mark.parametrize("budget", range(40, 130, 9))
def test_the_text_stays_within_the_budget(playbook, keys, budget):
    assert prepare(playbook, "money back", budget=budget).record.tokens <= budget


def test_pinned_entries_and_documents_are_never_withheld_and_slots_stay_empty(playbook, keys):
    document = add_entry(playbook, "The policy.", kind="document").key
    catalog.configure(playbook, ADMIN, withhold_rate=0.5)
    chance = random.Random(1)
    drawn = [prepare(playbook, "task", chance=chance) for _ in range(40)]
    assert {e.key for each in drawn for e in each.withheld} == set(keys.values()) - {keys["pinned"], document}
    assert all(e.key not in each.text for each in drawn for e in each.withheld)
    narrow = [prepare(playbook, "password", max_entries=2, chance=chance) for _ in range(20)]
    assert {len(each.served) for each in narrow} == {1, 2}


@pytest.mark.parametrize(
    ("query", "name"),
    [("退款", "chinese"), ("rápido", "spanish"), ("RAPIDO", "spanish"), ("login problem", "password")],
)
def test_search_finds_words_in_any_script_and_meanings(playbook, keys, query, name):
    assert playbook.entries.get(pk=search.search_entries(playbook, query)[0]).key == keys[name]
