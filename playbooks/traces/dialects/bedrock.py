"""The content blocks of Amazon Bedrock's Converse API. Each has one field, whose name is its type."""

from typing import Any

from playbooks.traces.content import as_list, as_text, block_text, lift, paragraphs, pick, take
from playbooks.traces.shape import (
    Fields,
    Message,
    Role,
    call_message,
    reasoning_message,
    result_message,
    text_message,
)

_MEDIA = ("image", "document", "video", "audio")


def read_part(part: Fields, role: Role) -> list[Message] | None:
    # LangChain keeps this one block in snake case, and gives it a type.
    if lift(part, "reasoningContent", "reasoning_content"):
        lift(part, "reasoningText")
        part.pop("redactedContent", None)  # Encrypted.
        return [reasoning_message(take(part, "text"))]
    if "type" in part:
        return None
    if lift(part, "toolUse"):
        return [call_message(take(part, "toolUseId"), take(part, "name"), take(part, "input"))]
    if lift(part, "toolResult"):
        text = _blocks_text(take(part, "content"))
        return [result_message(take(part, "toolUseId"), None, text, part.get("status") == "error")]
    if lift(part, "citationsContent"):
        return [text_message(role, _blocks_text(take(part, "content")))]
    if "guardContent" in part:
        guarded = part.pop("guardContent")
        return [text_message(role, pick(pick(guarded, "text"), "text") or _block_text(guarded))]
    if "cachePoint" in part:
        del part["cachePoint"]
        return []
    if name := _media_name(part):
        return [text_message(role, _block_text({name: part.pop(name)}))]
    return None


def _media_name(block: Any) -> str:
    return next((name for name in _MEDIA if pick(pick(block, name), "source")), "")


def _blocks_text(blocks: Any) -> str:
    return paragraphs([_block_text(block) for block in as_list(blocks)])


def _block_text(block: Any) -> str:
    if name := _media_name(block):
        source = block[name]["source"]
        words = as_text(pick(source, "text")) or _blocks_text(pick(source, "content"))
        return paragraphs([as_text(pick(block[name], "context")), words or f"[{name}]"])
    if isinstance(block, dict) and len(block) == 1 and block.keys() <= {"text", "json"}:
        return as_text(pick(block, "text", "json"))
    return block_text(block)
