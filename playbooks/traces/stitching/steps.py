"""One conversation out of a tracer's tree of model calls and tool calls.

Most tracers repeat the whole history in every model call, some record only what is new, and nested
instrumentation records one call twice. So each call adds only what the conversation lacks.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, Literal

from playbooks.text import plural
from playbooks.text.files import unwrap_json
from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import (
    Message,
    ToolCall,
    convert_messages,
    first_user_text,
    join_turn,
    normalise_messages,
    read_system,
)
from playbooks.traces.stitching.damage import CUT, Cut, begins, is_gap, read_damaged, recover
from playbooks.traces.stitching.exchanges import Exchange, read_tools
from playbooks.traces.trace import Trace
from playbooks.traces.unread import mark_gap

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
    # For tracers that record these apart from the input.
    system: Any = None
    tools: Any = None
    dropped: int = 0  # How many of its attributes the tracer left out.


def stitch(steps: list[Step]) -> Trace | None:
    """The run that these steps, in the order they started, add up to. None if they hold no messages."""
    exchanges = {step.id: _exchange(step) for step in steps if step.kind == "model"}
    exchanges = {id_: exchange for id_, exchange in exchanges.items() if exchange.asked or exchange.answered}
    outer = next((step for step in steps if step.kind == "other" and step.input), None)
    whole = read_damaged(outer.input, outer.output) if outer else Exchange()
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
            if conversation.gaps and not whole.opaque:
                conversation.recall(whole.asked)
            conversation.say(exchange.answered, step.error)
            if step.dropped:
                conversation.mark(_dropped(step))
    conversation.place_strays([])
    if not exchanges:
        conversation.hear(whole.answered)
    messages = conversation.messages + conversation.gaps
    if not any(message["role"] == "user" for message in messages) and not exchanges:
        return None
    if not any(map(_is_prompt, messages)):
        messages = [*filter(_is_prompt, whole.asked), *messages]
    calls = [step for step in own if step.id in exchanges]
    # Most calls repeat the same definitions, which need reading only once.
    apart = [tool for listed, _ in groupby(step.tools for step in calls) for tool in read_tools(listed)]
    tools = {tool["name"]: tool for tool in chain(*(exchanges[step.id].tools for step in calls), apart)}
    return Trace(
        normalise_messages(messages),
        task=_task(whole, messages),
        tools=list(tools.values()),
        model=next((step.model for step in reversed(own) if step.model), ""),
    )


def _exchange(step: Step) -> Exchange:
    exchange = read_damaged(step.input, step.output)
    if exchange.asked and not any(map(_is_prompt, exchange.asked)):
        system, is_cut = recover(step.system)
        if prompt := read_system(system):
            exchange.asked.insert(0, {**prompt, "gaps": [CUT]} if is_cut else prompt)
    return exchange


def _is_prompt(message: Message) -> bool:
    return message["role"] == "system" and bool(message["content"])


def _dropped(step: Step) -> str:
    return f"The tracer dropped {plural(step.dropped, 'attribute')} of a call here, so it may be incomplete."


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
        # Where a request lacked messages. The next message shows whether those were known already.
        self.gaps: list[Message] = []
        # Tools that no known model call asked for. The next request may show where they belong.
        self.strays: list[Step] = []

    def hear(self, history: list[Message]) -> None:
        self.place_strays(history)
        counted: Counter[tuple[str, ...]] = Counter()
        is_lone_turn = (
            len(history) == 1 and history[0]["role"] == "user" and history[0] not in self.messages[:2]
        )
        for message in history:
            if is_gap(message):
                self.gaps.append(message)
                continue
            facts = _facts(message)
            counted.update(facts)
            is_new = is_lone_turn or any(counted[fact] > self.known[fact] for fact in facts)
            if is_new and not self._match_cut(message):
                self._add(message)
            elif facts:
                self.gaps.clear()
        self.known |= counted

    def recall(self, given: list[Message]) -> None:
        """What the agent was given may hold the messages that a damaged request lost."""
        gaps, self.gaps = self.gaps, []
        said = [message["content"] for message in self.messages if message["role"] == "user"]
        for message in given:
            facts = _facts(message)
            is_quoted = message["role"] == "user" and any(message["content"] in text for text in said)
            if not (is_gap(message) or is_quoted or any(self.known[fact] for fact in facts)):
                self.known.update(facts)
                if not self._match_cut(message):
                    self._add(message)
        self.gaps = gaps

    def mark(self, reason: str) -> None:
        if self.messages:
            mark_gap(self.messages[-1], reason)

    def say(self, reply: list[Message], error: str) -> None:
        self.place_strays([])
        if error and not reply:
            reply = [{"role": "assistant", "content": f"[The model call failed: {error}]", "is_error": True}]
        for message in reply:
            self.known.update(_facts(message))
            self._add(message)

    def run_tool(self, step: Step) -> None:
        if not self.strays and (call := self._claim(step)):
            self._answer(call, step)
        else:
            self.strays.append(step)

    def place_strays(self, history: list[Message]) -> None:
        """Add the strays here, except those that this request holds in their proper place."""
        strays, self.strays = self.strays, []
        if not strays:
            return
        names = {call["id"]: call["function"]["name"] for m in history for call in m.get("tool_calls", [])}
        unheard = [m for m in history if m.get("tool_call_id") in names and not self.known[_facts(m)[0]]]
        missing = []
        for step in reversed(strays):  # The newest results stand last.
            by_id = [m for m in unheard if m["tool_call_id"] == step.call_id]
            by_name = [m for m in unheard if names[m["tool_call_id"]] == step.name and not step.call_id]
            if fits := by_id or by_name:
                unheard.remove(fits[-1])
                if _has_failed(step):
                    fits[-1]["is_error"] = True
            else:
                missing.append(step)
        for step in reversed(missing):
            self._answer(self._claim(step) or self._invent_call(step), step)

    def _invent_call(self, step: Step) -> ToolCall:
        made = {"id": step.call_id, "name": step.name or "unknown", "arguments": step.input}
        self.say(convert_messages([{"role": "assistant", "tool_calls": [made]}]), "")
        return self.open_calls.pop()

    def _answer(self, call: ToolCall, step: Step) -> None:
        result: Message = {
            "role": "tool",
            "content": _tool_text(step.output) or step.error,
            "tool_call_id": call["id"],
            "name": call["function"]["name"],
        }
        if _has_failed(step):
            result["is_error"] = True
        if isinstance(step.output, Cut):
            mark_gap(result, CUT)
        if step.dropped:
            mark_gap(result, _dropped(step))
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

    def _match_cut(self, message: Message) -> bool:
        """Whether it is here already, though one of the two copies was cut short. The longer one stays."""
        is_cut = CUT in message.get("gaps", ())
        for held in [] if message.get("tool_call_id") else self.messages:
            if is_cut and begins(held, message):
                return True
            if CUT in held.get("gaps", ()) and begins(message, held):
                begun = held.get("tool_calls", [])
                self.open_calls += message.get("tool_calls", [])[len(begun) :]
                _unmark(held)
                held.update(message)
                return True
        return False

    def _add(self, message: Message) -> None:
        for gap in self.gaps:
            for reason in gap["gaps"]:
                mark_gap(message, reason)
            if "unread" in gap:
                message.setdefault("unread", []).extend(gap["unread"])
        self.gaps = []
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
                if CUT not in result.get("gaps", ()):
                    early["content"] = result["content"]
                    _unmark(early)
                if result.get("is_error"):
                    early["is_error"] = True
                del self.provisional[position]
                return
        self.messages.append(result)


def _unmark(message: Message) -> None:
    if others := [reason for reason in message.pop("gaps", []) if reason != CUT]:
        message["gaps"] = others


def _tool_message(value: Any) -> Any:
    """LangChain's message out of the wrapper that it is stored in. Any other value as it is."""
    inner = pick(value, "data") if pick(value, "type") == "tool" else pick(value, "kwargs")
    return inner if pick(inner, "type") == "tool" else value


def _has_failed(step: Step) -> bool:
    value = unwrap_json(step.output)
    message = _tool_message(value)
    return bool(step.error or pick(value, "isError")) or (pick(message, "type"), pick(message, "status")) == (
        "tool",
        "error",
    )


def _tool_text(output: Any) -> str:
    """A tool's own words, out of the MCP result or LangChain message that a tracer recorded."""
    value = _tool_message(unwrap_json(output))
    if isinstance(value, dict) and (isinstance(value.get("content"), list) or value.get("type") == "tool"):
        return as_text(value.get("content"))
    return as_text(value)
