"""Results of tau-bench and tau2.

Both files hold the expected actions and the simulated user's script. A lesson drawn from those would
be an answer key, so only the conversation and the bare reward are read.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import normalise_messages, normalise_tools
from playbooks.traces.trace import (
    Outcome,
    Trace,
    add_usage,
    digest,
    read_amount,
    read_score,
    read_time,
    read_usage,
)


def is_tau_bench(record: dict[str, Any]) -> bool:
    return "traj" in record


def is_tau2_file(record: dict[str, Any]) -> bool:
    return isinstance(record.get("simulations"), list)


def is_tau2(record: dict[str, Any]) -> bool:
    return "messages" in record and "reward_info" in record


def simulations(results: dict[str, Any]) -> Iterator[Any]:
    """Each simulation, with what the file says once for all of them."""
    for simulation in results["simulations"]:
        shared = {"reward_info": None, "info": results.get("info")}
        yield shared | simulation if isinstance(simulation, dict) else simulation


def read_tau_bench(record: dict[str, Any]) -> Trace:
    messages = normalise_messages(record["traj"])
    return Trace(messages, id=_id("tau", record, messages), outcome=_outcome(record.get("reward")))


def read_tau2(record: dict[str, Any]) -> Trace:
    environment = pick(record.get("info"), "environment_info")
    # In the telecom domain the simulated user has tools of its own, which the agent never sees.
    seen = [message for message in record["messages"] or [] if not _is_users_tool_use(message)]
    messages = normalise_messages(seen, pick(environment, "policy") or record.get("policy"))
    tools = pick(environment, "tool_defs")
    if isinstance(tools, dict):
        tools = [
            {"name": name, "description": pick(tool, "doc"), "parameters": pick(tool, "params")}
            for name, tool in tools.items()
        ]
    # The simulated user's tokens and cost are not the agent's.
    tokens = add_usage(read_usage(pick(m, "usage")) for m in seen if pick(m, "role") == "assistant")
    cost, seconds = read_amount(record.get("agent_cost")), read_amount(record.get("duration"))
    return Trace(
        messages,
        id=_id("tau2", record, messages),
        tools=normalise_tools(tools),
        outcome=_outcome(pick(record["reward_info"], "reward")),
        model=as_text(pick(pick(record.get("info"), "agent_info"), "llm")),
        started_at=read_time(pick(record, "start_time", "timestamp")),
        usage=replace(tokens, cost=cost, seconds=seconds),
    )


def _is_users_tool_use(message: Any) -> bool:
    role = pick(message, "role")
    return pick(message, "requestor") == "user" or (role == "user" and bool(message.get("tool_calls")))


def _id(benchmark: str, record: dict[str, Any], messages: list[Any]) -> str:
    """Task and trial repeat from one results file to the next; the digest tells those runs apart."""
    unique = digest(record.get("id"), messages)[:10]
    # A file that went through pandas has 49.0 for 49, and holds the same runs.
    task, trial = (str(n).removesuffix(".0") for n in (record.get("task_id", ""), record.get("trial") or 0))
    return f"{benchmark}-task{task}-trial{trial}-{unique}"


def _outcome(reward: Any) -> Outcome | None:
    score = read_score(reward)
    return None if score is None else Outcome(math.isclose(score, 1, abs_tol=1e-6), "check", score)
