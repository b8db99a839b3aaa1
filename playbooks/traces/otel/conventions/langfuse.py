"""Langfuse's SDKs, which are built on OpenTelemetry from version 3."""

from typing import Any

from playbooks.text.files import unwrap_json
from playbooks.traces.content import pick
from playbooks.traces.otel.conventions.reading import Reading

PREFIXES = ("langfuse.",)


def read(attributes: dict[str, Any]) -> Reading:
    def get(*names: str) -> Any:
        return pick(attributes, *(f"langfuse.{name}" for name in names))

    usage = unwrap_json(get("observation.usage_details"))
    has_failed = get("observation.level") == "ERROR"
    return Reading(
        kind=get("observation.type"),
        error=(get("observation.status_message") or "Error") if has_failed else None,
        model=get("observation.model.name"),
        input_tokens=_total(usage, "input") or pick(usage, "prompt_tokens"),
        output_tokens=_total(usage, "output") or pick(usage, "completion_tokens"),
        cost=pick(unwrap_json(get("observation.cost_details")), "total", "total_cost"),
        input=get("observation.input", "trace.input"),
        output=get("observation.output", "trace.output"),
        conversation=get("session.id"),
        user=get("user.id"),
        version=get("version", "release"),
        tags=get("trace.tags"),
    )


def _total(usage: Any, side: str) -> int:
    """Cached and reasoning tokens are counted apart, under names such as `input_cached_tokens`."""
    counts = usage.items() if isinstance(usage, dict) else []
    return sum(count for name, count in counts if side in name and isinstance(count, int))
