"""Trace files to runs, one module a format. docs/formats.md describes each."""

from playbooks.files import Problem
from playbooks.traces.reading import read_traces
from playbooks.traces.trace import Outcome, Trace

__all__ = ["Outcome", "Problem", "Trace", "read_traces"]
