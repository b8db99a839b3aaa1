"""Trace files to runs, one module a format. docs/formats.md describes each."""

from playbooks.text.files import Flaw
from playbooks.traces.detection import read_traces
from playbooks.traces.otel.events import evaluation_outcome
from playbooks.traces.otel.otlp import Span, decode_events, decode_spans
from playbooks.traces.otel.spans import assemble
from playbooks.traces.trace import Outcome, Trace

__all__ = [
    "Flaw",
    "Outcome",
    "Span",
    "Trace",
    "assemble",
    "decode_events",
    "decode_spans",
    "evaluation_outcome",
    "read_traces",
]
