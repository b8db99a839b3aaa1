import gzip
import json

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from playbooks.errors import Invalid
from playbooks.traces import Outcome, assemble, decode_events, decode_spans, evaluation_outcome

PROTOBUF = "application/x-protobuf"


def record(*children, root=None):
    """Spans as the real SDK encodes them. A tuple is a span with spans inside it."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def run(node):
        attributes, *inside = node if isinstance(node, tuple) else [node]
        with provider.get_tracer("test").start_as_current_span("span", attributes=attributes):
            for child in inside:
                run(child)

    run((root, *children))
    body = encode_spans(exporter.get_finished_spans()).SerializeToString()
    return json.loads(json.dumps(decode_spans(gzip.compress(body), PROTOBUF)))


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


def chat(history, reply):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(history),
        "gen_ai.output.messages": json.dumps([reply]),
    }


def said(trace):
    return [(m.get("name", m["role"]), m["content"]) for m in trace.messages]


ASK = text("user", "Weather?")
CALL = {
    "role": "assistant",
    "parts": [{"type": "tool_call", "id": "c", "name": "sky", "arguments": {"at": 1}}],
}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "Rain"}]}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "sky", "gen_ai.tool.call.result": "Rain"}
FIRST, LAST = chat([ASK], CALL), chat([ASK, CALL, RESULT], text("assistant", "Wet"))
WHOLE = [("user", "Weather?"), ("assistant", ""), ("sky", "Rain"), ("assistant", "Wet")]


@pytest.mark.parametrize(
    "children",
    [
        pytest.param([FIRST, TOOL, LAST], id="whole history"),
        pytest.param([FIRST, LAST], id="no tool span"),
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
