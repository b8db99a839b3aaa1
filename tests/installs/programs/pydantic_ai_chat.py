import sys

from pydantic_ai import Agent, ModelRetry
from snippet import reply

ticket, instructions, *turns = sys.argv[1:]
agent = Agent("openai:gpt-4o", instructions=instructions)


@agent.tool_plain
def get_order(order_id: str) -> str:
    """Look up an order."""
    return f"Order {order_id} has shipped."


@agent.tool_plain
def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    raise ModelRetry(f"Order {order_id} can no longer be cancelled.")


history = []
for text in turns:
    history = reply(agent, ticket, text, history).all_messages()
