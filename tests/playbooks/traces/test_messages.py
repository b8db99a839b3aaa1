import pytest

from playbooks.errors import Invalid
from playbooks.traces.messages import looks_like_error, normalise_messages, normalise_tools


def call(id_, name, arguments="{}"):
    return {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}


ASK = {"role": "user", "content": "Find 7"}
OPENAI = [
    ASK,
    {
        "role": "assistant",
        "content": "Looking",
        "tool_calls": [call("c", "find", '{"n": 7}')],
        "reasoning": "Hm",
    },
    {"role": "tool", "content": "Here", "tool_call_id": "c", "name": "find"},
]
USE = {"type": "tool_use", "id": "c", "name": "find", "input": {"n": 7}}
SHAPES = {
    "openai": OPENAI,
    "anthropic": [
        {"role": "user", "content": [{"type": "text", "text": "Find 7"}]},
        {
            "role": "assistant",
            "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Looking"}, USE],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "Here"}]}
            ],
        },
    ],
    "responses": [
        ASK,
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking"}]},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "find", "arguments": '{"n": 7}'},
        {"type": "function_call_output", "call_id": "c", "output": "Here"},
    ],
    "tau2": [
        {**ASK, "tool_calls": None},
        {**OPENAI[1], "tool_calls": [{"id": "c", "name": "find", "arguments": {"n": 7}}]},
        {"role": "tool", "id": "c", "content": "Here", "error": False},
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_becomes_the_same_messages(shape):
    assert normalise_messages(SHAPES[shape]) == OPENAI


def test_normalising_twice_changes_nothing():
    failed = {"type": "tool_result", "tool_use_id": "c", "content": "No", "is_error": True}
    image = {"type": "image", "source": {"data": "AAAA"}}
    once = normalise_messages(
        [{"role": "assistant", "content": [USE]}, {"role": "user", "content": [failed, image]}], "Be brief"
    )
    assert [message["content"] for message in once] == ["Be brief", "", "No", "[image]"]
    assert once[2]["is_error"] is True
    assert normalise_messages(once, "Be brief") == once


def test_results_pair_by_order_when_ids_repeat():
    result = {"role": "tool", "tool_call_id": "c", "content": ""}
    lost = {"role": "assistant", "tool_calls": [call("c", "unanswered")]}
    both = {"role": "assistant", "tool_calls": [call("c", "first"), call("c", "second")]}
    assert [m["name"] for m in normalise_messages([lost, both, result, result])[2:]] == ["first", "second"]


def test_a_tools_records_are_not_taken_for_media():
    [message] = normalise_messages([{"role": "tool", "content": [{"type": "file", "name": "a.txt"}]}])
    assert message["content"] == '[{"type": "file", "name": "a.txt"}]'


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("hello", "expected an object"),
        ({"content": "x"}, "it has no `role`"),
        ({"role": "robot"}, "the role 'robot'"),
        ({"role": "assistant", "tool_calls": [{"id": "c"}]}, "a tool call has no name"),
    ],
)
def test_the_message_at_fault_is_named(bad, cause):
    with pytest.raises(Invalid, match=f"Message 2: {cause}"):
        normalise_messages([ASK, bad])


def test_tools_come_from_either_provider_or_as_names():
    full = {"name": "a", "description": "A", "parameters": {"type": "object"}}
    assert normalise_tools(
        [{"type": "function", "function": full}, {"name": "b", "input_schema": {"x": 1}}, "c"]
    ) == [
        full,
        {"name": "b", "description": "", "parameters": {"x": 1}},
        {"name": "c", "description": "", "parameters": {}},
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Error: no", True),
        ("KeyError: 'a'", True),
        ('{"error": "x"}', True),
        ('{"error": null}', False),
        ("No error", False),
    ],
)
def test_a_failed_result_is_known_by_how_it_opens(content, expected):
    assert looks_like_error({"role": "tool", "content": content}) is expected
