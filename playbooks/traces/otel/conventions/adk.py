"""Google's Agent Development Kit."""

from typing import Any

from playbooks.traces.otel.conventions.reading import Reading

PREFIXES = ("gcp.vertex.agent.",)


def read(attributes: dict[str, Any]) -> Reading:
    def get(name: str) -> Any:
        value = attributes.get(f"gcp.vertex.agent.{name}")
        return None if value == "{}" else value  # It writes this wherever a field does not apply.

    return Reading(
        request=get("llm_request"),
        reply=get("llm_response"),
        arguments=get("tool_call_args"),
        result=attributes.get("gcp.vertex.agent.tool_response"),
        conversation=get("session_id"),
    )
