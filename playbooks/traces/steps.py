"""One conversation out of a tracer's tree of model calls and tool calls.

Most tracers repeat the whole history in every model call, some record only what is new, and nested
instrumentation records one call twice. So each call adds only what the conversation lacks.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, pick
from playbooks.traces.exchanges import Exchange, read_exchange
from playbooks.traces.messages import (
    Message,
    ToolCall,
    convert_messages,
    first_user_text,
    join_turn,
    normalise_messages,
)
from playbooks.traces.trace import Trace

Kind = Literal["model", "tool", "other"]


@dataclass
class Step:
    id: str
    parent: str
    kind: Kind
    name: str = ""
    input: Any = None
    output: Any = None
    error: str = ""
    model: str = ""
    call_id: str = ""


def stitch(steps: list[Step]) -> Trace | None:
    """The run that these steps, in the order they started, add up to. None if they hold no messages."""
    exchanges = {step.id: read_exchange(step.input, step.output) for step in steps if step.kind == "model"}
    exchanges = {id_: exchange for id_, exchange in exchanges.items() if exchange.asked or exchange.answered}
    outer = next((step for step in steps if step.kind == "other" and step.input), None)
    whole = read_exchange(outer.input, outer.output) if outer else Exchange()
    own = _own_steps(steps, exchanges)
    conversation = _Conversation()
    if not any(exchange.asked for exchange in exchanges.values()):
        conversation.hear(whole.asked)
    for step in own:
        if step.kind == "tool":
            conversation.run_tool(step)
        elif step.id in exchanges:
            exchange = exchanges[step.id]
            if not (exchange.opaque and conversation.messages):
                conversation.hear(exchange.asked)
            conversation.say(exchange.answered, step.error)
    if not exchanges:
        conversation.hear(whole.answered)
    messages = conversation.messages
    if not any(message["role"] == "user" for message in messages) and not exchanges:
        return None
    if not any(message["role"] == "system" for message in messages):
        messages = [message for message in whole.asked if message["role"] == "system"] + messages
    tools = {tool["name"]: tool for step in own if step.id in exchanges for tool in exchanges[step.id].tools}
    return Trace(
        normalise_messages(messages),
        task=_task(whole, messages),
        tools=list(tools.values()),
        model=next((step.model for step in reversed(own) if step.model), ""),
    )


def _task(whole: Exchange, messages: list[Message]) -> str:
    """What the agent was asked, which a prompt template may bury in a longer first message."""
    asked = first_user_text(whole.asked)
    return asked if any(m["role"] == "user" and asked in m["content"] for m in messages) else ""


def _own_steps(steps: list[Step], exchanges: dict[str, Exchange]) -> list[Step]:
    """Without what happened inside a tool, and without a wrapper's copy of a model call."""
    by_id = {step.id: step for step in steps}
    own = [step for step in steps if not any(above.kind == "tool" for above in _ancestors(step, by_id))]
    if exchanges and not any(step.id in exchanges for step in own):
        # The agent was itself called as a tool.
        outermost = {step.id for step in own}
        own = [step for step in steps if step.kind != "tool" or step.id not in outermost]
    copies = set()
    for step in own:
        if step.id in exchanges:
            said = _gist(exchanges[step.id])
            for above in _ancestors(step, by_id):
                if above.id in exchanges and said <= _gist(exchanges[above.id]):
                    copies.add(above.id if said else step.id)
    return [step for step in own if step.id not in copies]


def _gist(exchange: Exchange) -> set[tuple[str, ...]]:
    return {fact for message in exchange.answered for fact in _facts(message)}


def _ancestors(step: Step, by_id: dict[str, Step]) -> Iterator[Step]:
    seen = {step.id}
    while step.parent in by_id and step.parent not in seen:
        step = by_id[step.parent]
        seen.add(step.id)
        yield step


def _arguments(value: Any) -> str:
    return json.dumps(unwrap_json(value) or {}, sort_keys=True, ensure_ascii=False)


