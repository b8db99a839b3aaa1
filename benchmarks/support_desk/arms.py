"""One task in one arm: replayed along its fixed steps, or attempted by a model."""

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

import jsonpath

from agents import llm
from agents.experiments import generator
from agents.gate import contexts
from agents.gate.fields import payloads
from agents.gate.fields.payloads import Filtered
from agents.gate.fields.text import parser
from agents.gate.prices import Price
from benchmarks.support_desk.cases import Case
from benchmarks.support_desk.desk import INSTRUCTIONS, SCHEMAS
from benchmarks.support_desk.tools import FETCH_DOCUMENT, FETCH_PAYLOAD, TOOLS, WRITING
from playbooks.errors import NotFound
from playbooks.models import Playbook
from playbooks.serving import snapshots
from playbooks.text import count_tokens

ARMS = {"neither": (False, False), "preload": (True, False), "filter": (False, True), "both": (True, True)}
THINKING_TOKENS = 80  # Assumed on each turn of a replay. No arm saves any of them.
OUTPUT_PRICE = 5  # Times the input price, as for every Claude model.


@dataclass
class Attempt:
    checks: dict[str, bool] = field(default_factory=dict)
    filtered: list[tuple[str, Filtered]] = field(default_factory=list)
    dollars: float = 0  # Live only. A replay has the token counts below.
    shared: int = 0  # The start of the prompt that is the same for every task.
    added: list[int] = field(default_factory=list)  # The input that is new on each turn.
    output: int = 0

    def cost(self, price: Price, warm: bool = False) -> float:
        """Each turn writes what is new to the cache and reads the rest. `warm`: `shared` is there already."""
        turns = len(self.added)
        carried = sum(price.carry(tokens, turns - turn) for turn, tokens in enumerate(self.added))
        shared = price.carry(self.shared, turns, cached=float(warm))
        return shared + carried + self.output * price.input * OUTPUT_PRICE / 1e6


class Arm:
    def __init__(self, playbook: Playbook, name: str, case: Case) -> None:
        self.playbook, self.case, self.task = playbook, case, case.requests[-1]
        self.preloads, self.filters = ARMS[name]
        playbook.selection = "preload" if self.preloads else "full"
        self.given = contexts.serve(playbook, self.task)
        self.tools = TOOLS + [FETCH_DOCUMENT] * self.preloads + [FETCH_PAYLOAD] * self.filters
        self.attempt = Attempt()

    def show(self, tool: str, result: Any) -> str:
        if not self.filters:
            return json.dumps(result)
        filtered = payloads.filter_payload(self.playbook, tool, json.dumps(result), self.task, SCHEMAS)
        self.attempt.filtered.append((tool, filtered))
        return filtered.text

    def replay(self, keys: dict[str, str]) -> Attempt:
        """Whatever is missing fails its check: a replay cannot know that a model would have fetched it."""
        attempt = self.attempt
        served = {entry.key for entry in self.given.served}
        attempt.checks = {f"policy {name}": keys[name] in served for name in self.case.policies}
        playbook_tokens = count_tokens(self.given.text)
        attempt.shared = count_tokens(json.dumps([asdict(tool) for tool in self.tools]) + INSTRUCTIONS)
        attempt.shared += 0 if self.preloads else playbook_tokens
        attempt.added = [count_tokens(self.task) + (playbook_tokens if self.preloads else 0)]
        seen = self.task
        for number, step in enumerate(self.case.steps, 1):
            for name, value in step.arguments.items():
                if name not in step.chosen:
                    found = re.search(rf"(?<!\w){re.escape(str(value))}(?!\w)", seen)
                    attempt.checks[f"step {number} argument {name}"] = bool(found)
            text = self.show(step.tool, step.result)
            seen += f"\n{text}"
            for path in step.facts:
                needed, shown = (
                    jsonpath.findall(path, d or {}) for d in (step.result, parser.from_transcript(text))
                )
                attempt.checks[f"step {number} fact {path}"] = bool(needed) and shown == needed
            written = THINKING_TOKENS + count_tokens(step.tool + json.dumps(step.arguments))
            attempt.output += written
            attempt.added.append(written + count_tokens(text))
        attempt.output += THINKING_TOKENS + count_tokens(self.case.reply)
        return attempt

    def live(self, model: llm.Model, label: str) -> Attempt:
        self.calls: list[llm.ToolCall] = []
        try:
            with llm.scope(label=label):
                system = [INSTRUCTIONS, self.given.text] if self.given.text else [INSTRUCTIONS]
                answer = generator.act(model, system, self.task, self.tools, self._run).answer
        except llm.BadReply:
            answer = ""
        expected = [step for step in self.case.steps if step.tool in WRITING]
        written = [call for call in self.calls if call.name in WRITING]
        for step in expected:
            wanted = {name: value for name, value in step.arguments.items() if name != "note"}
            done = any(c.name == step.tool and wanted.items() <= c.arguments.items() for c in written)
            self.attempt.checks[f"call {step.tool}"] = done
        self.attempt.checks["no other change"] = len(written) <= len(expected)
        for words in self.case.must_say:
            self.attempt.checks[f"say {words}"] = words.casefold() in answer.casefold()
        self.attempt.dollars = float(llm.spent_on(label))
        return self.attempt

    def _run(self, call: llm.ToolCall) -> str:
        self.calls.append(call)
        if call.name == FETCH_PAYLOAD.name:
            try:
                return payloads.fetch(self.playbook, str(call.arguments.get("ref")))
            except NotFound as error:
                raise generator.ToolError(str(error)) from None
        if call.name == FETCH_DOCUMENT.name:
            for entry in snapshots.current(self.playbook).entries:
                if entry.key == call.arguments.get("key"):
                    return entry.content
        for step in self.case.steps:
            # A change is accepted whatever its arguments, as a real service might. The checks judge it.
            asked = json.dumps(call.arguments)
            matches = call.name in WRITING or all(str(value) in asked for value in step.arguments.values())
            if step.tool == call.name and matches:
                return self.show(step.tool, step.result)
        for step in self.case.steps:  # A model may open an order that it has seen listed.
            for order in (
                step.result["data"] if (step.tool, call.name) == ("list_orders", "get_order") else ()
            ):
                if order["id"] == call.arguments.get("order_id"):
                    return self.show(call.name, order)
        raise generator.ToolError("Nothing was found.")
