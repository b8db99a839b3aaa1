"""The content blocks of Anthropic's Messages API, with the tools that Anthropic runs itself."""

from playbooks.traces.content import pick, take, type_of, without_base64
from playbooks.traces.dialects import chat
from playbooks.traces.shape import Fields, Message, Role, reasoning_message, text_message


def read_part(part: Fields, role: Role) -> list[Message] | None:
    label = type_of(part)
    if label.endswith("tool_use"):
        part.pop("partial_json", None)  # The arguments again, as they were streamed.
        return [chat.read_call(part)]
    if label == "tool_result":
        return [chat.read_result(part)]
    if label.endswith("_tool_result"):
        return [_server_result(part)]
    if label in ("thinking", "redacted_thinking"):
        part.pop("data", None)  # Encrypted.
        return [reasoning_message(take(part, "thinking", "text", "content"))]
    if label == "compaction" and part.get("content"):
        return [text_message("system", take(part, "content"))]
    if label == "container_upload":
        return [text_message(role, "[file]")]
    return None


def _server_result(part: Fields) -> Message:
    """These have no `is_error`, and hold fetched files and encrypted pages."""
    content = part.get("content")
    result = chat.read_result(part)
    result["content"] = without_base64(result["content"])
    if pick(content, "error_code") or pick(content, "return_code"):
        result["is_error"] = True
    return result
