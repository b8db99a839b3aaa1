"""A message's content as text, whether it came as a string, as blocks or as data."""

import json
import re
from typing import Any

# The whole name must match: a part of the type `profile` or `tool-readFile` is no file.
_MEDIA = re.compile(
    r"(?:input_|output_|computer_|uploaded_)?"
    r"(image|audio|video|file|document|screenshot|blob|uri|media|binary)(?:_url|_file|_data|_id|_file_id)?"
)
# The fields of an image or a file: its bytes or address, its description, and the words already read.
MEDIA_FIELD = re.compile(
    r"source|data|base64|content|ur[il]|(?:input_)?(?:image|audio|video|file|document)(?:_url|_file|_data)?"
    r"|\w*[Tt]ype|\w*_id|modality|format|detail|filename|title|identifier|transformations"
    r"|context|text|transcript"
)
_CARRIERS = {"source", "image_url", "input_audio", "file", "file_data", "file_id", "data", "base64"}
_TEXT_FIELDS = {"type", "text", "content", "annotations", "citations", "cache_control", "meta", "_meta", "id"}
_BASE64 = re.compile(
    r"(?P<prefix>data:[\w.+/=;-]{0,100};base64,)[\w+/=-]*+|(?<![\w+/-])[\w+/-]{256,}+={0,2}", re.ASCII
)


def pick(source: Any, *names: str) -> Any:
    """The first of these fields that has a value: providers name one thing in several ways."""
    if isinstance(source, dict):
        for name in names:
            if (value := source.get(name)) is not None and value != "":
                return value
    return None


def take(source: dict[str, Any], *names: str) -> Any:
    """As `pick`, but removes the field. What a reader leaves behind is what it did not understand."""
    for name in names:
        if (value := source.pop(name, None)) is not None and value != "":
            return value
    return None


def lift(source: dict[str, Any], *names: str) -> bool:
    """Move the fields of an inner object up into `source`. False if it has no such object."""
    for name in names:
        if isinstance(source.get(name), dict):
            source.update(without_nulls(source.pop(name)))
            return True
    return False


def without_nulls(source: dict[str, Any]) -> dict[str, Any]:
    """An SDK's dump lists every field that an object could have had."""
    return {name: value for name, value in source.items() if value is not None}


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_text(content: Any) -> str:
    """Content blocks as text, with a placeholder for media; any other data as JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and any(map(_is_block, content)):
        return paragraphs([block_text(block) for block in content])
    return json.dumps(content, ensure_ascii=False)


def block_text(block: Any) -> str:
    """One block of a tool's result or of a system prompt."""
    if not _is_block(block):
        return without_base64(as_text(block))
    rest = {
        field: value
        for field, value in block.items()
        if value and field not in _TEXT_FIELDS and not MEDIA_FIELD.fullmatch(field)
    }
    text = media_text(block) or as_text(pick(block, "text", "content"))
    return paragraphs([text, without_base64(as_text(rest or None))])


def media_text(block: dict[str, Any]) -> str:
    """A placeholder such as `[image]`, with any words that came along. Empty if the block is no media."""
    media = _MEDIA.fullmatch(type_of(block))
    if not media:
        return ""
    words = [as_text(pick(block, name)) for name in ("context", "text", "transcript")]
    source = block.get("source")
    if pick(source, "type") in ("text", "content"):
        return paragraphs([*words, as_text(pick(source, "data", "content"))])
    name = block.get("modality") or media[1]
    if name in ("media", "binary"):
        family = str(pick(block, "media_type", "mediaType")).partition("/")[0]
        name = family if family in ("image", "audio", "video") else "file"
    return paragraphs([f"[{name}]", *words])


def type_of(item: dict[str, Any]) -> str:
    return str(item.get("type") or "").lower().replace("-", "_")


def without_base64(text: str) -> str:
    """Encoded media is of no use to a reader, and would fill a prompt."""
    return _BASE64.sub(_name_base64, text)


def paragraphs(texts: list[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _name_base64(match: re.Match[str]) -> str:
    # A long number, or a line of one repeated letter, is text.
    is_encoded = match["prefix"] or all(re.search(kind, match[0]) for kind in ("[a-z]", "[A-Z]"))
    return "[base64]" if is_encoded else match[0]


def _is_block(block: Any) -> bool:
    """A tool may return records that have a `type` too, such as a folder's files: those are data."""
    if not isinstance(block, dict):
        return False
    if type_of(block).endswith("text"):
        return without_nulls(block).keys() <= _TEXT_FIELDS
    return bool(_MEDIA.fullmatch(type_of(block)) and _CARRIERS & block.keys())
