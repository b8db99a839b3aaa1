import json
from datetime import UTC, datetime

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from playbooks.errors import Invalid
from playbooks.traces import Outcome, assemble, decode_events, decode_spans, evaluation_outcome
from playbooks.traces.trace import Usage
from tests.fixtures.spans import (
    FIRST,
    LAST,
    PROTOBUF,
    RESULT,
    TOOL,
    WHOLE,
    chat,
    record,
    said,
    text,
)


@pytest.mark.parametrize(
    "children",
    [
        pytest.param([FIRST, TOOL, LAST], id="whole history"),
        pytest.param([FIRST, LAST], id="no tool span"),
        pytest.param([TOOL, LAST], id="first call lost"),
        pytest.param([FIRST, TOOL, chat([RESULT], text("assistant", "Wet"))], id="only what is new"),
        pytest.param([(FIRST, FIRST), TOOL, (LAST, LAST)], id="instrumented twice"),
        pytest.param(
            [FIRST, (TOOL, chat([text("user", "Inner")], text("assistant", "x"))), LAST], id="model in tool"
        ),
    ],
)
def test_genai_spans_make_one_conversation_in_any_order(children):
    spans = record(*children)
    trace = assemble(spans)
    assert said(trace) == WHOLE
    assert (trace.id, trace.task, len(trace.id)) == (spans[0]["trace_id"], "Weather?", 32)
    assert assemble(spans[::-1] + spans) == trace


def test_a_user_who_repeats_themselves_is_heard_twice():
    yes, sure = text("user", "Yes"), text("assistant", "Sure?")
    trace = assemble(record(chat([yes], sure), chat([yes, sure, yes], sure)))
    assert said(trace) == [("user", "Yes"), ("assistant", "Sure?")] * 2


def test_a_tool_that_fails_last_is_kept_as_an_error():
    trace = assemble(record(FIRST, {**TOOL, "gen_ai.tool.call.result": "", "error.type": "Timeout"}))
    assert trace.messages[-1] == {
        "role": "tool",
        "content": "Timeout",
        "tool_call_id": "c",
        "name": "sky",
        "is_error": True,
    }


def test_openinference_lists_are_unflattened():
    llm = {
        "openinference.span.kind": "LLM",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.contents.0.message_content.text": "Weather?",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "sky",
        "llm.tools.0.tool.json_schema": '{"type": "function", "function": {"name": "sky"}}',
    }
    trace = assemble(
        record(llm, {"openinference.span.kind": "TOOL", "tool.name": "sky", "output.value": "Rain"})
    )
    assert said(trace) == WHOLE[:3]
    assert [tool["name"] for tool in trace.tools] == ["sky"]


def test_filmroom_attributes_carry_what_the_conventions_lack():
    root = {"filmroom.context_id": "ctx", "filmroom.cited": ["a-1"], "filmroom.outcome.success": False}
    trace = assemble(record(LAST, root={**root, "filmroom.outcome.expected": "Sunny"}))
    assert (trace.context_id, trace.cited) == ("ctx", ["a-1"])
    assert trace.outcome == Outcome(False, expected="Sunny")


def test_spans_without_content_make_no_run():
    assert assemble(record({"gen_ai.operation.name": "chat"}, {"http.method": "GET"}, TOOL)) is None


def test_hex_ids_in_json_are_not_taken_for_base64():
    body = {
        "resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "AB" * 16, "spanId": "q6urq6urq6s="}]}]}]
    }
    [span] = decode_spans(json.dumps(body).encode(), "application/json; charset=utf-8")
    assert (span["trace_id"], span["span_id"], span["parent_id"]) == ("ab" * 16, "ab" * 8, "")


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"\xff\xff", PROTOBUF),
        (b"[]", "application/json"),
        (b'{"resourceSpans": 1}', "application/json"),
        (b"", "text/plain"),
    ],
)
def test_a_body_that_is_not_otlp_is_refused(body, content_type):
    with pytest.raises(Invalid):
        decode_spans(body, content_type)


def test_an_evaluation_log_event_becomes_an_outcome_judged_by_a_model():
    request = ExportLogsServiceRequest()
    log = request.resource_logs.add().scope_logs.add().log_records.add()
    log.event_name, log.trace_id = "gen_ai.evaluation.result", b"\xab" * 16
    for name, value in {"name": "grounded", "score.label": "fail", "explanation": "Made up."}.items():
        log.attributes.add(key=f"gen_ai.evaluation.{name}").value.string_value = value
    [(trace_id, event)] = decode_events(request.SerializeToString(), PROTOBUF)
    assert trace_id == "ab" * 16
    assert evaluation_outcome([event]) == Outcome(False, "model", None, "grounded: fail. Made up.")


def test_protobuf_and_json_give_the_same_spans():
    request = ExportTraceServiceRequest()
    resource = request.resource_spans.add()
    resource.resource.attributes.add(key="service.version").value.string_value = "1.4"
    span = resource.scope_spans.add().spans.add(
        trace_id=b"a" * 16, span_id=b"b" * 8, name="x\0", end_time_unix_nano=9
    )
    span.dropped_attributes_count, span.dropped_events_count, span.status.code = 2, 1, 2
    values = {
        "string_value": "",
        "int_value": 0,
        "bool_value": False,
        "double_value": 0.5,
        "bytes_value": b"{}",
    }
    for kind, value in values.items():
        span.attributes.add(key=kind, value={kind: value})
    span.attributes.add(key="none")
    nested = {
        "array_value": {"values": [{"kvlist_value": {"values": [{"key": "k", "value": {"int_value": 1}}]}}]}
    }
    span.events.add(name="e").attributes.add(key="nested", value=nested)
    [read] = decode_spans(request.SerializeToString(), PROTOBUF)
    assert [read] == decode_spans(MessageToJson(request).encode(), "application/json")
    assert read["attributes"] == {**values, "bytes_value": "{}", "none": None, "service.version": "1.4"}
    assert (read["events"][0]["attributes"], read["dropped"], read["name"]) == (
        {"nested": [{"k": 1}]},
        3,
        "x\ufffd",
    )


def test_usage_counts_each_call_once_and_includes_those_inside_tools():
    def spent(tokens):
        return {"gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 1}

    inner = chat([text("user", "Inner")], text("assistant", "x"))
    spans = record(
        (FIRST | spent(10) | {"operation.cost": 0.5}, FIRST | spent(10)),
        (TOOL, inner | spent(200)),
        LAST | spent(3000),
        root={"gen_ai.operation.name": "invoke_agent", **spent(3010)},
    )
    spans[-1] |= {"start_ns": 1_700_000_000 * 10**9, "end_ns": 1_700_000_009 * 10**9}
    for number, span in enumerate(sorted(spans[:-1], key=lambda span: span["start_ns"]), 1):
        span["start_ns"] = span["end_ns"] = spans[-1]["start_ns"] + number
    trace = assemble(spans)
    assert (trace.usage, trace.started_at) == (
        Usage(3210, 3, 0.5, 9),
        datetime.fromtimestamp(1_700_000_000, UTC),
    )
