import json
from pathlib import Path

import pytest

from playbooks.traces import assemble, read_traces
from playbooks.traces.trace import Usage
from tests.fixtures.spans import LAST, WHOLE, record, said

FAULTS = Path(__file__).parents[3] / "faults"
ASKED = {"role": "user", "content": "Weather?"}
CALLS = [{"id": "c", "type": "function", "function": {"name": "sky", "arguments": '{"at": 1}'}}]


@pytest.mark.parametrize(
    "names",
    [
        ["vercel-ai-sdk"],
        ["langfuse-sdk-attributes"],
        ["log-events.logs"],
        ["log-events.logs", "log-events.traces"],
    ],
)
def test_the_misread_files_make_a_run(names, tmp_path):
    (tmp_path / "all").write_text("\n".join((FAULTS / f"otlp-{name}.json").read_text() for name in names))
    with (tmp_path / "all").open("rb") as file:
        [trace] = read_traces(file)
    assert trace.messages == [
        {"role": "user", "content": "Where is order 41?"},
        {"role": "assistant", "content": "Order 41 ships on Monday."},
    ]


def test_langfuse_spans_give_calls_errors_and_usage():
    def observation(**fields):
        return {f"langfuse.observation.{name}": value for name, value in fields.items()}

    call = observation(
        type="generation",
        input=json.dumps([ASKED]),
        output=json.dumps({"role": "assistant", "tool_calls": CALLS}),
        usage_details='{"input": 5, "input_cached_tokens": 20, "output": 3, "total": 28}',
        cost_details='{"total": 0.25}',
    )
    spans = record(call, observation(type="tool", input='{"at": 1}', level="ERROR", status_message="Down"))
    spans[1]["name"] = "sky"
    trace = assemble(spans)
    assert said(trace) == [*WHOLE[:2], ("sky", "Down")] and trace.messages[-1]["is_error"]
    assert trace.usage == Usage(25, 3, 0.25, trace.usage.seconds)


def test_langsmith_spans_are_read_and_its_project_is_no_conversation():
    def run(kind, given, made):
        return {
            "langsmith.span.kind": kind,
            "gen_ai.operation.name": {"llm": "chat", "tool": "execute_tool"}[kind],
            "langsmith.trace.session_id": "the-project",
            "gen_ai.prompt": json.dumps(given),
            "gen_ai.completion": json.dumps(made),
        }

    reply = {"choices": [{"message": {"role": "assistant", "tool_calls": CALLS}}]}
    trace = assemble(
        record(
            run("llm", {"messages": [ASKED]}, reply),
            run("tool", {"at": 1}, "Rain") | {"gen_ai.tool.name": "sky"},
        )
    )
    assert (said(trace), trace.conversation) == (WHOLE[:3], "")


@pytest.mark.parametrize(
    ("name", "value", "field", "expected"),
    [
        *(
            (name, "s-1", "conversation", "s-1")
            for name in (
                *("filmroom.run_id", "gen_ai.conversation.id", "session.id", "langfuse.session.id"),
                *(
                    "langsmith.metadata.thread_id",
                    "langsmith.metadata.session_id",
                    "gcp.vertex.agent.session_id",
                ),
                *("ai.telemetry.metadata.sessionId", "traceloop.association.properties.session_id"),
            )
        ),
        ("session.id", 41, "conversation", "41"),
        *(
            (name, "u", "user", "u")
            for name in ("user.id", "enduser.id", "langfuse.user.id", "ai.telemetry.metadata.userId")
        ),
        *(
            (name, "2", "agent_version", "2")
            for name in ("gen_ai.agent.version", "langfuse.release", "service.version")
        ),
        ("tag.tags", ["a", "x" * 121, "b"], "tags", ["a", "b"]),
        ("langfuse.trace.tags", '["a", "b"]', "tags", ["a", "b"]),
        ("langsmith.span.tags", "a, b", "tags", ["a", "b"]),
        ("filmroom.tags", "a", "tags", ["a"]),
    ],
)
def test_each_convention_names_a_traces_details(name, value, field, expected):
    trace = assemble(record(LAST, root={name: value}))
    assert (getattr(trace, field), said(trace)) == (expected, WHOLE)


def event(name, **attributes):
    return {"name": f"gen_ai.{name}", "attributes": attributes}


def in_one_attribute(name, **fields):
    return event(name, **{"gen_ai.event.content": json.dumps(fields)})


def in_a_body(name, **fields):
    return event(name) | {"body": fields}


@pytest.mark.parametrize("form", [event, in_one_attribute, in_a_body])
def test_messages_as_events_even_of_several_calls_under_one_span(form):
    [span] = record()
    span["events"] = [
        form("user.message", content="Weather?"),
        form("choice", index=0, message={"tool_calls": CALLS}),
        form("choice", index=1, message={"content": "Not taken"}),
        form("user.message", content="Weather?"),
        form("assistant.message", tool_calls=CALLS),
        form("tool.message", id="c", content="Rain"),
        form("choice", message="Wet"),
    ]
    assert said(assemble([span])) == WHOLE


def test_events_with_content_capture_off_make_no_run():
    [span] = record(root={"gen_ai.operation.name": "chat"})
    span["events"] = [
        event("user.message"),
        in_a_body("choice", message={"role": "assistant", "tool_calls": CALLS}),
    ]
    assert assemble([span]) is None
