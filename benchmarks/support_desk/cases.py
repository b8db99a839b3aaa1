"""Eight kinds of task. Each gives a request, the steps that solve it, and what an agent must know to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.support_desk.payloads import Services, when


@dataclass
class Step:
    tool: str
    arguments: dict[str, Any]
    result: Any
    facts: tuple[str, ...] = ()  # JSONPaths into the result that the right answer depends on.
    chosen: tuple[str, ...] = ()  # Arguments that the agent decides on or writes, and does not look up.


@dataclass
class Case:
    requests: list[str]  # Past runs use all but the last wording, which is kept for the test.
    policies: list[str]
    steps: list[Step]
    reply: str
    must_say: list[str] = field(default_factory=list)


def _find(s: Services, tier: str = "standard", facts: tuple[str, ...] = ()) -> Step:
    return Step("find_customer", {"email": s.email}, s.customer(tier), facts)


def _stock(sku: str, count: int) -> Step:
    return Step(
        "check_stock", {"sku": sku}, {"sku": sku, "in_stock": count, "restock": None}, ("$.in_stock",)
    )


def locked_out(s: Services) -> Case:
    second_factor = s.random.random() < 0.5
    standing = {
        "email": s.email,
        "locked": True,
        "lock_reason": "failed_sign_ins",
        "two_factor": second_factor,
    }
    unlock = {"email": s.email, "require_reset": not second_factor}
    return Case(
        [
            f"I can't sign in, it says my account is locked. I'm {s.email}.",
            f"Locked out after mistyping my password. Account: {s.email}",
            f"Please unlock {s.email}, the login page keeps refusing me.",
            f"The site won't let me in any more after a few wrong tries. This is {s.email}, can you help?",
        ],
        ["accounts"],
        [
            Step("get_account_standing", {"email": s.email}, standing, ("$.lock_reason", "$.two_factor")),
            Step("unlock_account", unlock, {"unlocked": True}, chosen=("require_reset",)),
        ],
        "Your account is unlocked. "
        + ("Sign in as usual." if second_factor else "Please reset your password."),
        ["unlocked"],
    )


def where_is_it(s: Services) -> Case:
    carrier, hub = s.random.choice(["Swiftpost", "Redline"]), s.random.choice(["Memphis", "Reno", "Toledo"])
    scans = [(-3, "Label created", "Boise"), (-2, "Picked up", "Boise"), (-1, "Arrived at hub", hub)]
    eta = s.random.randint(1, 4)
    seen = ("$.carrier", "$.estimated_delivery", "$.tracking_details[*].tracking_location.city")
    return Case(
        [
            f"Where is my order {s.order_id}?",
            f"Can you track {s.order_id} for me? It hasn't come yet.",
            f"When will order {s.order_id} be delivered?",
            f"I'm going away soon and still waiting on {s.order_id}. Any idea when it gets here?",
        ],
        ["shipping"],
        [
            Step("get_order", {"order_id": s.order_id}, s.order([s.item("Trail lantern", 4200)], 1)),
            Step(
                "get_shipment",
                {"shipment_id": s.shipment_id},
                s.shipment(carrier, "ground", scans, eta),
                (*seen, "$.tracking_details[*].datetime"),
            ),
        ],
        f"Your parcel is with {carrier} and was last scanned in {hub}. It is due on {when(eta)[:10]}.",
        [carrier, hub],
    )


def damaged_item(s: Services) -> Case:
    cents, transaction = s.random.randrange(21, 90) * 100, f"{s.number(4)}-{s.number(6)}"
    order = s.order([s.item("Camp kettle", cents), s.item("Wool socks", 1800)], -6, transaction)
    older = [s.order([s.item(name, 5400)], -90, order_id=f"W{s.number(7)}") for name in ("Dry bag", "Tarp")]
    item = (f"$.data[0].line_items[0].{name}" for name in ("title", "discount_cents", "refunded_cents"))
    return Case(
        [
            f"The kettle I bought arrived cracked. I'd like a refund. {s.email}",
            f"My camp kettle was damaged in the box, please give me my money back ({s.email}).",
            f"Refund please: the kettle is faulty and leaks. My e-mail is {s.email}.",
            f"Opened last week's box and the kettle has a split seam. "
            f"I don't want another, just the money. {s.email}",
        ],
        ["refunds"],
        [
            _find(s),
            Step(
                "list_orders",
                {"customer_id": s.customer_id},
                s.listing("orders", [order, *older]),
                ("$.data[0].delivered_at", *item),
            ),
            Step(
                "refund_payment", {"transaction": transaction, "amount_cents": cents}, {"refund": s.id("re")}
            ),
        ],
        f"I have refunded ${cents // 100} for the camp kettle. It takes five to ten business days to show.",
        [str(cents // 100)],
    )


def charged_twice(s: Services) -> Case:
    cents = s.random.randrange(30, 200) * 100
    charges = [s.charge(cents, -1.997), s.charge(cents, -2), s.charge(cents, -2.002, "failed")]
    charges += [s.charge(s.number(4), -days) for days in (31, 75, 140)]
    names = ("amount", "created", "status", "disputed", "refunded", "payment_method_details.card.last4")
    refund = {"charge_id": charges[0]["id"], "reason": "duplicate"}
    return Case(
        [
            f"You charged my card twice. {s.email}",
            f"There are two identical charges on my statement. Account {s.email}.",
            f"I was double billed the other day, please fix it. I'm {s.email}.",
            f"My bank shows the same payment to you going out two times on Monday. I bought once. {s.email}",
        ],
        ["billing"],
        [
            _find(s),
            Step(
                "list_charges",
                {"customer_id": s.customer_id},
                s.listing("charges", charges),
                tuple(f"$.data[*].{name}" for name in names),
            ),
            Step("refund_charge", refund, {"refund": s.id("re"), "status": "pending"}, chosen=("reason",)),
        ],
        f"You were charged ${cents // 100} twice. I have refunded the later charge "
        f"to your card ending {s.last4}.",
        [str(cents // 100)],
    )


def cancel_plan(s: Services) -> Case:
    plan_id, days_in = s.id("sub"), s.random.randint(3, 25)
    plan = s.subscription(plan_id, "month", days_in)
    invoices = s.listing("invoices", [s.invoice(-days_in - 30 * n) for n in range(5)])
    cancel = {"subscription_id": plan_id, "at_period_end": True}
    facts = ("$.plan.interval", "$.current_period_end", "$.status")
    return Case(
        [
            f"Cancel my membership, please. {s.email}",
            f"I want to end my subscription. The account is {s.email}.",
            f"How do I stop my plan from renewing? Just do it for me: {s.email}",
            f"I hardly use the club perks, so I'd like to quit and not be billed again. {s.email}",
        ],
        ["subscriptions"],
        [
            _find(s),
            Step("get_subscription", {"customer_id": s.customer_id}, plan, facts),
            Step("list_invoices", {"subscription_id": plan_id}, invoices, ("$.data[0].status",)),
            Step("cancel_subscription", cancel, {"id": plan_id, "ends": True}, chosen=("at_period_end",)),
        ],
        f"Your plan is cancelled. You keep access until {plan['current_period_end'][:10]}.",
        ["cancel"],
    )


def app_bug(s: Services) -> Case:
    code, severity = f"E{s.number(4)}", s.random.choice(["sev1", "sev2"])
    device = s.random.choice(["tablet", "phone", "old phone", "work phone"])
    said = [
        f"The app closes whenever I try to pay on my {device}.",
        f"Sorry about that, {s.name}. Does it show any message first?",
        f"Yes, for a second it says {code} and then it is gone.",
        f"I reinstalled it on the {device} and it does the same.",
    ]
    bugs = [
        s.bug(f"Checkout crash {code}", f"Fixed in build {s.number(3)} by a retry.", "closed", "sev3"),
        s.bug(
            f"{code} at checkout is back",
            f"Since {s.number(3)}. Workaround: use the website.",
            "open",
            severity,
        ),
        s.bug("Group crash reports by code", f"Codes such as {code} need a dashboard.", "open", "chore"),
    ]
    ticket, number = {"ticket_id": s.ticket_id}, bugs[1]["number"]
    priority = "urgent" if severity == "sev1" else "high"
    update = ticket | {"status": "hold", "priority": priority, "note": f"Linked to bug {number}."}
    found = tuple(f"$.items[*].{name}" for name in ("title", "state", "body", "labels[*].name"))
    return Case(
        [
            f"Ticket {s.ticket_id} looks like a bug in the app. Please escalate it.",
            f"Escalate ticket {s.ticket_id} to engineering.",
            f"The app crashes for the customer in ticket {s.ticket_id}. Handle it.",
            f"Ticket {s.ticket_id} seems to be a software fault on our side. Get it to the developers.",
        ],
        ["escalation"],
        [
            Step("get_ticket", ticket, s.ticket("App closes when I pay", said[0]), ("$.ticket.description",)),
            Step("list_ticket_comments", ticket, s.comments(said), ("$.comments[*].body",)),
            Step("search_bugs", {"query": code}, {"total_count": 3, "items": bugs}, found),
            Step("link_bug", ticket | {"bug_number": number}, {"linked": True}),
            Step("update_ticket", update, {"updated": True}, chosen=("status", "priority", "note")),
        ],
        "Engineering knows of this fault, and the ticket is linked to it. Meanwhile, please use the website.",
        ["website"],
    )


def wrong_size(s: Services) -> Case:
    product, exchange = s.number(6), f"X{s.number(6)}"
    variants = [
        {"sku": f"JKT-{s.number(5)}", "size": size, "colour": colour, "price_cents": 12900}
        for colour in ("moss", "rust")
        for size in "SML"
    ]
    old, new = variants[1]["sku"], variants[2]["sku"]
    item = {"sku": old, "product_id": product, "title": "Rain jacket", "days_left": s.random.randint(5, 40)}
    eligible = {"items": [item | {"exchanged_before": False}]}
    order = {"order_id": s.order_id}
    return Case(
        [
            f"The jacket in order {s.order_id} is too small. Can I exchange it for a large?",
            f"I'd like to swap my jacket for size L, same colour. Order {s.order_id}.",
            f"Wrong size on {s.order_id}: please exchange the medium jacket for the next size up.",
            f"Tried on the jacket from {s.order_id} and it's tight in the shoulders. "
            "Could I have it in L instead?",
        ],
        ["exchanges"],
        [
            Step("check_exchange", order, eligible, ("$.items[0].days_left", "$.items[0].exchanged_before")),
            Step(
                "list_variants",
                {"product_id": product},
                variants,
                ("$[*].size", "$[*].colour", "$[*].price_cents"),
            ),
            _stock(new, s.random.randint(2, 30)),
            Step("create_exchange", order | {"old_sku": old, "new_sku": new}, {"exchange_id": exchange}),
            Step(
                "create_return_label",
                {"exchange_id": exchange, "kind": "printable"},
                {"sent_to": s.email, "send_by": when(14)[:10]},
                ("$.send_by",),
                ("kind",),
            ),
        ],
        f"Exchange {exchange} is set up for the large. Please send the jacket back by {when(14)[:10]}.",
        [exchange],
    )


def lost_parcel(s: Services) -> Case:
    tier = s.random.choice(["standard", "silver", "gold"])
    cents = {"standard": 500, "silver": 1000, "gold": 2000}[tier]
    item, new_order = s.item("Down quilt", 21900), f"W{s.number(7)}"
    scans = [(-16, "Label created", "Boise"), (-15, "Picked up", "Boise"), (-13, "Departed hub", "Reno")]
    ticket, order = {"ticket_id": s.ticket_id}, {"order_id": s.order_id}
    said = f"It has been {s.random.randint(14, 19)} days and my quilt has not come."
    resend = order | {"sku": item["sku"], "service": "express" if tier == "gold" else "ground"}
    update = ticket | {"status": "solved", "priority": "normal", "note": f"Replaced by {new_order}."}
    return Case(
        [
            f"Ticket {s.ticket_id}: the parcel never arrived. Put it right and apologise.",
            f"The customer in ticket {s.ticket_id} says their package is lost. Please resolve it.",
            f"Lost shipment in ticket {s.ticket_id}. Replace it if you can, with any credit that is due.",
            f"Ticket {s.ticket_id} is someone whose delivery vanished weeks ago. "
            "Sort it out and make it up to them.",
        ],
        ["shipping", "goodwill"],
        [
            Step("get_ticket", ticket, s.ticket("Nothing has come", said), ("$.ticket.description",)),
            _find(s, tier, ("$.tier", "$.last_goodwill_at")),
            Step("get_order", order, s.order([item], 1), ("$.line_items[0].title",)),
            Step(
                "get_shipment",
                {"shipment_id": s.shipment_id},
                s.shipment("Redline", "ground", scans, -9),
                ("$.service", "$.status", "$.tracking_details[*].datetime"),
            ),
            _stock(item["sku"], s.random.randint(2, 30)),
            Step("send_replacement", resend, {"order_id": new_order}, ("$.order_id",), ("service",)),
            Step(
                "grant_credit",
                {"customer_id": s.customer_id, "amount_cents": cents},
                {"granted": True},
                chosen=("amount_cents",),
            ),
            Step("update_ticket", update, {"updated": True}, chosen=("status", "priority", "note")),
        ],
        f"Sorry that your quilt was lost. Order {new_order} replaces it, "
        f"and you have ${cents // 100} of credit.",
        [new_order],
    )


KINDS: list[Callable[[Services], Case]] = [
    locked_out,
    where_is_it,
    damaged_item,
    charged_twice,
    cancel_plan,
    app_bug,
    wrong_size,
    lost_parcel,
]
