"""LangSmith's export to OpenTelemetry. Its messages are in `gen_ai.prompt` and `gen_ai.completion`."""

from typing import Any

from playbooks.traces.content import pick
from playbooks.traces.otel.conventions.reading import Reading

PREFIXES = ("langsmith.span.kind", "langsmith.span.tags", "langsmith.metadata.")


def read(attributes: dict[str, Any]) -> Reading:
    def get(*names: str) -> Any:
        return pick(attributes, *(f"langsmith.metadata.{name}" for name in names))

    tags = attributes.get("langsmith.span.tags")
    kind = attributes.get("langsmith.span.kind")
    return Reading(
        kind=kind,
        arguments=attributes.get("gen_ai.prompt") if kind == "tool" else None,
        result=attributes.get("gen_ai.completion") if kind == "tool" else None,
        # Not `langsmith.trace.session_id`, which names the project and so is shared by every trace.
        conversation=get("session_id", "thread_id", "conversation_id"),
        user=get("user_id"),
        version=get("revision_id"),
        tags=tags.split(",") if isinstance(tags, str) else tags,
    )
