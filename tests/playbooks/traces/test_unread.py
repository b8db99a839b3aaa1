import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playbooks.errors import Invalid
from playbooks.text.redaction import redact
from playbooks.traces.messages import normalise_messages
from playbooks.traces.stitching.exchanges import read_exchange
from playbooks.traces.unread import (
    MAX_UNREAD_CHARS,
    gap_message,
    list_warnings,
    marked_lines,
    unread_message,
    unread_part,
)
from tests.fixtures.traces import outline

ASK = {"role": "user", "content": "Find 7"}
# Each SAID and RESULT becomes a text of its own.
PARTS = [
    "SAID",
    {"type": "text", "text": "SAID"},
    {"type": "text", "content": "SAID"},
    {"type": "refusal", "refusal": "SAID"},
    {"text": "SAID", "thought": True},
    {"type": "thinking", "thinking": "SAID"},
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "SAID"}], "content": ["SAID"]},
    {"reasoningContent": {"reasoningText": {"text": "SAID"}}},
    {"type": "document", "source": {"type": "text", "data": "SAID"}},
    {"type": "tool_use", "id": "c", "name": "f", "input": {"q": "SAID"}},
    {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "RESULT"}]},
    {"type": "tool_call", "id": "c", "name": "f", "arguments": "SAID"},
    {"type": "tool_call_response", "id": "c", "response": "RESULT"},
    {"functionCall": {"name": "f", "args": {"q": "SAID"}}},
    {"function_response": {"name": "f", "response": {"a": "RESULT"}}},
    {"executableCode": {"code": "SAID"}},
    {"code_execution_result": {"outcome": "OUTCOME_OK", "output": "RESULT"}},
    {"toolUse": {"toolUseId": "c", "name": "f", "input": {"q": "SAID"}}},
    {"toolResult": {"toolUseId": "c", "content": [{"text": "RESULT"}, {"json": {"a": "RESULT"}}]}},
    {"part_kind": "user-prompt", "content": ["SAID"]},
    {"part_kind": "tool-call", "tool_name": "f", "args": "SAID"},
    {"part_kind": "tool-return", "tool_name": "f", "content": "RESULT"},
    {"part_kind": "retry-prompt", "tool_name": "f", "content": "RESULT"},
    {"type": "tool-f", "toolCallId": "c", "state": "output-available", "input": "SAID", "output": "RESULT"},
    {"type": "tool-f", "toolCallId": "c", "state": "output-error", "errorText": "RESULT"},
    {"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": "RESULT"}},
    {"type": "function_call_output", "call_id": "c", "output": "RESULT"},
    {"type": "code_interpreter_call", "code": "SAID", "outputs": [{"type": "logs", "logs": "RESULT"}]},
]
NEW_NAMES = st.sampled_from(["hologram", "userProfile", "data-weather", "payload", "file_notes"])


@st.composite
def altered(draw, known):
    """A known shape, or what a later version of its library might make of it."""
    value = draw(known)
    if not isinstance(value, dict):
        return value
    name, field = draw(NEW_NAMES), draw(st.sampled_from(sorted(value)))
    renamed = {name if key == field else key: item for key, item in value.items()}
    retyped = {key: name if key in ("type", "part_kind") else item for key, item in value.items()}
    return draw(st.sampled_from([value, {**value, name: {"note": ["SAID"]}}, renamed, retyped]))


def messages_of(parts):
    role = st.sampled_from(["system", "user", "assistant", "tool"])
    call = {"id": "c", "function": {"name": "f", "arguments": "SAID"}}
    return st.one_of(
        st.builds(lambda r, p: {"role": r, "content": p}, role, parts),
        st.builds(lambda r, p: {"role": r, "parts": p}, role, parts),
        st.builds(
            lambda p: {"role": "assistant", "content": p, "reasoning": "SAID", "tool_calls": [call]}, parts
        ),
        st.builds(lambda p: {"kind": "request", "parts": p, "instructions": "SAID"}, parts),
        st.builds(
            lambda p: {"type": "human", "data": {"content": p, "additional_kwargs": {"a": "SAID"}}}, parts
        ),
        st.builds(lambda p: {"lc": 1, "id": ["AIMessage"], "kwargs": {"content": p}}, parts),
        st.sampled_from([{"role": "tool", "content": "RESULT"}, *PARTS[-2:]]),
    )


