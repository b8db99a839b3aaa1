from playbooks.traces.messages import normalise_messages
from playbooks.traces.unread import count_warnings, gap_message, list_warnings, unread_message


def test_unread_parts_and_gaps_survive_a_second_reading_and_are_listed():
    part = {"type": "hologram", "beam": "wide", "unused": None}
    messages = [gap_message("Two turns were dropped."), unread_message(part), unread_message(part)]
    assert messages[1]["unread"] == [{"kind": "hologram", "data": '{"type": "hologram", "beam": "wide"}'}]
    assert normalise_messages(messages) == messages
    assert count_warnings(messages) == 3
    assert list_warnings(messages) == [
        "Message 1: a part (hologram) was not understood, and is kept. The run has 2 of this kind.",
        "Message 0: Two turns were dropped.",
    ]
