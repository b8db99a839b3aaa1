"""The desk's tools. Each line: name, what it does, and its arguments with their types."""

from agents.llm import Tool

_CUSTOMER = {"customer_id": "string The customer's id."}
_ORDER = {"order_id": "string The order's id, such as W1234567."}
_TICKET = {"ticket_id": "integer The ticket's id."}
_CENTS = {"amount_cents": "integer The amount, in cents."}
_EMAIL = {"email": "string The e-mail address on the account."}

NOISY = {
    "find_customer": ("Find a customer's record by e-mail address.", _EMAIL),
    "list_orders": ("List a customer's orders, newest first.", _CUSTOMER),
    "get_order": ("Get one order, with its items and payment.", _ORDER),
    "get_shipment": ("Get a shipment, with its scans.", {"shipment_id": "string As the order gives it."}),
    "list_charges": ("List the charges on a customer's cards, newest first.", _CUSTOMER),
    "get_subscription": ("Get a customer's membership plan.", _CUSTOMER),
    "list_invoices": ("List a subscription's invoices, newest first.", {"subscription_id": "string Its id."}),
    "get_ticket": ("Get a support ticket.", _TICKET),
    "list_ticket_comments": ("List a ticket's comments, oldest first.", _TICKET),
    "search_bugs": ("Search engineering's bug tracker.", {"query": "string Words to search for."}),
}
LEAN = {
    "get_account_standing": ("Say whether an account is locked, and why.", _EMAIL),
    "check_exchange": ("Say which items of an order can be exchanged.", _ORDER),
    "list_variants": ("List a product's sizes and colours.", {"product_id": "integer The product's id."}),
    "check_stock": ("Say how many of a variant are in stock.", {"sku": "string The variant's SKU."}),
}
WRITING = {
    "unlock_account": ("Unlock an account.", _EMAIL | {"require_reset": "boolean Force a new password."}),
    "refund_payment": (
        "Refund part or all of an order's payment.",
        {"transaction": "string The gateway transaction, such as 1234-567890."} | _CENTS,
    ),
    "refund_charge": (
        "Refund a card charge in full.",
        {"charge_id": "string The charge's id.", "reason": "string One of duplicate, fraudulent, requested."},
    ),
    "cancel_subscription": (
        "Cancel a membership plan.",
        {"subscription_id": "string Its id.", "at_period_end": "boolean False cancels at once."},
    ),
    "link_bug": ("Link a ticket to a bug.", _TICKET | {"bug_number": "integer The bug's number."}),
    "update_ticket": (
        "Change a ticket and add a private note.",
        _TICKET
        | {
            "status": "string One of open, hold, solved.",
            "priority": "string One of normal, high, urgent.",
            "note": "string For colleagues.",
        },
    ),
    "create_exchange": (
        "Exchange an item for another variant.",
        _ORDER | {"old_sku": "string The variant sent back.", "new_sku": "string The variant wanted."},
    ),
    "create_return_label": (
        "Make the label for an exchange.",
        {"exchange_id": "string The exchange's id.", "kind": "string One of printable, qr."},
    ),
    "send_replacement": (
        "Send an item again, free of charge.",
        _ORDER | {"sku": "string The item's SKU.", "service": "string One of ground, express."},
    ),
    "grant_credit": ("Give a customer store credit.", _CUSTOMER | _CENTS),
}


def define(name: str, description: str, arguments: dict[str, str]) -> Tool:
    stated = {key: text.split(" ", 1) for key, text in arguments.items()}
    properties = {key: {"type": kind, "description": text} for key, (kind, text) in stated.items()}
    return Tool(name, description, {"type": "object", "properties": properties, "required": list(properties)})


TOOLS = [define(name, *rest) for name, rest in (NOISY | LEAN | WRITING).items()]
# Offered, and paid for, only in the arms that need them.
FETCH_PAYLOAD = define(
    "fetch_payload", "Get the whole of a result that had fields omitted.", {"ref": "string Its ref."}
)
FETCH_DOCUMENT = define(
    "fetch_document", "Read a policy that is not in your prompt.", {"key": "string Its key."}
)
