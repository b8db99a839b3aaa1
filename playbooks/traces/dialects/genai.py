"""The message parts of OpenTelemetry's GenAI conventions. LangChain's standard blocks share their names."""

from playbooks.text.files import unwrap_json
from playbooks.traces.content import lift, pick, take, type_of
from playbooks.traces.dialects import chat
from playbooks.traces.shape import Fields, Message, Role


def read_part(part: Fields, role: Role) -> list[Message] | None:
    label = type_of(part)
    if label in ("tool_call", "server_tool_call"):
        if details := take(part, "server_tool_call"):
            part["arguments"] = details
        lift(part, "tool_call")
        return [chat.read_call(part)]
    if label in ("tool_call_response", "server_tool_call_response"):
        if details := take(part, "server_tool_call_response"):
            part["response"] = details
        # Microsoft's Agent Framework wraps what the tool returned.
        wrapper = unwrap_json(part.get("response"))
        if pick(wrapper, "type") == "function_result":
            part["response"], part["error"] = wrapper.get("result"), wrapper.get("exception")
        return [chat.read_result(part)]
    return None
