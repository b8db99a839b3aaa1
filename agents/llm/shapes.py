"""What goes to an adapter and what comes back, whichever the provider."""

from dataclasses import dataclass, field
from typing import Any, Literal

Stop = Literal["done", "tools", "cut_off", "overflow", "refused", "garbled"]

# Prose takes four or more, but JSON, identifiers and other scripts about three.
BYTES_PER_TOKEN = 3


def estimate_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN + 1


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # A JSON schema.


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant", "tool"]
    text: str
    call_id: str = ""
    is_error: bool = False
    # An assistant turn exactly as the provider sent it. Claude rejects a history whose thinking changed.
    native: Any = None
    tool_calls: tuple[ToolCall, ...] = ()  # Of a turn that was recorded elsewhere, and so has no `native`.


@dataclass(frozen=True)
class Request:
    role: str
    system: tuple[str, ...]
    turns: tuple[Turn, ...]
    max_tokens: int
    schema: dict[str, Any] | None = None
    tools: tuple[Tool, ...] = ()
    attempt: int = 0
    is_varied: bool = False  # The same request is sent several times, to see the range of replies.


@dataclass(frozen=True)
class Usage:
    """`input_tokens` counts the whole prompt, cached parts included."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Stop
    usage: Usage = Usage()
    tool_calls: list[ToolCall] = field(default_factory=list)
    native: Any = None
    detail: str = ""  # Why it was refused or is garbled.

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Reply":
        calls = [ToolCall(**call) for call in stored["tool_calls"]]
        return cls(**{**stored, "usage": Usage(**stored["usage"]), "tool_calls": calls})
