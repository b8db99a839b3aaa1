"""The items of OpenAI's Responses API, which the Agents SDK and Codex also store."""

from typing import Any

from playbooks.traces.content import as_list, as_text, block_text, paragraphs, pick, take, type_of
from playbooks.traces.dialects import chat
from playbooks.traces.shape import (
    Fields,
    Message,
    Role,
    call_message,
    reasoning_message,
    result_message,
)
from playbooks.traces.unread import gap_message, is_bookkeeping

_GAPS = {
    "compaction": "Earlier turns were replaced by a summary that only the provider can read.",
    "item_reference": "An item is given only by its id at the provider.",
}
_OTHERS = {"reasoning", "program", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response", *_GAPS}


def is_item(item: Fields) -> bool:
    label = type_of(item)
    return not item.get("role") and (label in _OTHERS or label.endswith(("_call", "_output", "_call_result")))


def unwrap(item: Fields) -> Fields | None:
    """An item without a role is one part of the assistant's turn, or the result of a call."""
    return {"role": "assistant", "content": [item]} if is_item(item) else None


def read_part(part: Fields, role: Role) -> list[Message] | None:
    if not is_item(part):
        return None
    label = type_of(part)
    if label in _GAPS:
        return [gap_message(_GAPS[label])]
    if label == "reasoning":
        fields = ("summary", "content", "text", "reasoning")
        texts = [_reasoning_text(block) for name in fields for block in as_list(part.pop(name, None))]
        return [reasoning_message(paragraphs(texts))]
    if label == "mcp_list_tools":
        part.pop("tools", None)  # Definitions, which are no part of the conversation.
        return []
    if label == "mcp_approval_response":
        approved = part.get("approve")
        answer = paragraphs(["Approved." if approved else "Denied.", as_text(take(part, "reason"))])
        return [result_message(take(part, "approval_request_id"), None, answer, not approved)]
    if label.endswith(("_output", "_call_result")):
        return [_result(part)]
    return _call(part, label)


def _reasoning_text(block: Any) -> str:
    return as_text(pick(block, "text") or block)


def _call(part: Fields, label: str) -> list[Message]:
    """A tool that the provider ran carries its own result, and has a field of its own for each argument."""
    call_id = take(part, *chat.CALL_IDS)
    output = take(part, "output", "outputs", "results", "result")
    error = take(part, "error")
    built_in = "" if label in ("function_call", "custom_tool_call") else label.removesuffix("_call")
    name = take(part, "name") or built_in
    if label == "image_generation_call":
        output = output and "[image]"
        part["input"] = {field: part.pop(field) for field in list(part) if not is_bookkeeping(field)}
    if given := next((field for field in ("arguments", "input", "action") if field in part), ""):
        arguments = part.pop(given)
    else:
        arguments = {field: part.pop(field) for field in list(part) if not is_bookkeeping(field)}
    pieces = [call_message(call_id, name, arguments)]
    failed = error or part.get("status") == "failed"
    if output or failed:
        text = paragraphs([_output_text(output), as_text(error)])
        pieces.append(result_message(call_id, name, text, failed))
    return pieces


def _result(part: Fields) -> Message:
    output = take(part, "output", "tools")
    result = chat.read_result(part)
    result["content"] = paragraphs([_output_text(output), result["content"]])
    if type_of(part) == "shell_call_output" and any(map(_command_failed, as_list(output))):
        result["is_error"] = True
    return result


def _command_failed(command: Any) -> bool:
    outcome = pick(command, "outcome")
    return bool(pick(outcome, "exit_code")) or pick(outcome, "type") == "timeout"


def _output_text(output: Any) -> str:
    if isinstance(output, dict):  # A screenshot, or the single block that the JavaScript SDK writes.
        return block_text(output)
    if isinstance(output, list) and any(pick(block, "type") in ("logs", "image") for block in output):
        return paragraphs([_interpreter_text(block) for block in output])
    return as_text(output)


def _interpreter_text(block: Any) -> str:
    return "[image]" if pick(block, "type") == "image" else as_text(pick(block, "logs") or block)
