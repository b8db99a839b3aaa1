"""OpenTelemetry's own conventions, with pydantic-ai's names for what they lack."""

from functools import partial
from typing import Any

from playbooks.traces.content import pick
from playbooks.traces.otel.conventions.reading import Reading

PREFIXES = (
    *("gen_ai.", "error.type", "session.id", "user.id", "enduser.id"),
    *("operation.cost", "tool_arguments", "tool_response"),
)


def read(attributes: dict[str, Any]) -> Reading:
    get = partial(pick, attributes)
    return Reading(
        kind=get("gen_ai.operation.name") or (get("gen_ai.tool.name") and "execute_tool"),
        error=get("error.type"),
        request=get("gen_ai.input.messages"),
        reply=get("gen_ai.output.messages"),
        system=get("gen_ai.system_instructions"),
        tools=get("gen_ai.tool.definitions"),
        model=get("gen_ai.response.model", "gen_ai.request.model"),
        input_tokens=get("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        output_tokens=get("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        cost=get("gen_ai.usage.cost", "operation.cost"),
        tool_name=get("gen_ai.tool.name"),
        call_id=get("gen_ai.tool.call.id"),
        arguments=get("gen_ai.tool.call.arguments", "tool_arguments"),
        result=get("gen_ai.tool.call.result", "tool_response"),
        conversation=get("gen_ai.conversation.id", "session.id"),
        user=get("user.id", "enduser.id", "gen_ai.user.id"),
        version=get("gen_ai.agent.version"),
    )
