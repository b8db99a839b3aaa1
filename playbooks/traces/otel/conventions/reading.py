"""What one span says, whichever convention named its attributes."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Reading:
    """Values are as the tracer wrote them, often JSON in a string. None means that it did not say."""

    kind: Any = None  # The convention's word for it, such as `chat` or `TOOL`.
    error: Any = None
    # Of a model call.
    request: Any = None
    reply: Any = None
    system: Any = None
    tools: Any = None
    model: Any = None
    input_tokens: Any = None
    output_tokens: Any = None
    cost: Any = None
    # Of a tool call.
    tool_name: Any = None
    call_id: Any = None
    arguments: Any = None
    result: Any = None
    # Of any span. Unlike `request` and `reply`, these need not be messages.
    input: Any = None
    output: Any = None
    # Of the whole trace.
    conversation: Any = None
    user: Any = None
    version: Any = None
    tags: Any = None