CONVERSATIONS = st.lists(
    altered(messages_of(st.lists(altered(st.sampled_from(PARTS)), max_size=4))), max_size=4
)
FIELDS = st.sampled_from(
    sorted(set(re.findall(r'"([\w-]+)"', json.dumps(PARTS))) | {"role", "parts", "user"})
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | FIELDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.slow
@settings(max_examples=300)
@given(CONVERSATIONS)
def test_no_text_is_lost_and_no_result_becomes_the_users_words(conversation):
    numbers = itertools.count()
    text = re.sub(
        "SAID|RESULT", lambda match: f"{match[0]}-{next(numbers)}.", json.dumps([ASK, *conversation])
    )
    # A tracer's reader refuses nothing, so every conversation is checked.
    messages = read_exchange(json.loads(text), None).asked
    assert set(re.findall(r"[A-Z]+-\d+\.", text)) == set(re.findall(r"[A-Z]+-\d+\.", json.dumps(messages)))
    assert not any("RESULT" in message["content"] for message in messages if message["role"] == "user")
    stored = normalise_messages(messages)
    assert normalise_messages(stored) == stored


@settings(max_examples=100)
@given(st.data())
def test_a_field_of_the_wrong_type_is_read_or_refused_but_never_crashes(data):
    def damage(value):
        if isinstance(value, list) and value:
            return [damage(value[0]), *value[1:]]
        if isinstance(value, dict) and data.draw(st.integers(0, 5)):
            field = data.draw(st.sampled_from(sorted(value)))
            return {**value, field: damage(value[field])}
        return data.draw(ANYTHING)

    item = damage(data.draw(messages_of(st.lists(st.sampled_from(PARTS), min_size=1, max_size=1))))
    try:
        assert normalise_messages([ASK, item])[0] == ASK
    except Invalid as error:
        assert str(error).startswith("Message 2: ")


@pytest.mark.parametrize(
    ("item", "roles", "expected"),
    [
        (
            {"role": "user", "content": ["Hi", {"type": "profile", "a": "x"}]},
            "uu",
            ["user: Hi", "unread: profile"],
        ),
        ({"role": "user", "content": [{"toolOutcome": "Paid"}]}, "us", ["unread: toolOutcome"]),
        ({"type": "hologram", "beam": "wide"}, "us", ["unread: hologram"]),
        ({"role": "assistant", "message": "Hi"}, "ua", ["unread: the field message"]),
        ({"role": "assistant", "content": "Hi", "createdAt": "today", "turn": 2}, "ua", ["assistant: Hi"]),
    ],
)
def test_what_is_not_understood_stays_apart_from_anybodys_words(item, roles, expected):
    messages = normalise_messages([ASK, item])
    assert ("".join(message["role"][0] for message in messages), outline(messages[1:])) == (roles, expected)


def test_an_unread_part_is_bounded_and_holds_no_base64():
    part = unread_part(
        {"picture": "iVBORw0KGgo" * 9_000, "url": "data:image/png;base64,AAAA", "b": "word " * 9_000}
    )
    assert part["data"].startswith('{"picture": "[base64]", "url": "[base64]", "b": "word word')
    assert part["data"].endswith("characters left out]") and len(part["data"]) <= MAX_UNREAD_CHARS


def test_the_cut_never_leaves_half_a_secret_for_redaction_to_miss():
    for padding in range(MAX_UNREAD_CHARS - 130, MAX_UNREAD_CHARS):
        part = unread_part({"a": "." * padding, "password": "horse battery staple", "b": "." * 200})
        assert "horse" not in redact(part["data"][-300:])


def test_unread_parts_and_gaps_survive_a_second_reading_and_are_listed():
    part = {"type": "hologram", "beam": "wide", "unused": None}
    messages = [gap_message("Two turns were dropped."), unread_message(part), unread_message(part)]
    assert messages[1]["unread"] == [{"kind": "hologram", "data": '{"type": "hologram", "beam": "wide"}'}]
    assert normalise_messages(messages) == messages
    assert marked_lines([ASK, *messages]) == [1, 2, 3]
    assert list_warnings(messages) == [
        "Message 1: a part (hologram) was not understood, and is kept. The run has 2 of this kind.",
        "Message 0: Two turns were dropped.",
    ]
