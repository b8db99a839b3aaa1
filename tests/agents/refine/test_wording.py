import pytest

from agents.refine import combine
from playbooks.text import diffs
from tests.fixtures.refining import FAULT_PAIRS


def test_combining_starts_from_the_longest_and_adds_the_sentences_that_it_lacks():
    longest = "Look up the order. Refunds over $500 need a manager."
    other = "Look up the order. Gift cards are final."
    assert combine([other, longest, longest]) == f"{longest}\nGift cards are final."
    assert combine([]) == combine([" "]) == ""


@pytest.mark.parametrize("pair", FAULT_PAIRS)
def test_combining_look_alikes_loses_no_word(pair):
    assert [diffs.lost_words(text, combine(pair)) for text in pair] == [[], []]


def test_code_stays_whole():
    code = "# Read it all. Page by page.\nfor page in pages:\n    fetch(page)"
    assert code in combine(
        ["Page by page. Use list_orders and next_page to read a hundred rows at a time.", code]
    )
