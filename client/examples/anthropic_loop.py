"""A support agent as a plain Anthropic tool loop, connected to the playbook `support`.

pip install anthropic ./client
export ANTHROPIC_API_KEY=... FILMROOM_TOKEN=...
python client/examples/anthropic_loop.py "Please refund order 1002"
"""

import os
import sys
from typing import Any

import anthropic
import shop

from filmroom_client import Filmroom

MODEL = os.environ.get("AGENT_MODEL", "claude-sonnet-5-5")
MAX_TURNS = 10

room = Filmroom("support")
claude = anthropic.Anthropic()

FUNCTIONS = {tool.__name__: room.filtered(tool) for tool in (shop.get_order, shop.refund_order)}
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
# Tools open the cached prefix, so the list is the same for every task.
TOOLS = [
    *(
        {"name": name, "description": tool.__doc__, "input_schema": SCHEMA}
        for name, tool in FUNCTIONS.items()
    ),
    *room.tools.anthropic(),
]


def use(call: Any) -> dict[str, Any]:
    # A result is filtered before the model first sees it. Changing it later would spoil the cache.
    if call.name in FUNCTIONS:
        text = FUNCTIONS[call.name](call.input.get("order_id"))
    else:
        text = room.tools.call(call.name, call.input)
    return {"type": "tool_result", "tool_use_id": call.id, "content": text}


def solve(task: str) -> str:
    with room.run(task) as run:
        # The prompt, a cache breakpoint, and only then the playbook, which may differ from task to task.
        system = run.context.anthropic_system(shop.PROMPT)
        messages: list[Any] = [{"role": "user", "content": task}]
        for _ in range(MAX_TURNS):
            reply = claude.messages.create(
                model=MODEL,
                max_tokens=4096,
                system=system,
                tools=TOOLS,
                messages=messages,
                cache_control={"type": "ephemeral"},  # A further breakpoint, which follows the last turn.
            )
            messages.append({"role": "assistant", "content": reply.content})
            if reply.stop_reason != "tool_use":
                break
            results = [use(block) for block in reply.content if block.type == "tool_use"]
            messages.append({"role": "user", "content": results})
        fault = shop.audit()
        run.report(messages, system=system, tools=TOOLS, model=MODEL, success=not fault, feedback=fault)
    return "".join(block.text for block in reply.content if block.type == "text")


if __name__ == "__main__":
    print(solve(" ".join(sys.argv[1:]) or "Please refund order 1002"))
