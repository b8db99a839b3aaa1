"""OpenLLMetry, and the early GenAI conventions that it follows."""

from functools import partial
from typing import Any

from playbooks.traces.content import pick
from playbooks.traces.otel.conventions.lists import read_list, read_messages
from playbooks.traces.otel.conventions.reading import Reading

PREFIXES = ("traceloop.", "gen_ai.prompt", "gen_ai.completion", "llm.request.")
_ABOUT = "traceloop.association.properties."


def read(attributes: dict[str, Any]) -> Reading:
    get = partial(pick, attributes)
    return Reading(
        kind=get("llm.request.type", "traceloop.span.kind"),
        request=read_messages(attributes, "gen_ai.prompt", "user") or get("gen_ai.prompt"),
        reply=read_messages(attributes, "gen_ai.completion", "assistant") or get("gen_ai.completion"),
        tools=read_list(attributes, "llm.request.functions"),
        tool_name=get("traceloop.entity.name"),
        input=get("traceloop.entity.input"),
        output=get("traceloop.entity.output"),
        conversation=get(*(f"{_ABOUT}{name}_id" for name in ("conversation", "session", "thread", "chat"))),
        user=get(f"{_ABOUT}user_id"),
    )
