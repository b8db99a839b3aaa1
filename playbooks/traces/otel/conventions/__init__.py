"""One small reader for each way of naming a span's attributes. Each has `PREFIXES` and `read`."""

from dataclasses import fields
from typing import Any

from playbooks.traces.otel.conventions import (
    adk,
    genai,
    langfuse,
    langsmith,
    openinference,
    openllmetry,
    vercel,
)
from playbooks.traces.otel.conventions.reading import Reading

# Libraries mix conventions on one span. Where two of them say something, the earlier one is believed.
CONVENTIONS = (openinference, vercel, genai, openllmetry, adk, langfuse, langsmith)
PREFIXES: tuple[str, ...] = tuple(prefix for convention in CONVENTIONS for prefix in convention.PREFIXES)


def read_attributes(attributes: dict[str, Any]) -> Reading:
    merged = Reading()
    for convention in reversed(CONVENTIONS):
        if any(name.startswith(convention.PREFIXES) for name in attributes):
            reading = convention.read(attributes)
            for field in fields(Reading):
                if (value := getattr(reading, field.name)) not in (None, "", []):
                    setattr(merged, field.name, value)
    return merged
