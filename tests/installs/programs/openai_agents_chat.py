import sys

from snippet import reply

from agents import Agent, SQLiteSession, function_tool


@function_tool
def get_order(order_id: str) -> str:
    """Look up an order."""
    return f"Order {order_id} has shipped."


@function_tool
def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    raise ValueError(f"Order {order_id} can no longer be cancelled.")


ticket, instructions, *turns = sys.argv[1:]
agent = Agent("Support", instructions=instructions, model="gpt-4o", tools=[get_order, cancel_order])
session = SQLiteSession(ticket)
for text in turns:
    reply(agent, ticket, text, session)
