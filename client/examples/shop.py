"""A made-up shop for the examples, with one house rule that the agent's prompt does not mention."""

from typing import Any

PROMPT = "You are the support agent of a small shop. Use the tools to settle the customer's request."

ORDERS: dict[str, dict[str, Any]] = {
    number: {
        "id": number,
        "status": "delivered",
        "paid_with": paid_with,
        "total": total,
        "warehouse_log": [
            {"scanner": f"dock-{step}", "firmware": "4.2.1", "checksum": f"{number}-{step * 7919:08x}"}
            for step in range(30)
        ],
    }
    for number, paid_with, total in [("1001", "credit card", 40), ("1002", "gift card", 25)]
}


def get_order(order_id: str) -> dict[str, Any]:
    """Look an order up by its number."""
    return ORDERS.get(order_id, {"error": f"There is no order {order_id}."})


def refund_order(order_id: str) -> dict[str, Any]:
    """Pay an order's total back to the customer's bank account."""
    order = get_order(order_id)
    if "error" in order:
        return order
    order["status"] = "refunded"
    return {"refunded": order["total"]}


def audit() -> str | None:
    """The check behind each run's outcome: what the agent did wrong, if anything."""
    for order in ORDERS.values():
        if order["status"] == "refunded" and order["paid_with"] == "gift card":
            return f"Order {order['id']} was paid by gift card. Those get store credit, never a refund."
    return None
