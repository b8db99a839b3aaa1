"""pydantic-ai's `ModelRequest` and `ModelResponse`, as `all_messages_json()` writes them."""

from typing import Any

from playbooks.traces.content import as_list, block_text, paragraphs, pick, take
from playbooks.traces.shape import (
    Fields,
    Message,
    Role,
    call_message,
    reasoning_message,
    result_message,
    text_message,
)

_ROLES = {"request": "user", "response": "assistant"}
# A retry prompt that names no tool is the framework's complaint about an answer, and not the user's.
_FRAMEWORKS_WORDS = ("system-prompt", "instruction", "retry-prompt", "retry-feedback", "compaction")
# The framework's records of its own work, on messages and on parts.
_RECORDS = (
    "retry",
    "scope",
    "answered_by",
    "workspace_ref",
    "history_digest",
    "canonical_system",
    "pricing_provider",
    "failed_attempts",
)


def unwrap(item: Fields) -> Fields | None:
    role = _ROLES.get(str(item.get("kind")))
    if not role or not isinstance(item.get("parts"), list):
        return None
    parts = [inner for part in item["parts"] for inner in _flatten(part)]
    return {**item, "role": role, "parts": parts, **dict.fromkeys(_RECORDS)}


def read_part(part: Fields, role: Role) -> list[Message] | None:
    if "part_kind" not in part:
        return None
    kind = str(part["part_kind"])
    for field in _RECORDS:
        part.pop(field, None)
    if kind.endswith("tool-call"):
        return [call_message(take(part, "tool_call_id"), take(part, "tool_name"), take(part, "args"))]
    if kind.endswith("tool-return") or (kind == "retry-prompt" and part.get("tool_name")):
        failed = kind == "retry-prompt" or take(part, "outcome") not in (None, "success")
        content = _returned(take(part, "content"))
        return [result_message(take(part, "tool_call_id"), take(part, "tool_name"), content, failed)]
    if kind in _FRAMEWORKS_WORDS:
        return [text_message("system", take(part, "content"))]
    if kind == "thinking":
        return [reasoning_message(take(part, "content"))]
    if kind == "text":
        return [text_message(role, take(part, "content"))]
    return None


def _flatten(part: Any) -> list[Any]:
    """A prompt is a text, or a list of texts and files."""
    kind = pick(part, "part_kind")
    if kind == "speech":
        return [{"type": "audio", "transcript": part.get("transcript")}]
    if kind not in ("user-prompt", "file"):
        return [part]
    items = [_typed(item) for item in as_list(part.get("content")) if pick(item, "kind") != "cache-point"]
    # An empty text carries the part's other fields, so that none is lost.
    return [*items, {**part, "part_kind": "text", "content": ""}]


def _typed(item: Any) -> Any:
    kind = pick(item, "kind")
    return {**item, "type": "text" if kind == "text-content" else kind} if kind else item


def _returned(content: Any) -> Any:
    """What a tool returned is data, except for the files in it."""
    items = as_list(content)
    if not any(pick(item, "kind") == "binary" for item in items):
        return content
    return paragraphs([block_text(_typed(item)) for item in items])
