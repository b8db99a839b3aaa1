from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbooks.text import diffs

texts = st.lists(st.sampled_from(["the", "order", "退款", " ", "  ", "\n", ".", "30", "\t"])).map("".join)


def spelled(pieces, skip):
    return "".join(text for kind, text in pieces if kind != skip)


@given(texts, texts)
def test_a_diff_spells_both_texts(before, after):
    pieces = diffs.compare(before, after)
    assert (spelled(pieces, "ins"), spelled(pieces, "del")) == (before, after)


@given(texts, texts)
def test_the_marks_of_lost_words_spell_the_original(before, after):
    assert spelled(diffs.missing(before, after), "ins") == before


@given(texts, texts)
def test_a_diff_made_in_parts_and_folded_still_spells_both_texts(before, after):
    with patch.multiple(diffs, MOST_PAIRS=2, PHRASE_WORDS=2):
        pieces = diffs.fold(diffs.compare(before, after), around=3)
    assert (spelled(pieces, "ins"), spelled(pieces, "del")) == (before, after)


@pytest.mark.parametrize("places", [[1700], [0], [3399], [5, 3390], [5, 900, 1700, 2500, 3390]])
@pytest.mark.parametrize("vocabulary", [["the ", "order ", "is ", "late. ", "refund "], list("退款之前确认")])
def test_each_changed_word_of_one_long_paragraph_is_marked_alone(vocabulary, places):
    words = Random(0).choices(vocabulary, k=3400)
    new = "never " if " " in vocabulary[0] else "不"
    after = "".join(new if place in places else word for place, word in enumerate(words))
    pieces = diffs.compare("".join(words), after)
    assert [text for kind, text in pieces if kind == "ins"] == [new] * len(places)
    assert [text for kind, text in pieces if kind == "del"] == [words[place] for place in places]


def test_text_far_from_a_change_is_folded_between_words():
    pieces = diffs.compare("one two three four five six", "one two three four five ten")
    assert diffs.fold(pieces, around=7) == [
        ("fold", "one two three four "),
        ("same", "five "),
        ("del", "six"),
        ("ins", "ten"),
    ]


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ("Ask first. Be brief.", "be brief! Ask first", []),
        ("Do not refund.", "Do refund. Do not guess dates.", ["not"]),
        ("Stop when count < limit.", "Stop when count > limit.", ["<"]),
        ("if a != b", "if a = b", ["!"]),
        ("Use Python 3.10.", "Use Python 3.1.", ["10"]),
        ("退款之前不要确认。", "退款之前确认。不要猜。", ["不要"]),
        ("पैसे वापस नहीं करें।", "पैसे वापस करें।", ["नहीं"]),
    ],
)
def test_each_lost_word_is_found(before, after, lost):
    assert diffs.lost_words(before, after) == lost


def test_only_the_changed_words_are_marked_even_in_a_long_document():
    before = "".join(f"Rule {n} allows refunds within 30 days.\n" for n in range(2000))
    after = before.replace("Rule 77 allows refunds within 30", "Rule 77 allows refunds within 60")
    assert [piece for piece in diffs.compare(before, after) if piece[0] != "same"] == [
        ("del", "30 "),
        ("ins", "60 "),
    ]


@pytest.mark.parametrize(
    ("theirs", "ours", "combined", "fits"),
    [
        ("Pay in 7 days by card.", "Pay in 5 days by cheque.", "Pay in 7 days by cheque.", True),
        ("Pay in 7 days by card.", "Pay in 5 working days by card.", "Pay in 7 working days by card.", True),
        ("Pay in 7 days by card.", "Pay in 7 days by cheque.", "Pay in 7 days by cheque.", True),
        ("Pay in 7 days by cheque.", "Pay in 9 days by card.", "Pay in 9 days by cheque.", False),
        ("Pay in 5 full days by card.", "Pay in 5 half days by card.", "Pay in 5 half days by card.", False),
        (
            "Pay in 5 days by card. Say so.",
            "Pay in 5 days by card. Log it.",
            "Pay in 5 days by card. Say so. Log it.",
            True,
        ),
    ],
)
def test_two_changes_combine_and_ours_stands_where_they_clash(theirs, ours, combined, fits):
    assert diffs.combine("Pay in 5 days by card.", theirs, ours) == (combined, fits)


def test_changes_to_a_long_document_combine_sentence_by_sentence():
    base = " ".join(f"Step {n} takes a day." for n in range(400))
    theirs, ours = base.replace("Step 3 ", "Stage 3 "), base.replace("Step 300 ", "Stage 300 ")
    assert diffs.combine(base, theirs, ours) == (theirs.replace("Step 300 ", "Stage 300 "), True)
