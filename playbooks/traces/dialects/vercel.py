"""The Vercel AI SDK's model messages, and its UI messages, which keep a call and its result in one part."""

from typing import Any

from playbooks.traces.content import as_list, as_text, block_text, media_text, paragraphs, pick, take, type_of
from playbooks.traces.dialects import chat
from playbooks.traces.shape import Fields, Message, Role, text_message

_OUTPUTS = ("text", "json", "content", "error-text", "error-json", "execution-denied")


def unwrap(item: Fields) -> Fields | None:
    """A UI message, with the results of each step after all of that step's calls, as the model saw them."""
    parts = item.get("parts")
    has_parts = isinstance(parts, list) and bool(parts)
    if not item.get("role") or not (has_parts or item.get("toolInvocations")):
        return None
    message = dict(item)
    # Version 4 repeats the parts' text in `content`, and their calls in `toolInvocations`.
    invocations = as_list(take(message, "toolInvocations"))
    if has_parts:
        parts = message.pop("parts")
        texts = [text for part in parts if isinstance(text := pick(part, "text"), str)]
        if isinstance(message.get("content"), str) and _only_repeats(message["content"], texts):
            del message["content"]
    else:
        parts = [{"toolInvocation": invocation} for invocation in invocations]
    ordered: list[Any] = []
    results: list[Fields] = []
    for part in parts:
        tool = pick(part, "toolInvocation") or part
        if pick(tool, "toolCallId") and pick(tool, "state"):
            call = dict(tool)
            results += _take_result(call)
            ordered.append(_call(call))
        else:
            ordered += [*results, part]
            results = []
    files = [{"type": "file"} for _ in as_list(take(message, "experimental_attachments"))]
    message["content"] = [*as_list(take(message, "content")), *ordered, *results, *files]
    return message


def read_part(part: Fields, role: Role) -> list[Message] | None:
    label = type_of(part)
    if label in ("step_start", "tool_approval_request"):
        return []
    if label == "tool_approval_response":
        # A denial comes again as the call's result.
        return [text_message("system", take(part, "reason"))] if part.get("reason") else []
    if label in ("source_url", "source_document"):
        names = [as_text(take(part, name)) for name in ("title", "filename", "url", "mediaType")]
        return [text_message(role, f"[source: {' '.join(filter(None, names))}]")]
    if label in ("tool_result", "tool_error") and "toolCallId" in part:
        return [_result(part)]
    # The SDK's telemetry lists a reply's calls with no type.
    if "toolCallId" in part and "toolName" in part and label in ("", "tool_call"):
        return [chat.read_call(part)]
    return None


def _only_repeats(content: str, texts: list[str]) -> bool:
    for text in texts:
        content = content.replace(text, "", 1)
    return not content.strip()


def _call(tool: Fields) -> Fields:
    # The type's case is part of the tool's name.
    name = take(tool, "toolName") or str(tool.get("type", "")).removeprefix("tool-")
    arguments = take(tool, "input", "args", "rawInput")
    return {**tool, "type": "tool-call", "toolName": name, "input": arguments}


def _take_result(tool: Fields) -> list[Fields]:
    state, approval = tool["state"], take(tool, "approval")
    result = {"type": "tool-result", "toolCallId": tool["toolCallId"]}
    if state in ("output-available", "result"):
        return [{**result, "result": take(tool, "output", "result")}]
    if state == "output-error":
        return [{**result, "result": take(tool, "errorText"), "isError": True}]
    if state == "output-denied" or pick(approval, "approved") is False:
        return [{**result, "output": {"type": "execution-denied", "reason": pick(approval, "reason")}}]
    return []


def _result(part: Fields) -> Message:
    take(part, "input", "args")  # A step's results repeat their calls' arguments.
    output: Any = part.get("output")
    kind = pick(output, "type")
    if kind == "execution-denied":
        part["output"], part["isError"] = paragraphs(["Denied.", as_text(output.get("reason"))]), True
    elif kind == "content" and isinstance(output.get("value"), list):
        part["output"] = paragraphs([_block_text(block) for block in output["value"]])
    elif kind in _OUTPUTS and "value" in output:
        part["output"], part["isError"] = output["value"], kind.startswith("error")
    return chat.read_result(part)


def _block_text(block: Any) -> str:
    return (isinstance(block, dict) and media_text(block)) or block_text(block)
