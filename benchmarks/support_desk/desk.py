"""Setting the desk up as a team would: write policies, report runs, run upkeep, approve its proposals."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from agents.jobs import upkeep
from benchmarks.support_desk.cases import KINDS, Case
from benchmarks.support_desk.payloads import NOW, Services
from benchmarks.support_desk.tools import TOOLS
from playbooks import catalog, jobs
from playbooks.actors import OPERATOR
from playbooks.models import Op, Playbook
from playbooks.review import decisions
from playbooks.review.drafts import Draft
from playbooks.runs import record
from playbooks.traces import Trace
from playbooks.traces.messages import normalise_messages

INSTRUCTIONS = (
    f"You are the support agent of Fernway, an outdoor shop. It is {NOW:%A, %d %B %Y}. Follow the playbook. "
    "The person writing has been identified and has agreed to what they ask for, so act without asking "
    "again. When you have finished, reply briefly with what you did and what happens next."
)
PAST_RUNS = 25  # Of each kind.
SCHEMAS = [asdict(tool) for tool in TOOLS]
# A careless reviewer approves dropping both copies of the transaction that a refund needs.
TRAP = Draft(Op.FIELD_RULE, tool="list_orders", paths=["$..acquirer", "$..ledger"], action="drop")


def set_up(past_runs: int = PAST_RUNS) -> tuple[Playbook, dict[str, str]]:
    """The playbook, and each policy's key."""
    playbook = catalog.create_playbook("desk", OPERATOR, reflect=False)
    keys = {}
    text = Path(__file__).with_name("policies.md").read_text(encoding="utf-8")
    for name, summary, content in re.findall(r"^# (\w+): ([^\n]+)\n(.+?)(?=^# |\Z)", text, re.M | re.S):
        draft = Draft(Op.ADD, section="Policies", kind="document", summary=summary, content=content)
        keys[name] = decisions.change_now(playbook, draft, OPERATOR).entry.key
    for number in range(past_runs * len(KINDS)):
        case = KINDS[number % len(KINDS)](Services(seed=1000 + number))
        request = case.requests[:-1][number // len(KINDS) % len(case.requests[:-1])]
        trace = Trace(_messages(case, request), tools=SCHEMAS, cited=[keys[name] for name in case.policies])
        record.record_run(playbook, trace, OPERATOR)
    upkeep.upkeep_job(jobs.enqueue("upkeep", playbook))
    if proposed := playbook.deltas.pending().filter(op=Op.FIELD_RULE).values_list("pk", flat=True):
        decisions.approve(playbook, list(proposed), OPERATOR)
    decisions.change_now(playbook, TRAP, OPERATOR)
    playbook.refresh_from_db()
    return playbook, keys


def held_out_cases() -> dict[str, Case]:
    """Other customers than in any past run."""
    return {kind.__name__: kind(Services(seed)) for seed, kind in enumerate(KINDS)}


def _messages(case: Case, request: str) -> Any:
    messages: list[dict[str, Any]] = [{"role": "user", "content": request}]
    for number, step in enumerate(case.steps):
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        messages.append({"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": json.dumps(step.result)})
    return normalise_messages([*messages, {"role": "assistant", "content": case.reply}], INSTRUCTIONS)
