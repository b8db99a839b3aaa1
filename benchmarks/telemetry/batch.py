"""One default batch of 512 spans, posted to the API in this process."""

import time
from collections.abc import Callable, Iterator
from itertools import chain, cycle
from statistics import median

from django.test import Client
from django.utils import timezone
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agents.jobs import worker
from benchmarks.scale.timing import Targets, heading, row
from benchmarks.telemetry import agent
from filmroom.accounts import tokens
from playbooks import catalog
from playbooks.actors import OPERATOR
from playbooks.intake import telemetry
from playbooks.traces import decode_spans
from playbooks.traces.messages import Message

SPANS, ROUNDS = 512, 5
PROTOBUF = "application/x-protobuf"


def run(conversations: list[list[Message]], targets: Targets) -> None:
    columns = ("MB", "Parse", "Request", "Ratio", "Elapsed", "Making a run")
    heading(f"A batch of {SPANS} spans. Milliseconds of CPU, except Elapsed", "Convention", *columns)
    token = tokens.create_token("benchmark", "agent", OPERATOR)
    client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {token}"})
    for convention in agent.CONVENTIONS:
        source = cycle(conversations)
        rounds = [
            _measure(client, f"{convention}-{n}".lower(), _batch(source, convention))
            for n in range(1 + ROUNDS)
        ]
        size, parse, request, elapsed, making = map(median, zip(*rounds[1:], strict=True))
        ratio = targets.at_most(f"{convention} against its parse", request / parse, 10)
        row(convention, f"{size:.1f}", round(parse), round(request), ratio, round(elapsed), round(making))


def _batch(conversations: Iterator[list[Message]], convention: str) -> bytes:
    memory, provider = (
        InMemorySpanExporter(),
        TracerProvider(shutdown_on_exit=False, span_limits=agent.LIMITS),
    )
    provider.add_span_processor(SimpleSpanProcessor(memory))
    while len(memory.get_finished_spans()) < SPANS:
        agent.play(provider.get_tracer("agent"), [*chain(*agent.turns_of(next(conversations), convention))])
    return encode_spans(memory.get_finished_spans()[:SPANS]).SerializeToString()


def _measure(client: Client, slug: str, body: bytes) -> tuple[float, ...]:
    playbook = catalog.create_playbook(slug, OPERATOR, reflect=False)
    parse, _ = _time(lambda: decode_spans(body, PROTOBUF))
    request, elapsed = _time(lambda: client.post(f"/api/v1/playbooks/{slug}/v1/traces", body, PROTOBUF))
    long_ago = timezone.now() - telemetry.ROOTLESS
    traces = playbook.open_traces.update(due_at=long_ago, seen_at=long_ago)
    telemetry.schedule()
    making, _ = _time(lambda: worker.drain(["assemble"]))
    if not traces or playbook.runs.count() != traces:
        raise SystemExit(f"{traces} traces made {playbook.runs.count()} runs: {telemetry.status(playbook)}")
    return len(body) / 2**20, parse, request, elapsed, making / traces


def _time(step: Callable[[], object]) -> tuple[float, float]:
    """Milliseconds of this process's CPU, and on the clock. Only the second includes PostgreSQL."""
    cpu, clock = time.process_time(), time.perf_counter()
    step()
    return (time.process_time() - cpu) * 1000, (time.perf_counter() - clock) * 1000
