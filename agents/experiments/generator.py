"""The Generator attempts a task with a playbook's context, and says which entries it used."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict

from agents import llm
from agents.gate import contexts
from agents.llm.schemas import Schema, one_of, record, some, text
from playbooks.models import Playbook
from playbooks.serving import context
from playbooks.traces.messages import Message

MOST_TURNS = 20
_ANSWER_LINE = re.compile(r"^\W*(?:final )?answer\W*?:[*_ ]*", re.IGNORECASE | re.MULTILINE)

RunTool = Callable[[llm.ToolCall], str]


class ToolError(Exception):
    """Raise it from a tool to hand the model an error in place of a result."""


@dataclass
class Work:
    """What an agent did with a task. `messages` has a run's shape, and starts after the task."""

    answer: str
    reasoning: str = ""
    cited: list[str] | None = None
    messages: list[Message] = field(default_factory=list)


class Answer(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    # Claude may refuse, and bill, a request for a field named `reasoning`, `thinking` or `trace`.
    answer: str
    explanation: str = ""
    cited: list[str] = []


def entry_limit(playbook: Playbook, model: llm.Model | None) -> int | None:
    """The playbook's own limit, or else the model's. A team's own agent has no model here."""
    if playbook.max_entries or model is None or playbook.selection == Playbook.Selection.FULL:
        return playbook.max_entries
    return model.profile.generator_entries


def context_for(playbook: Playbook, task: str, model: llm.Model | None) -> context.Prepared:
    """What the playbook's selection gives this task, with nothing withheld. It is not yet recorded."""
    return contexts.prepare(playbook, task, max_entries=entry_limit(playbook, model), force_keys=True)


def prompt_for(
    model: llm.Model, task: str, context: str, instructions: str = "", hints: str = "", tools: bool = False
) -> tuple[list[str], str]:
    """The system texts, most stable first, and the user's turn."""
    values = {"task": task, "context": context, "instructions": instructions, "hints": hints, "tools": tools}
    system, user = model.profile.render("generator", **values)
    if model.profile.context_in_system:
        return [system, context], user
    return [system], user


def attempt(
    model: llm.Model,
    task: str,
    context: str = "",
    keys: Sequence[str] = (),
    *,
    instructions: str = "",
    hints: str = "",
    tools: Sequence[llm.Tool] = (),
    run_tool: RunTool | None = None,
    playbook: Playbook | None = None,
) -> Work:
    """`context` is the text that was served, and `keys` are its entries'. Raises a `ModelError`."""
    system, user = prompt_for(model, task, context, instructions, hints, bool(tools))
    if tools and run_tool:
        work = act(model, system, user, tools, run_tool, playbook=playbook)
        said = "\n".join(message["content"] for message in work.messages if message["role"] == "assistant")
        work.cited = [key for key in keys if re.search(rf"(?<![\w-]){re.escape(key)}(?![\w-])", said)]
        *before, last = _ANSWER_LINE.split(work.answer)
        work.reasoning, work.answer = "".join(before).strip(), last.strip()
        return work
    conversation = llm.Conversation("generator", system, playbook=playbook, model=model)
    conversation.say(user)
    reply = conversation.structured(Answer, schema=model.profile.schema(_narrow_schema(keys)))
    named = {key.strip("[] ") for key in reply.cited}
    message: Message = {"role": "assistant", "content": reply.answer.strip(), "reasoning": reply.explanation}
    return Work(message["content"], reply.explanation, [key for key in keys if key in named], [message])


def act(
    model: llm.Model,
    system: str | Sequence[str],
    task: str,
    tools: Sequence[llm.Tool],
    run_tool: RunTool,
    *,
    playbook: Playbook | None = None,
    most_turns: int = MOST_TURNS,
) -> Work:
    """Let a model use tools until it replies in words, which are the answer. Adds no prompt of its own."""
    conversation = llm.Conversation("generator", system, playbook=playbook, tools=tools, model=model)
    conversation.say(task)
    messages: list[Message] = []
    for _ in range(most_turns):
        reply = conversation.reply()
        messages.append({"role": "assistant", "content": reply.text})
        if not reply.tool_calls:
            return Work(reply.text.strip(), messages=messages)
        messages[-1]["tool_calls"] = [_as_recorded(call) for call in reply.tool_calls]
        for call in reply.tool_calls:
            result: Message = {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": ""}
            try:
                if all(tool.name != call.name for tool in tools):
                    raise ToolError(f"There is no tool named {call.name}.")
                result["content"] = run_tool(call)
            except ToolError as error:
                result["content"], result["is_error"] = f"Error: {error}", True
            conversation.give_result(call, result["content"], is_error=result.get("is_error", False))
            messages.append(result)
    raise llm.BadReply(f"{model} was still calling tools after {most_turns} turns.")


def _as_recorded(call: llm.ToolCall) -> Any:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def _narrow_schema(keys: Sequence[str]) -> Schema:
    cited = {"cited": some(one_of(keys), 0, 2)} if keys else {}
    # A small model has no thinking of its own, so it needs room for a calculation before the answer.
    return record(explanation=text(400), **cited, answer=text(1000))
