import sys

from langchain.agents import create_agent
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from snippet import reply


@tool
def get_order(order_id: str) -> str:
    """Look up an order."""
    return f"Order {order_id} has shipped."


@tool
def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    raise ToolException(f"Order {order_id} can no longer be cancelled.")


cancel_order.handle_tool_error = True
ticket, instructions, *turns = sys.argv[1:]
graph = create_agent(
    "openai:gpt-4o", [get_order, cancel_order], system_prompt=instructions, checkpointer=InMemorySaver()
)
for text in turns:
    reply(graph, ticket, text)
