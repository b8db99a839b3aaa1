"""A message's content as text, whether it came as a string, as blocks or as data."""

import json
import re
from typing import Any

_MEDIA = re.compile(r"image|audio|video|file|document|screenshot|blob|uri")
_BASE64 = re.compile(
    r"(?P<prefix>data:[\w.+/=;-]{0,100};base64,)[\w+/=-]*+|(?<![\w+/-])[\w+/-]{256,}+={0,2}", re.ASCII
)


def pick(source: Any, *names: str) -> Any:
    """The first of these fields that has a value: providers name one thing in several ways."""
    if not isinstance(source, dict):
        return None
    return next((source[name] for name in names if source.get(name) not in (None, "")), None)


def as_text(content: Any) -> str:
    """Content blocks as text, with a placeholder for media; any other data as JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and content and all(map(_is_block, content)):
        return paragraphs([block_text(block) for block in content])
    return json.dumps(content, ensure_ascii=False)


def type_of(item: dict[str, Any]) -> str:
    return str(item.get("type") or "").lower().replace("-", "_")


def without_base64(text: str) -> str:
    """Encoded media is of no use to a reader, and would fill a prompt."""
    return _BASE64.sub(_name_base64, text)


def _name_base64(match: re.Match[str]) -> str:
    # A long number, or a line of one repeated letter, is text.
    is_encoded = match["prefix"] or all(re.search(kind, match[0]) for kind in ("[a-z]", "[A-Z]"))
    return "[base64]" if is_encoded else match[0]


def paragraphs(texts: list[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _is_block(block: Any) -> bool:
    """A tool may return records that have a `type` too, such as a folder's files: those are data."""
    if not isinstance(block, dict):
        return False
    if type_of(block).endswith("text"):
        return block.keys() <= {
            "type",
            "text",
            "content",
            "annotations",
            "citations",
            "cache_control",
            "meta",
        }
    carriers = {"source", "image_url", "input_audio", "file", "file_data", "file_id", "data"}
    return bool(_MEDIA.search(type_of(block)) and carriers & block.keys())


def block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return as_text(block)
    label = type_of(block)
    if label == "document" and pick(block.get("source"), "type") == "text":
        return as_text(block["source"].get("data"))
    if media := _MEDIA.search(label):
        return f"[{block.get('modality') or media[0]}]"
    if pick(block, "inline_data", "inlineData"):
        return "[file]"
    if "text" in block or label.endswith("text") or label == "refusal":
        return as_text(pick(block, "text", "content", "refusal"))
    return as_text(block)
