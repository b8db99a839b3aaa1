import gzip
import json
import threading
from itertools import permutations

import pytest
from django.db import connection
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agents import erase
from playbooks import limits
from playbooks.intake import telemetry
from playbooks.intake.models import TracePart
from playbooks.serving import context
from playbooks.traces import read_traces
from tests.fixtures.api import Api
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, report
from tests.fixtures.telemetry import wait

PROTOBUF = "application/x-protobuf"
SECRET = "sk-ant-api03-" + "Ab3dEf6hIj9kLm2nOp5qRs8t" * 2
ASKED = {"role": "user", "parts": [{"type": "text", "content": f"Refund order 7 with {SECRET}"}]}
CALL = {
    "role": "assistant",
    "parts": [{"type": "tool_call", "id": "c1", "name": "refund", "arguments": {"n": 7}}],
}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Shipped."}]}
REPLY = {"role": "assistant", "parts": [{"type": "text", "content": "It has shipped."}]}
TOOL = {
    "operation.name": "execute_tool",
    "tool.name": "refund",
    "tool.call.id": "c1",
    "tool.call.result": "Shipped.",
}
WHOLE = ["user", "assistant", "tool", "assistant"]


def chat(asked, answer):
    return {
        "operation.name": "chat",
        "input.messages": json.dumps(asked),
        "output.messages": json.dumps([answer]),
    }


def tracer_for(exporter):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))  # Each span is a request of its own.
    return provider.get_tracer("agent")


def run_agent(exporter, **own):
    tracer = tracer_for(exporter)
    root = {"http.request.header.cookie": "sid=1", **{f"filmroom.{name}": v for name, v in own.items()}}
    with tracer.start_as_current_span("agent", attributes=root):
        for step in (chat([ASKED], CALL), TOOL, chat([ASKED, CALL, RESULT], REPLY)):
            tracer.start_span("step", attributes={f"gen_ai.{name}": v for name, v in step.items()}).end()


def spans_of(**own):
    """Model call, tool call, model call, root."""
    memory = InMemorySpanExporter()
    run_agent(memory, **own)
    return memory.get_finished_spans()


def send(api, *spans):
    return api.client.post(f"{api.base}/v1/traces", encode_spans(spans).SerializeToString(), PROTOBUF)


def roles(run):
    return [message["role"] for message in run.transcript.messages]


@pytest.fixture
def exporting(live_server, transactional_db, agent_api, monkeypatch):
    """The variables that the docs give."""
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", live_server.url + agent_api.base)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{agent_api.token}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "60")


def test_the_real_exporter_makes_one_redacted_run_a_trace(exporting, playbook):
    for compression in Compression:
        run_agent(OTLPSpanExporter(compression=compression), **{"outcome.success": False})
    waiting = "".join(TracePart.objects.values_list("body", flat=True))
    assert "Refund order 7" in waiting and SECRET not in waiting and "sid=1" not in waiting
    wait(seconds=6)
    made = [(roles(run), run.success, run.status) for run in playbook.runs.all()]
    assert made == [(WHOLE, False, "queued")] * len(Compression)


