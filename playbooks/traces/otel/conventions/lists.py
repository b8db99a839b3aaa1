"""Lists that were flattened into attributes such as `llm.input_messages.0.message.role`."""

from typing import Any

from playbooks.limits import MAX_NESTING
from playbooks.text.files import unwrap_json
from playbooks.traces.content import pick
from playbooks.traces.stitching.damage import CUT, Cut, Hole

_BLOCKS = ("text", "tool_use", "tool_result", "image", "image_url", "thinking")


def read_list(attributes: dict[str, Any], prefix: str) -> list[Any]:
    return [item for _, item in _numbered(attributes, prefix)]


def read_messages(attributes: dict[str, Any], prefix: str, role: str) -> list[Any]:
    """`role` is for a tracer that names none. Messages that a tracer dropped leave a `Hole`."""
    items = [(number, item.get("message", item)) for number, item in _numbered(attributes, prefix)]
    # Among messages that have a role, one without has lost it, and must not be given to the wrong speaker.
    if role == "user" and (any("role" in item for _, item in items) or (items and items[0][0] > 1)):
        role = ""
    messages: list[Any] = []
    # Some tracers keep the number 0 for a system prompt, even if there is none.
    expected = min(items[0][0], 1) if items else 0
    for number, item in items:
        if number > expected:
            messages.append(Hole())
        expected = number + 1
        speaker = "tool" if "tool_call_id" in item else "assistant" if "tool_calls" in item else role
        message = {"role": speaker, **item}
        messages.append(_unwrap(message) if message["role"] else Hole(item))
    return messages


def _unwrap(message: dict[str, Any]) -> dict[str, Any] | Hole:
    is_cut = _is_cut(message)
    if parts := message.pop("contents", None):
        message["content"] = [part.get("message_content", part) for part in parts]
    elif _are_blocks(blocks := unwrap_json(message.get("content"))):
        message["content"] = blocks
    message["tool_calls"] = [call.get("tool_call", call) for call in message.get("tool_calls", [])]
    if is_cut:
        message["gaps"] = [CUT]
        calls = message["tool_calls"]
        message["tool_calls"] = [
            call for call in calls if {"name", "arguments"} <= {*call.get("function", call)}
        ]
    return Hole() if is_cut and not pick(message, "content") and not message["tool_calls"] else message


def _is_cut(node: Any) -> bool:
    if isinstance(node, dict | list):
        return any(map(_is_cut, node.values() if isinstance(node, dict) else node))
    return isinstance(node, Cut)


def _are_blocks(value: Any) -> bool:
    """OpenLLMetry writes a list of content blocks as a JSON string."""
    return bool(value) and isinstance(value, list) and all(pick(block, "type") in _BLOCKS for block in value)


def _numbered(attributes: dict[str, Any], prefix: str) -> list[tuple[int, Any]]:
    tree: dict[str, Any] = {}
    prefix += "."
    for name in sorted(name for name in attributes if name.startswith(prefix)):
        *path, leaf = name.removeprefix(prefix).split(".", MAX_NESTING)
        if path and path[0].isdecimal():
            branch = tree
            for part in path:
                if not isinstance(branch.get(part), dict):
                    branch[part] = {}
                branch = branch[part]
            branch[leaf] = attributes[name]
    return [(int(number), _with_lists(tree[number])) for number in sorted(tree, key=int)]


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(str.isdecimal, node)):
        return [_with_lists(node[index]) for index in sorted(node, key=int)]
    return {name: _with_lists(value) for name, value in node.items()}
