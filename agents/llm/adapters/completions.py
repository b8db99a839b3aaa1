"""Reading a chat completion, in the many forms that OpenAI-compatible servers give it."""

import json
import re
from typing import Any

from agents.llm.shapes import Reply, Stop, ToolCall, Usage

STOPS: dict[str, Stop] = {"length": "cut_off", "model_length": "overflow", "content_filter": "refused"}

# DeepSeek and OpenRouter reject the results of tools unless the thinking that led to the calls comes back.
THINKING_FIELDS = ("reasoning_content", "reasoning_details")
_TAGGED_THINKING = re.compile(r"\s*<(think|thinking|thought)>.*?(</\1>|\Z)\s*", re.DOTALL)
# Some chat templates open the tag themselves, so the reply holds only its end.
_UNOPENED_THINKING = re.compile(r"(?!\s*[{`])((?!<think>).)*?^</think>\s*", re.DOTALL | re.MULTILINE)


def read_completion(completion: Any) -> Reply:
    try:
        return _reply(completion)
    except (ValueError, LookupError, TypeError, AttributeError):
        return Reply("", "garbled", detail="the server's answer is not a chat completion")


def _reply(completion: dict[str, Any]) -> Reply:
    choice, usage = completion["choices"][0], _usage(completion.get("usage") or {})
    stop = STOPS.get(choice.get("finish_reason"))
    message = (choice.get("message") or {}) if stop else choice["message"]
    text, asked = _answer(message.get("content") or ""), message.get("tool_calls") or []
    if refusal := message.get("refusal"):
        return Reply(text, "refused", usage, detail=refusal)
    if stop:
        return Reply(text, stop, usage, detail="its content filter" if stop == "refused" else "")
    try:
        calls = [ToolCall(call["id"], call["function"]["name"], _arguments(call)) for call in asked]
    except (ValueError, TypeError):
        return Reply(text, "garbled", usage, detail="a tool call's arguments are not a JSON object")
    native: dict[str, Any] = {"role": "assistant", "content": text}
    if asked:
        native["tool_calls"] = asked
        native |= {name: message[name] for name in THINKING_FIELDS if message.get(name)}
    return Reply(text, "tools" if calls else "done", usage, calls, native)


def _answer(content: str | list[dict[str, Any]]) -> str:
    """The text without the thinking before it. Tags further on are part of the answer, and stay."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    thinking = _TAGGED_THINKING.match(content) or _UNOPENED_THINKING.match(content)
    return content[thinking.end() :] if thinking else content


def _arguments(call: dict[str, Any]) -> dict[str, Any]:
    given = call["function"]["arguments"] or {}
    return {**(json.loads(given) if isinstance(given, str) else given)}


def _usage(used: dict[str, Any]) -> Usage:
    read, cached = used.get("prompt_tokens") or 0, (used.get("prompt_tokens_details") or {})
    # Gemini bills thinking as output, but counts it only in the total.
    written = max(used.get("completion_tokens") or 0, (used.get("total_tokens") or 0) - read)
    return Usage(read, written, cached.get("cached_tokens") or 0)