def test_log_events_give_a_span_its_messages_and_a_run_its_late_outcome(exporting, playbook):
    logs = LoggerProvider(shutdown_on_exit=False)
    logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
    logger, tracer = logs.get_logger("agent"), tracer_for(OTLPSpanExporter())
    with tracer.start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}):
        details = {f"gen_ai.{name}": value for name, value in chat([ASKED], REPLY).items()}
        logger.emit(event_name="gen_ai.client.inference.operation.details", attributes=details)
        logger.emit(body="An ordinary line.")
    wait(seconds=6)
    run = playbook.runs.get()
    assert (roles(run), run.success, TracePart.objects.count()) == (["user", "assistant"], None, 2)

    wait(hours=2)
    assert telemetry.expire(playbook) == 1 and not TracePart.objects.exists()
    label = {"key": "gen_ai.evaluation.score.label", "value": {"stringValue": "fail"}}
    record = {"traceId": run.public_id, "eventName": "gen_ai.evaluation.result", "attributes": [label]}
    assert (
        Api("reviewer").post("v1/logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}) == {}
    )
    wait(seconds=6)
    assert (fresh(run).success, run.source, roles(run)) == (False, "model", ["user", "assistant"])


@pytest.mark.slow
def test_batches_in_any_order_and_sent_twice_make_one_whole_run(agent_api, playbook):
    orders = list(permutations(range(4)))[::3]
    for order in orders:
        spans = spans_of()
        for index in (*order, order[0]):
            assert send(agent_api, spans[index]).status_code == 200
            wait(seconds=6)
    assert [roles(run) for run in playbook.runs.all()] == [WHOLE] * len(orders)


def test_batches_sent_at_once_make_one_run(transactional_db, playbook):
    spans, answers = spans_of(), []

    def post(api, span):
        answers.append(send(api, span).status_code)
        connection.close()

    api = Api("agent")
    threads = [threading.Thread(target=post, args=(api, span)) for span in spans * 2]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    wait(seconds=6)
    assert answers == [200] * 8 and roles(playbook.runs.get()) == WHOLE
    assert playbook.jobs.filter(kind="reflect").count() == 1


def test_a_trace_without_its_root_makes_its_run_and_a_late_root_completes_it(agent_api, playbook):
    entry = add_entry(playbook, "Check the order.")
    served = context.serve_without_gate(fresh(playbook), "Refund").record
    *steps, root = spans_of(run_id="ticket-7", context_id=str(served.pk), cited=[entry.key])
    send(agent_api, *steps)
    wait(minutes=4)
    assert not playbook.runs.exists()
    wait(minutes=2)
    assert roles(playbook.runs.get()) == WHOLE
    send(agent_api, root)
    wait(seconds=6)
    run = playbook.runs.get()
    assert (run.public_id, run.context, run.version) == ("ticket-7", served, 2)
    assert (fresh(entry).served, entry.cited) == (1, 1)


def test_erasing_a_run_takes_its_spans_and_a_straggler_does_not_bring_it_back(agent_api, playbook):
    *early, late, root = spans_of(**{"outcome.success": False, "outcome.feedback": "Rude."})
    send(agent_api, *early)
    wait(minutes=6)
    erase.erase_run(playbook.runs.get(), ADMIN)
    assert not TracePart.objects.exists()
    send(agent_api, late, root)
    wait(seconds=6)
    assert list(playbook.runs.values_list("task", "feedback", "transcript")) == [("", "", None)]


def test_spans_never_rewrite_a_run_that_came_another_way(agent_api, playbook):
    run = report(playbook, id="ticket-7", success=True)
    send(agent_api, *spans_of(run_id="ticket-7", **{"outcome.success": False}))
    wait(seconds=6)
    assert (roles(playbook.runs.get()), fresh(run).success) == (["user", "assistant"], True)


def test_traces_that_fall_short_say_why_on_the_page(agent_api, web, playbook, monkeypatch):
    send(agent_api, spans_of()[3])
    send(agent_api, *spans_of(**{"outcome.success": True, "outcome.source": "human"}))
    monkeypatch.setattr(telemetry, "MAX_TRACE_BYTES", 10)
    assert b"over the limit" in send(agent_api, *spans_of()).content
    wait(seconds=6)
    assert playbook.runs.get().success is None
    page = web.get("/playbooks/support/import/").text
    assert all(cause in page for cause in ("content capture", "source human", "over the limit"))


def test_bad_requests_are_refused_with_their_cause(agent_api, monkeypatch):
    url = f"{agent_api.base}/v1/traces"
    assert send(Api("viewer"), *spans_of()).status_code == 403
    assert "not an OTLP export request" in agent_api.client.post(url, b"\xff\xff", PROTOBUF).json()["detail"]
    assert "content type" in agent_api.client.post(url, b"", "text/plain").json()["detail"]
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    assert agent_api.client.post(url, gzip.compress(bytes(5000)), PROTOBUF).status_code == 413


@pytest.mark.parametrize("name", ["tempo_export", "rag_earnings_agent"])
def test_recorded_json_gives_the_same_run_as_its_file(shared_data, agent_api, playbook, name):
    path = shared_data / f"traces/otel/{name}.json"
    documents = json.loads(path.read_bytes())
    for document in documents if isinstance(documents, list) else [documents]:
        agent_api.post("v1/traces", gzip.compress(json.dumps(document).encode()))
    wait(seconds=31)
    with path.open("rb") as stream:
        [trace] = read_traces(stream)
    run = agent_api.get(f"runs/{trace.id}")
    assert (run["id"], run["task"]) == (trace.conversation or trace.id, trace.task)
    assert run["messages"] == trace.messages
