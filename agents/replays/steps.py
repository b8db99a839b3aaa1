"""Asking for the agent's next step: from its endpoint, the run's own model or a substitute."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.conf import settings

from agents import llm
from agents.experiments import endpoints
from agents.experiments.models import Endpoint
from agents.llm.choice import usable_model
from agents.models import ModelPause
from agents.replays import moments
from agents.replays.models import Comparison
from agents.replays.scenes import Scene, arguments_of
from playbooks.catalog import MODEL_ROLES
from playbooks.models import Run
from playbooks.privacy import scrub
from playbooks.traces.messages import Message
from playbooks.traces.shape import call_message, join_turn

ROLES = {True: "replay_with", False: "replay_without"}
OPENAI_URL = "https://api.openai.com/"


def agent_for(run: Run) -> tuple[str, llm.Model | None]:
    """A `Comparison.Agent`, with its model unless it is the endpoint."""
    if Endpoint.objects.filter(playbook=run.playbook, takes_replays=True).exists():
        return Comparison.Agent.ENDPOINT, None
    if own := _own_model(run):
        return Comparison.Agent.OWN, own
    return Comparison.Agent.SUBSTITUTE, substitute_for(run)


def substitute_for(run: Run) -> llm.Model:
    return llm.model_for(run.playbook, "generator")


def _own_model(run: Run) -> llm.Model | None:
    """A local server answers to any name, so a name is sent to one only if some role uses it there."""
    name = re.sub(r"^(anthropic|openai)[:/]", "", run.model.strip())
    specs = [llm.spec_for(run.playbook, role) for role in MODEL_ROLES]
    specs = [spec for spec in specs if spec.partition(":")[2] in (name, run.model)]
    if name.startswith("claude-"):
        specs.append(f"anthropic:{name}")
    is_openai = (settings.OPENAI_BASE_URL or OPENAI_URL).startswith(OPENAI_URL)
    if is_openai and re.match(r"gpt-|chatgpt-|o\d|ft:", name):
        specs.append(f"openai:{name}")
    for spec in specs:
        with suppress(llm.Paused):
            return usable_model(spec)
    return None


def is_turned_away(spec: str) -> bool:
    """Whether the model is paused for a cause that waiting does not mend, such as being retired."""
    return ModelPause.objects.filter(model=spec).exclude(cure="").exists()


def ask_endpoint(run: Run, scene: Scene, playbook_text: str) -> Message:
    request = {
        "replay": True,
        "task": run.task,
        "context": playbook_text,
        "messages": scene.with_playbook(playbook_text),
        "tools": scene.tools,
    }
    step = moments.step_at(endpoints.ask(endpoints.endpoint_of(run.playbook), request).messages, 0)
    if not moments.describe(step):
        raise llm.BadReply("Your agent's reply has no text and no tool call.")
    return scrub(run.playbook, step)


def ask_model(run: Run, model: llm.Model, scene: Scene, playbook_text: str, *, has_change: bool) -> Message:
    history = scene.with_playbook(playbook_text)
    opening = next((i for i, message in enumerate(history) if message["role"] != "system"), len(history))
    names = {_wire_name(tool["name"]): tool["name"] for tool in scene.tools}
    conversation = llm.Conversation(
        ROLES[has_change],
        [message["content"] for message in history[:opening]],
        playbook=run.playbook,
        run=run,
        tools=list({tool.name: tool for tool in map(_tool, scene.tools)}.values()),
        model=model,
        is_varied=True,
    )
    _retell(conversation, history[opening:])
    reply = conversation.reply()
    step: Message = {"role": "assistant", "content": reply.text}
    for call in reply.tool_calls:
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        join_turn(step, call_message("", names.get(call.name, call.name), arguments))
    return scrub(run.playbook, step)


def _retell(conversation: llm.Conversation, history: Sequence[Message]) -> None:
    """Providers insist that the user opens, and that each call is followed at once by one result."""
    if not history or history[0]["role"] == "assistant":
        conversation.say("(The conversation begins.)")
    answered: set[int] = set()
    for index, message in enumerate(history):
        if message["role"] == "assistant":
            recorded = message.get("tool_calls", [])
            # Recorded ids may repeat, or hold characters that another provider refuses.
            calls = [
                llm.ToolCall(
                    f"call{index:03}{number:02}",
                    _wire_name(call["function"]["name"]),
                    arguments_of(call["function"]["arguments"]),
                )
                for number, call in enumerate(recorded)
            ]
            if message["content"] or calls:
                conversation.recall(message["content"], calls)
            for call, original in zip(calls, recorded, strict=True):
                results = (
                    later
                    for later in range(index + 1, len(history))
                    if history[later].get("tool_call_id") == original["id"] and later not in answered
                )
                if (found := next(results, None)) is None:
                    conversation.give_result(call, "(No result was recorded.)")
                    continue
                answered.add(found)
                result = history[found]
                conversation.give_result(call, result["content"], is_error=result.get("is_error", False))
        elif message["role"] == "user":
            conversation.say(message["content"])
        elif index not in answered:
            speaker = "The system says" if message["role"] == "system" else "A tool returned"
            conversation.say(f"({speaker}:)\n{message['content']}")


def _wire_name(name: str) -> str:
    """Every provider takes these characters in a tool's name, and this many."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]


def _tool(definition: dict[str, Any]) -> llm.Tool:
    parameters = {"type": "object", "properties": {}} | definition["parameters"]
    return llm.Tool(_wire_name(definition["name"]), definition["description"], parameters)
