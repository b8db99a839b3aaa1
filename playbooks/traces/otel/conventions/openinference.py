"""OpenInference, which Arize's instrumentors write."""

from functools import partial
from typing import Any

from playbooks.traces.content import pick
from playbooks.traces.otel.conventions.lists import read_list, read_messages
from playbooks.traces.otel.conventions.reading import Reading

PREFIXES = ("openinference.", "llm.", "tool.", "tool_call.", "input.value", "output.value", "tag.tags")


def read(attributes: dict[str, Any]) -> Reading:
    get = partial(pick, attributes)
    return Reading(
        kind=get("openinference.span.kind"),
        request=read_messages(attributes, "llm.input_messages", "user"),
        reply=read_messages(attributes, "llm.output_messages", "assistant"),
        tools=[pick(pick(tool, "tool"), "json_schema") for tool in read_list(attributes, "llm.tools")],
        model=get("llm.model_name"),
        input_tokens=get("llm.token_count.prompt"),
        output_tokens=get("llm.token_count.completion"),
        cost=get("llm.cost.total"),
        tool_name=get("tool.name"),
        call_id=get("tool_call.id", "tool.id"),
        input=get("input.value"),
        output=get("output.value"),
        tags=get("tag.tags"),
    )
