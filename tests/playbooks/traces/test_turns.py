import random
from datetime import UTC, datetime, timedelta

import pytest

from playbooks.traces.turns import Report, join, without_history

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
ROLES = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}


def messages(text):
    """Each word is a message, and its first letter is the role. `c` is a call."""
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    return [
        {"role": ROLES[word[0]], "content": word}
        if word[0] in ROLES
        else {"role": "assistant", "content": word, "tool_calls": [call]}
        for word in text.split()
    ]


def words(found):
    return " ".join(message["content"] for message in found)


def joined(turns, *, timed):
    given = [Report(messages(turn), NOON + timedelta(n) if timed else None) for n, turn in enumerate(turns)]
    result = join(given)
    assert [words(result.messages[line] for line in lines) for lines in result.lines] == list(turns)
    return words(result.messages)


CASES = {
    "yes twice": (["uy ak", "uy ak"], "uy ak uy ak"),
    "yes twice, with history": (["uy ak", "uy ak uy ak", "uy ak uy ak uy ak"], "uy ak uy ak uy ak"),
    "yes again after a correction": (["uy c t a1", "uy c t uno a2"], "uy c t a1 uy c t uno a2"),
    "a window": (["u1 a1", "u1 a1 u2 a2", "u2 a2 u3 a3"], "u1 a1 u2 a2 u3 a3"),
    "a window that opens on a result": (["u1 c t a1", "t a1 u2 a2"], "u1 c t a1 u2 a2"),
    "the opening and a window": (["u1 a1 u2 a2 u3 a3", "u1 u3 a3 u4 a4"], "u1 a1 u2 a2 u3 a3 u4 a4"),
    "history without its calls": (["u1 c t a1", "u1 a1 u2 c t a2"], "u1 c t a1 u2 c t a2"),
    "a summary": (["u1 a1 u2 a2", "usum u2 a2 u3 a3"], "u1 a1 usum u2 a2 u3 a3"),
    "each model call": (["u1 c", "u1 c t a1"], "u1 c t a1"),
    "an edited request": (["u1 a1 u2 a2", "u1 a1 u2b a2b"], "u1 a1 u2 a2 u2b a2b"),
    "a second answer": (["u1 a1 u2 a2", "u1 a1 u2 a2b"], "u1 a1 u2 a2 a2b"),
    "the same history twice": (["u1 a1 u2 a2", "u1 a1 u2 a2"], "u1 a1 u2 a2"),
    "one prompt": (["s u1 a1", "s u2 a2"], "s u1 a1 u2 a2"),
    "a new prompt": (["s1 u1 a1", "s2 u1 a1 u2 a2", "s1 u2 a2 u3 a3"], "s1 u1 a1 s2 u2 a2 u3 a3"),
    "a later note": (["u1 a1", "snote u2 c t uno a2"], "u1 a1 snote u2 c t uno a2"),
    "a greeting": (["s ahi", "s ahi u1 a1"], "s ahi u1 a1"),
    "no messages": (["", "s", "u1 a1"], "s u1 a1"),
}


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_what_is_repeated_stands_once_and_what_is_new_is_kept(case, timed):
    turns, expected = CASES[case]
    assert joined(turns, timed=timed) == expected


def test_a_later_yes_is_not_taken_for_one_in_the_history():
    assert joined(["u1 a1 uy ak u2 a2", "uy ak"], timed=True) == "u1 a1 uy ak u2 a2 uy ak"


def test_a_message_that_the_history_holds_in_short_stands_once_in_full():
    turns = ["u1+documents c t+everything a1", "u1 c tcleared a1 u2+documents a2", "u2 a2 u3 a3"]
    result = join([Report(messages(turn)) for turn in turns])
    assert words(result.messages) == "u1+documents c t+everything a1 u2+documents a2 u3 a3"


def random_exchanges(chance, repeats):
    def one(n):
        if chance.random() < repeats:
            return "uy ak"
        return f"u{n} {'c t ' * chance.randrange(3)}a{n}"

    return [one(n) for n in range(chance.randint(1, 8))]


def test_timed_turns_of_any_shape_give_the_conversation():
    for seed in range(1000):
        chance = random.Random(seed)
        exchanges = random_exchanges(chance, 0.4)
        turns = [" ".join(exchanges[chance.randint(0, n) : n + 1]) for n in range(len(exchanges))]
        assert joined(turns, timed=True) == " ".join(exchanges), turns


@pytest.mark.parametrize(("window", "repeats"), [(8, 0.4), (1, 0), (2, 0)])
def test_turns_that_repeat_history_need_no_times(window, repeats):
    for seed in range(500):
        chance = random.Random(seed)
        exchanges = random_exchanges(chance, repeats)
        turns = [" ".join(exchanges[max(n - window, 0) : n + 1]) for n in range(len(exchanges))]
        chance.shuffle(turns)
        assert joined(turns, timed=False) == " ".join(exchanges), turns


def test_copies_of_a_call_match_whatever_their_ids_spacing_and_reasoning():
    def call(id, arguments, **more):
        function = {"name": "look", "arguments": arguments}
        return {"role": "assistant", "content": "", "tool_calls": [{"id": id, "function": function}], **more}

    first = [*messages("u1"), call("a", '{"x":1,"y":2}', reasoning="Hm."), *messages("t a1")]
    second = [*messages("u1"), call("b", '{"y": 2, "x": 1}'), *messages("t a1 u2 a2")]
    assert join([Report(first), Report(second)]).messages == first + messages("u2 a2")


def test_a_result_gets_the_name_of_a_call_in_the_turn_before():
    result = {"role": "tool", "content": "7", "tool_call_id": "1", "name": "unknown"}
    assert join([Report(messages("u1 c")), Report([result])]).messages[2]["name"] == "look"


def test_history_that_an_earlier_part_holds_is_taken_off():
    earlier = messages("s u2 a2 u3 a3")
    assert words(without_history(messages("s u1 a1 u2 a2 u3 a3 u4 a4"), earlier)) == "s u4 a4"
    assert words(without_history(messages("s u3 a3"), earlier)) == "s u3 a3"
