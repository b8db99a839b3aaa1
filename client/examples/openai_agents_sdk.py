"""A support agent built on the OpenAI Agents SDK, connected to the playbook `support`.

Use an environment without Filmroom's server in it: both have a package named `agents`.

    pip install openai-agents ./client
    export OPENAI_API_KEY=... FILMROOM_TOKEN=...
    python client/examples/openai_agents_sdk.py "Please refund order 1002"

For a compatible server, also set OPENAI_BASE_URL and AGENT_MODEL.
"""

import asyncio
import os
import sys

import shop

from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled
from filmroom_client import AsyncFilmroom

if os.environ.get("OPENAI_BASE_URL"):  # Compatible servers have neither the Responses API nor tracing.
    set_default_openai_api("chat_completions")
    set_tracing_disabled(True)

room = AsyncFilmroom("support")

FUNCTIONS = [room.filtered(shop.get_order), room.filtered(shop.refund_order), *room.tools.functions()]
TOOLS = [function_tool(function) for function in FUNCTIONS]


async def solve(task: str) -> str:
    async with room.run(task) as run:
        # The playbook goes last, so that every task shares the prefix that OpenAI caches.
        instructions = f"{shop.PROMPT}\n\n{run.context.text}"
        agent = Agent("Support", instructions=instructions, tools=TOOLS, model=os.environ.get("AGENT_MODEL"))
        result = await Runner.run(agent, task)
        fault = shop.audit()
        await run.report(
            result.to_input_list(),
            system=instructions,
            tools=[
                {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
                for tool in TOOLS
            ],
            success=not fault,
            feedback=fault,
        )
    return str(result.final_output)


if __name__ == "__main__":
    print(asyncio.run(solve(" ".join(sys.argv[1:]) or "Please refund order 1002")))
