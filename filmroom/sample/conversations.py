"""Acting out one scenario as messages. Nothing here reads or writes the database."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from filmroom.sample import script
from filmroom.sample.script import Mistake, Scenario, Steps
from playbooks.text import count_tokens
from playbooks.traces.messages import Message, normalise_messages
from playbooks.traces.trace import Usage

INPUT_PRICE, OUTPUT_PRICE = 3e-6, 15e-6  # Made up, in dollars a token.
TOOL_TOKENS = 900  # The tools' definitions, which go with every request.

# Given a tool's name and its result, what the agent reads of it.
Reader = Callable[[str, Any], str]


@dataclass(frozen=True)
class Conversation:
    scenario: Scenario
    facts: dict[str, Any]
    title: str
    messages: list[Message]
    fork: int  # The index of the message at which it went well or badly.
    mistake: Mistake | None

    @property
    def account(self) -> str:
        """What happened, in a sentence or two."""
        return (self.mistake.diagnosis if self.mistake else self.scenario.summary).format_map(self.facts)


def read_whole(tool: str, result: Any) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


def act_out(scenario: Scenario, context: str, chance: Random, read: Reader = read_whole) -> Conversation:
    phrases, facts = script.read("phrases"), _draw_facts(scenario, chance)
    opening, steps = phrases["greeting"] + chance.choice(scenario.opening), scenario.start
    if scenario.has_order and chance.random() < 0.55:
        opening += phrases["order_given"]
    elif scenario.has_order:
        steps = [{"piece": "ask_order"}, *steps]
    start = [{"role": "system", "content": phrases["system"]}]
    start += _play([{"user": opening}, *steps], facts, chance, read)
    mistake = scenario.mistake if scenario.goes_wrong(context, chance) else None
    rest = _play(mistake.steps if mistake else scenario.sound, facts, chance, read)
    title = script.fill(scenario.title, facts, chance)
    return Conversation(scenario, facts, title, normalise_messages([*start, *rest]), len(start), mistake)


def first_step(steps: Steps, facts: dict[str, Any], chance: Random) -> Message:
    return normalise_messages([next(_play(steps, facts, chance, read_whole))])[0]


def usage_of(messages: list[Message], context_tokens: int, chance: Random) -> Usage:
    """Each step of the agent reads all that came before it."""
    so_far, read, written, seconds = context_tokens + TOOL_TOKENS, 0, 0, 0.0
    for message in messages:
        tokens = count_tokens(message["content"] + json.dumps(message.get("tool_calls", "")))
        if message["role"] == "assistant":
            read, written = read + so_far, written + tokens
        so_far += tokens
        seconds += chance.uniform(4, 30) if message["role"] == "user" else chance.uniform(0.4, 2.5)
    return Usage(read, written, round(read * INPUT_PRICE + written * OUTPUT_PRICE, 5), round(seconds, 1))


def _draw_facts(scenario: Scenario, chance: Random) -> dict[str, Any]:
    choices = script.read("phrases")["facts"] | scenario.facts
    return {name: chance.choice(values) for name, values in choices.items()} | {
        "order": f"B-{chance.randrange(20_000, 60_000)}",
        "other_order": f"B-{chance.randrange(60_000, 90_000)}",
        "customer": f"C-{chance.randrange(1000, 9000)}",
        "return": f"R-{chance.randrange(1000, 9000)}",
        "number": chance.randrange(100, 1000),
        "token": chance.randbytes(8).hex(),
        "signed": chance.randbytes(120).hex(),
    }


def _play(steps: Steps, facts: dict[str, Any], chance: Random, read: Reader) -> Iterator[dict[str, Any]]:
    for step in steps:
        if "piece" in step:
            yield from _play(script.read("phrases")["pieces"][step["piece"]], facts, chance, read)
        elif "either" in step:
            yield from _play(chance.choice(step["either"]), facts, chance, read)
        elif "call" in step:
            tool, call_id = step["call"], f"call_{chance.randbytes(4).hex()}"
            call = {"id": call_id, "name": tool, "arguments": script.fill(step["with"], facts, chance)}
            yield {"role": "assistant", "tool_calls": [call]}
            result = read(tool, script.fill(step["gives"], facts, chance))
            yield {"role": "tool", "tool_call_id": call_id, "content": result}
        else:
            ((speaker, text),) = step.items()
            role = "assistant" if speaker == "agent" else "user"
            yield {"role": role, "content": script.fill(text, facts, chance)}
