"""Gemini's contents, in the REST API's camel case or as the Python SDK dumps them."""

from playbooks.traces.content import as_list, lift, paragraphs, pick, take
from playbooks.traces.dialects import chat
from playbooks.traces.shape import (
    Fields,
    Message,
    Role,
    call_message,
    reasoning_message,
    result_message,
    text_message,
)

CODE_TOOL = "code_execution"


def unwrap(item: Fields) -> Fields | None:
    """A content may leave out the user's role, and an event of Google's ADK holds one content."""
    if item.get("role") or item.get("type"):
        return None
    if "author" in item and pick(item.get("content"), "parts"):
        return {"role": "user", **item["content"]}
    return {**item, "role": "user"} if isinstance(item.get("parts"), list) else None


def read_part(part: Fields, role: Role) -> list[Message] | None:
    if lift(part, "function_call", "functionCall"):
        return [chat.read_call(part)]
    if lift(part, "function_response", "functionResponse"):
        files = ["[file]" for _ in as_list(take(part, "parts"))]
        result = chat.read_result(part)
        result["content"] = paragraphs([result["content"], *files])
        return [result]
    if code := take(part, "executable_code", "executableCode"):
        return [call_message(pick(code, "id"), CODE_TOOL, _without_id(code))]
    if lift(part, "code_execution_result", "codeExecutionResult"):
        outcome = str(take(part, "outcome") or "OUTCOME_OK")
        failed = not outcome.endswith(("OUTCOME_OK", "UNSPECIFIED"))
        return [result_message(take(part, "id"), CODE_TOOL, take(part, "output") or outcome, failed)]
    if "type" in part:
        return None
    # The tools that Google runs itself, such as its search.
    if lift(part, "tool_call", "toolCall"):
        part.setdefault("name", take(part, "tool_name", "toolName", "tool_type", "toolType"))
        return [chat.read_call(part)]
    if lift(part, "tool_response", "toolResponse"):
        return [chat.read_result(part)]
    if take(part, "inline_data", "inlineData", "file_data", "fileData"):
        return [text_message(role, "[file]")]
    if part.get("thought") is True:
        return [reasoning_message(take(part, "text"))]
    return None


def _without_id(code: object) -> object:
    if not isinstance(code, dict):
        return code
    return {name: value for name, value in code.items() if name != "id" and value is not None}
