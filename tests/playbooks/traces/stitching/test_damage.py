"""Spans that hit the limits of the real SDK."""

import json
from itertools import chain
from pathlib import Path

import pytest

from benchmarks.telemetry import agent
from playbooks.traces import assemble, read_traces
from playbooks.traces.stitching.damage import CUT, DROPPED, REST_CUT
from tests.fixtures.spans import ASK, FIRST, TOOL, chat, record, said, text
from tests.fixtures.telemetry import lines_of

FAULTS = Path(__file__).parents[3] / "faults"
CALL = {"id": "c1", "type": "function", "function": {"name": "get_order", "arguments": '{"id": 41}'}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": 'Where is "order" 41, café?'},
    {"role": "assistant", "content": "Checking.", "tool_calls": [CALL]},
    {"role": "tool", "content": '{"status": "shipped"}', "tool_call_id": "c1", "name": "get_order"},
    {"role": "assistant", "content": "It has shipped."},
]


def read(name):
    with (FAULTS / f"otlp-{name}.json").open("rb") as file:
        [trace] = read_traces(file)
    return trace


def played(messages, convention, **limits):
    return assemble(record(*chain(*agent.turns_of(messages, convention)), **limits))


def gaps(trace):
    return {at: message["gaps"] for at, message in enumerate(trace.messages) if "gaps" in message}


def test_dropped_messages_come_back_from_the_other_copy():
    trace = read("dropped-attributes")
    contents = ["Where is order 41?", "Order 41 ships on Monday.", "Cancel it then.", "Cancelled."]
    assert [message["content"] for message in trace.messages] == contents
    assert gaps(trace) == {3: ["The tracer dropped 3 attributes of a call here, so it may be incomplete."]}


def test_a_cut_request_adds_no_broken_json_and_marks_what_it_lost():
    trace = read("truncated-messages-attribute")
    assert said(trace) == [
        *(("system", "Be brief."), ("user", "Where is order 41?")),
        *(("assistant", "Checking."), ("assistant", "Order 41 ships on Monday.")),
    ]
    assert len(trace.messages[2]["tool_calls"]) == 2 and gaps(trace) == {3: [REST_CUT]}


@pytest.mark.parametrize("convention", agent.CONVENTIONS)
@pytest.mark.slow
def test_wherever_the_cut_falls_nothing_is_invented_or_repeated_or_lost_unmarked(convention):
    for length in range(30, 560, 3):
        trace = played(CHAT, convention, max_attribute_length=length)
        if lines_of_whole(trace) == lines_of(CHAT):
            continue
        assert gaps(trace), length
        left = iter(CHAT)
        for message in filter(lambda m: m["content"], trace.messages):
            fits = (
                m["role"] == message["role"] and m["content"].startswith(message["content"]) for m in left
            )
            assert any(fits), (length, trace.messages)


def lines_of_whole(trace):
    try:
        return lines_of(trace.messages)
    except ValueError:  # A call's arguments were cut.
        return None


def test_the_users_words_come_back_from_the_agents_span():
    call = chat([text("system", "Policy. " * 50), ASK], text("assistant", "Wet"))
    trace = assemble(record(call, root={"input.value": "Weather?"}, max_attribute_length=200))
    assert said(trace)[1:] == [("user", "Weather?"), ("assistant", "Wet")]
    assert trace.messages[0]["content"].startswith("Policy. Policy.") and gaps(trace) == {
        0: [CUT],
        2: [REST_CUT],
    }


def test_a_tools_result_that_was_cut_is_marked():
    result = json.dumps({"days": ["Rain"] * 100})
    trace = assemble(record(FIRST, TOOL | {"gen_ai.tool.call.result": result}, max_attribute_length=200))
    assert (trace.messages[2]["content"], gaps(trace)) == (result[:200], {2: [CUT]})


@pytest.mark.parametrize("note", ["...[truncated]", "…"])
def test_a_tracers_own_note_at_the_cut_does_no_harm(note):
    call = chat([ASK, text("assistant", "Where?")], text("assistant", "Wet"))
    call["gen_ai.input.messages"] = call["gen_ai.input.messages"].partition('{"role": "assistant"')[0] + note
    trace = assemble(record(call))
    assert said(trace) == [("user", "Weather?"), ("assistant", "Wet")] and REST_CUT in gaps(trace)[1]


@pytest.mark.parametrize(
    "words",
    [
        '{"a": 1} is what?',
        "[urgent] Help",
        '{"a": 1 is refused by my parser, and I cannot see why that should be.',
    ],
)
def test_a_users_words_that_open_like_json_are_not_taken_for_cut(words):
    trace = assemble(record({"openinference.span.kind": "LLM", "input.value": words, "output.value": "Yes"}))
    assert (said(trace), gaps(trace)) == ([("user", words), ("assistant", "Yes")], {})


def test_with_no_other_copy_dropped_messages_leave_a_mark_and_no_wrong_speaker():
    call = agent.openinference(CHAT[:4], CHAT[4])
    del call["input.value"]
    [span, root] = record(dict(list(call.items())[3:]))  # Some SDKs drop the oldest, and others the newest.
    trace = assemble([span | {"dropped": 3}, root])
    assert said(trace) == [
        ("assistant", "Checking."),
        ("get_order", CHAT[3]["content"]),
        ("assistant", "It has shipped."),
    ]
    assert gaps(trace)[0] == [DROPPED] and "café" in trace.messages[0]["unread"][0]["data"]


def test_wherever_a_span_fills_up_no_message_is_repeated():
    for count in range(4, 26):
        trace = played(CHAT, "OpenInference", max_span_attributes=count)
        contents = [message["content"] for message in trace.messages if message["content"]]
        assert contents == [message["content"] for message in CHAT if message["content"] in contents], count
        assert [len(m["tool_calls"]) for m in trace.messages if "tool_calls" in m] == [1], count
        assert gaps(trace) or trace.messages == CHAT, count


@pytest.mark.slow
@pytest.mark.parametrize("convention", agent.CONVENTIONS)
def test_real_conversations_come_back_whole(shared_data, convention):
    for messages in agent.read_conversations(shared_data)[::5]:
        trace = played(messages, convention, max_span_attributes=10_000)
        assert lines_of(trace.messages) == lines_of(messages) and not gaps(trace)
