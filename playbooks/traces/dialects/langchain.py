"""LangChain's messages, as `messages_to_dict`, `dumpd` and `model_dump` store them, or as pairs."""

from typing import Any

from playbooks.traces.content import as_list, lift, pick, take, type_of
from playbooks.traces.shape import ROLES, Fields

_BODIES = ("content", "data", "parts", "text", "tool_calls", "tool_call_id")


def from_pair(item: Any) -> Any:
    """`("human", "Hello")` as a message. Any other value stays as it is."""
    is_pair = isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and item[0] in ROLES
    return {"role": item[0], "content": item[1]} if is_pair else item


def unwrap(item: Fields) -> Fields | None:
    if item.get("lc") and isinstance(item.get("kwargs"), dict):
        kind = _kind(str(as_list(item.get("id") or "")[-1]))
        message = {**item, "kwargs": None, **item["kwargs"], "type": kind}
    else:
        kind = _kind(type_of(item))
        message = dict(item)
    is_typed = (kind in ROLES or kind in ("chat", "generic")) and any(name in message for name in _BODIES)
    if not (is_typed or (item.get("role") and "additional_kwargs" in item)):
        return None
    if "content" not in message:
        lift(message, "data")
    message["role"] = message.get("role") or kind
    # What a provider's reply held beside the content. LangChain's own notes there have underscores.
    given = message.pop("additional_kwargs") if isinstance(message.get("additional_kwargs"), dict) else {}
    extras = {name: value for name, value in given.items() if not name.startswith("_")}
    # A tracer's copy of a chunk may have the calls only in the provider's own form.
    if calls := take(extras, "tool_calls"):
        message["tool_calls"] = calls
    elif isinstance(message.get("invalid_tool_calls"), list):
        broken = [call for call in message["invalid_tool_calls"] if pick(call, "name")]
        message["tool_calls"] = [*as_list(message.get("tool_calls")), *broken]
    message["invalid_tool_calls"] = [
        call for call in as_list(message.get("invalid_tool_calls")) if not pick(call, "name")
    ]
    take(message, "tool_call_chunks")  # The calls again, as they were streamed.
    take(message, "artifact")  # The model is never shown it.
    before = as_list(take(extras, "tool_outputs"))
    if isinstance(extras.get("reasoning"), dict):  # An item of the Responses API.
        before.insert(0, extras.pop("reasoning"))
    message |= {name: value for name, value in extras.items() if not message.get(name)}
    if before or isinstance(message.get("content"), list):
        message["content"] = [*before, *map(_standard, as_list(message.get("content")))]
    return message


def _kind(name: str) -> str:
    """`AIMessageChunk` is `ai`."""
    return name.lower().removesuffix("chunk").removesuffix("message")


def _standard(block: Any) -> Any:
    """LangChain wraps a provider's block when it has no standard form for it."""
    return block.get("value", block) if pick(block, "type") == "non_standard" else block
