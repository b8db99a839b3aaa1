"""Asking for a checked, structured reply, and holding a conversation with tools."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from agents.llm import refusals
from agents.llm.calls import GREETING, call, mark_unusable
from agents.llm.choice import Model, model_for, usable_model
from agents.llm.errors import BadReply, ContextOverflow, ModelError
from agents.llm.profiles import THINKING_TOKENS
from agents.llm.shapes import Reply, Request, Tool, ToolCall, Turn
from playbooks.errors import Invalid
from playbooks.models import Playbook, Run

TRIES = 3
Shape = TypeVar("Shape", bound=BaseModel)


class Conversation:
    """An append-only history with one model.

    `system` is cached, so keep what varies out of it; given several texts, put the most stable first.
    `max_tokens` includes any thinking, and at least doubles each time a reply is cut off.
    """

    def __init__(
        self,
        role: str,
        system: str | Sequence[str],
        *,
        playbook: Playbook | None = None,
        run: Run | None = None,
        tools: Sequence[Tool] = (),
        max_tokens: int | None = None,
        model: Model | None = None,
        is_varied: bool = False,
        tries: int = TRIES,
    ) -> None:
        self.role, self.playbook, self.run, self.tools = role, playbook, run, tuple(tools)
        self.model = model or model_for(playbook, role)
        self.system = tuple(
            text for text in ([system] if isinstance(system, str) else system) if text.strip()
        )
        self.max_tokens = max_tokens or self.model.profile.room_for()
        self.turns: list[Turn] = []
        self.is_varied, self.tries = is_varied, tries

    def say(self, text: str) -> None:
        self.turns.append(Turn("user", text))

    def recall(self, text: str, tool_calls: Sequence[ToolCall]) -> None:
        """Add a turn that an agent took in a recorded run, as if this model had taken it."""
        self.turns.append(Turn("assistant", text, tool_calls=tuple(tool_calls)))

    def give_result(self, tool_call: ToolCall, text: str, *, is_error: bool = False) -> None:
        self.turns.append(Turn("tool", text, tool_call.id, is_error))

    def reply(self) -> Reply:
        """The model's next turn: text, or `tool_calls` that each need a `give_result`."""
        return self._next_turn(None, lambda text: None)

    def structured(
        self,
        shape: type[Shape],
        check: Callable[[Shape], object] | None = None,
        schema: dict[str, Any] | None = None,
    ) -> Shape:
        """The next turn as `shape`. When `check` raises ValueError or Invalid, the model is told why.

        `schema` replaces the shape's own in the request, to hold a small model to a narrower one.
        """
        accepted: list[Shape] = []

        def read(text: str) -> None:
            value = read_structured(text, shape)
            if check:
                check(value)
            accepted.append(value)

        self._next_turn(schema or strict_schema(shape), read)
        return accepted[0]

    def _next_turn(self, schema: dict[str, Any] | None, read: Callable[[str], None]) -> Reply:
        limit = self.max_tokens
        for attempt in range(self.tries):
            turns = tuple(self.turns)
            request = Request(
                self.role, self.system, turns, limit, schema, self.tools, attempt, self.is_varied
            )
            reply, record = call(self.model, request, self.playbook, self.run)
            fault = _fault(reply, limit, schema is not None)
            if not fault:
                self.turns.append(Turn("assistant", reply.text, native=reply.native))
                try:
                    read(reply.text)
                except (ValueError, Invalid) as error:
                    fault = f"was invalid: {_describe(error)}"
                    self.say(f"That reply {fault}\nSend the whole reply again, corrected.")
                else:
                    return reply
            mark_unusable(record, f"The reply {fault}")
            if reply.stop == "refused":
                raise refusals.failure(self.model, reply.detail)
            if reply.stop == "overflow":
                raise ContextOverflow(f"The prompt left {self.model} no room to reply.")
            if reply.stop == "cut_off":
                is_still_thinking = "{" not in reply.text if schema else not reply.text.strip()
                limit += max(limit, THINKING_TOKENS if is_still_thinking else 0)
        if self.tries == 1:
            raise BadReply(f"The reply of {self.model} {fault}")
        raise BadReply(f"{self.model} gave no usable reply in {self.tries} tries. The last {fault}")


def read_structured(text: str, shape: type[Shape]) -> Shape:
    """Servers that ignore the schema tend to wrap the object in a code fence or a sentence."""
    start, end = text.find("{"), text.rfind("}")
    return shape.model_validate_json(text[start : end + 1] if 0 <= start < end else text)


@cache
def strict_schema(shape: type[BaseModel]) -> dict[str, Any]:
    """Every field is asked for, in order, even where a default would forgive its absence."""
    schema = shape.model_json_schema()
    for part in [schema, *schema.get("$defs", {}).values()]:
        if "properties" in part:
            part.update(required=list(part["properties"]), additionalProperties=False)
            for field in part["properties"].values():
                field.pop("default", None)
    return schema


def _fault(reply: Reply, limit: int, structured: bool) -> str:
    if reply.stop in ("cut_off", "overflow"):
        return f"was cut off (limit: {limit:,} tokens)."
    if reply.stop == "refused":
        return f"was a refusal ({reply.detail or 'no reason given'})."
    if reply.stop == "garbled":
        return f"was invalid: {reply.detail}."
    if structured and reply.tool_calls:
        return "called a tool when an answer was due."
    return "" if reply.text.strip() or reply.tool_calls else "was empty."


def _describe(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    problems = [(".".join(map(str, item["loc"])), item["msg"]) for item in error.errors()[:5]]
    return "; ".join(f"{place}: {text}" if place else text for place, text in problems) + "."


def ask(
    role: str,
    system: str | Sequence[str],
    user: str,
    shape: type[Shape],
    *,
    playbook: Playbook | None = None,
    run: Run | None = None,
    check: Callable[[Shape], object] | None = None,
    schema: dict[str, Any] | None = None,
    max_tokens: int | None = None,
) -> Shape:
    """One question, one structured answer. Raises a `ModelError`; it never makes up an answer."""
    conversation = Conversation(role, system, playbook=playbook, run=run, max_tokens=max_tokens)
    conversation.say(user)
    return conversation.structured(shape, check, schema)


class Ready(BaseModel):
    ready: bool


def check_connection(spec: str, playbook: Playbook | None = None) -> tuple[bool, str]:
    """Make one tiny structured call. Returns whether it worked, and a sentence to show."""
    started = time.monotonic()
    try:
        conversation = Conversation("check", "", playbook=playbook, model=usable_model(spec))
        conversation.say(GREETING)
        conversation.structured(Ready)
    except ModelError as error:
        return False, str(error)
    return True, f"{conversation.model} answered in {time.monotonic() - started:.1f} s."
