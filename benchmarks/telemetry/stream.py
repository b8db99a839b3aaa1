"""A steady stream of traces, through the SDK's default batching and exporter, to `filmroom serve`."""

import tempfile
import time
from itertools import chain, cycle, islice
from pathlib import Path

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from benchmarks.scale.sites import API, PERSON, SLUG, Site
from benchmarks.scale.timing import Targets, heading, row
from benchmarks.telemetry import agent
from playbooks.traces.messages import Message

RATE = 30  # Traces a second.
PATIENCE = 600  # Seconds for the worker to catch up.


def run(conversations: list[list[Message]], seconds: int, convention: str, targets: Targets) -> None:
    columns = ("Traces", "Sent a second", "Spans", "Dropped", "Runs", "Last run, seconds after the end")
    heading(f"{RATE} traces a second for {seconds} seconds, in {convention}", "A trace is", *columns)
    turns = [[*agent.turns_of(messages, convention)] for messages in conversations]
    by_turn = ((f"chat-{n}", turn) for n, chat in enumerate(cycle(turns)) for turn in chat)
    whole = (("", [*chain(*chat)]) for chat in cycle(turns))
    for name, source in {"One turn": by_turn, "A whole conversation": whole}.items():
        traces = list(islice(source, RATE * seconds))
        spans = sum(len(steps) + 1 for _, steps in traces)
        runs = len({conversation or number for number, (conversation, _) in enumerate(traces)})
        with tempfile.TemporaryDirectory(prefix="filmroom-benchmark-") as folder:
            site = Site(Path(folder) / "home", 0)
            site.inside(f"{__name__}:prepare")
            with site.served():
                rate = _send(site, traces)
                stored, made, lag = site.inside(f"{__name__}:catch_up")
        row(
            *(name, len(traces), targets.hold(f"{name}: sent", f"{rate:.1f}", rate >= RATE * 0.99), spans),
            targets.hold(f"{name}: dropped", str(spans - stored), stored == spans),
            targets.hold(f"{name}: runs", f"{made} of {runs}", made == runs),
            round(lag),
        )


def prepare() -> None:
    from django.contrib.auth.models import User

    from playbooks import catalog
    from playbooks.actors import OPERATOR

    User.objects.create_user(PERSON)
    catalog.create_playbook(SLUG, OPERATOR)


def catch_up() -> tuple[int, int, float]:
    """Once no trace is waiting: the spans that were stored, the runs, and when the last trace was settled."""
    from django.utils import timezone

    from playbooks.intake.models import OpenTrace, TracePart
    from playbooks.models import Run

    ended = OpenTrace.objects.latest("seen_at").seen_at
    while (
        OpenTrace.objects.exclude(due_at=None).exists()
        and (timezone.now() - ended).total_seconds() < PATIENCE
    ):
        time.sleep(1)
    return TracePart.objects.count(), Run.objects.count(), (timezone.now() - ended).total_seconds()


def _send(site: Site, traces: list[tuple[str, list[agent.Attributes]]]) -> float:
    """Returns the traces a second that it managed, since a sender that lags would make the test easy."""
    address = f"http://{site.address}{API}/v1/traces"
    provider = TracerProvider(shutdown_on_exit=False, span_limits=agent.LIMITS)
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(address, headers={"Authorization": f"Bearer {site.token}"}))
    )
    tracer, started = provider.get_tracer("agent"), time.monotonic()
    for number, (conversation, spans) in enumerate(traces, 1):
        agent.play(tracer, spans, conversation)
        time.sleep(max(0, started + number / RATE - time.monotonic()))
    rate = len(traces) / (time.monotonic() - started)
    provider.shutdown()
    return rate