def _facts(message: Message) -> list[tuple[str, ...]]:
    """What a message says, in a form that survives being written back into a later request."""
    if message["role"] == "tool":
        return [("result", message["tool_call_id"] or message["content"])]
    functions = [call["function"] for call in message.get("tool_calls", [])]
    calls: list[tuple[str, ...]] = [("call", f["name"], _arguments(f["arguments"])) for f in functions]
    # A tracer may add fields to one copy of a message only, so marks count only where there is no more.
    marks: list[tuple[str, ...]] = [("unread", part["data"]) for part in message.get("unread", ())]
    marks += [("gap", reason) for reason in message.get("gaps", ())]
    text = message["content"].strip()
    return [(message["role"], text), *calls] if text else calls or marks


class _Conversation:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.known: Counter[tuple[str, ...]] = Counter()
        self.open_calls: list[ToolCall] = []
        # Results from tool spans, until a request shows what the model was really given.
        self.provisional: list[Message] = []

    def hear(self, history: list[Message]) -> None:
        counted: Counter[tuple[str, ...]] = Counter()
        is_lone_turn = (
            len(history) == 1 and history[0]["role"] == "user" and history[0] not in self.messages[:2]
        )
        for message in history:
            facts = _facts(message)
            counted.update(facts)
            if is_lone_turn or any(counted[fact] > self.known[fact] for fact in facts):
                self._add(message)
        self.known |= counted

    def say(self, reply: list[Message], error: str) -> None:
        if error and not reply:
            reply = [{"role": "assistant", "content": f"[The model call failed: {error}]", "is_error": True}]
        for message in reply:
            self.known.update(_facts(message))
            self._add(message)

    def run_tool(self, step: Step) -> None:
        call = self._claim(step)
        if call is None:
            made = {"id": step.call_id, "name": step.name or "unknown", "arguments": step.input}
            self.say(convert_messages([{"role": "assistant", "tool_calls": [made]}]), "")
            call = self.open_calls.pop()
        result: Message = {
            "role": "tool",
            "content": _tool_text(step.output) or step.error,
            "tool_call_id": call["id"],
            "name": call["function"]["name"],
        }
        if step.error or pick(unwrap_json(step.output), "isError"):
            result["is_error"] = True
        self.messages.append(result)
        self.provisional.append(result)

    def _claim(self, step: Step) -> ToolCall | None:
        # A span's name may end in its tool's, as in "running tool: get_order".
        names = (step.name, step.name.rpartition(" ")[2])
        named = [call for call in self.open_calls if call["function"]["name"] in names]
        given = _arguments(step.input)
        fits = (
            [call for call in self.open_calls if step.call_id and call["id"] == step.call_id]
            or [call for call in named if _arguments(call["function"]["arguments"]) in given]
            or named
        )
        return self.open_calls.pop(self.open_calls.index(fits[0])) if fits else None

    def _add(self, message: Message) -> None:
        if message["role"] == "tool":
            self._add_result(message)
            return
        self.open_calls += message.get("tool_calls", [])
        last = self.messages[-1] if self.messages else None
        if last and last["role"] == message["role"] == "assistant" and "tool_calls" in message:
            join_turn(last, message)
        else:
            self.messages.append(message)

    def _add_result(self, result: Message) -> None:
        id_, name = result["tool_call_id"], result.get("name")
        self.open_calls = [call for call in self.open_calls if not id_ or call["id"] != id_]
        for position, early in enumerate(self.provisional):
            both_have_ids = id_ and early["tool_call_id"]
            if id_ == early["tool_call_id"] if both_have_ids else name in (None, early["name"]):
                early["content"] = result["content"]
                if result.get("is_error"):
                    early["is_error"] = True
                del self.provisional[position]
                return
        self.messages.append(result)


def _tool_text(output: Any) -> str:
    """A tool's own words, out of the MCP result or LangChain message that a tracer recorded."""
    value = unwrap_json(output)
    if isinstance(value, dict) and (isinstance(value.get("content"), list) or value.get("type") == "tool"):
        return as_text(value.get("content"))
    return as_text(value)
