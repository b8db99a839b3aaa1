"""Synthetic lessons, tasks and conversations, composed from model-written phrases. A number fixes each."""

import json
import math
import random
from dataclasses import dataclass
from functools import cache
from typing import Any

SECTIONS = """Orders, Billing, Accounts, Shipping, Travel, Devices, Security, Reports, Escalation, Tools"""
THINGS = """invoice, refund, subscription, parcel, boarding pass, hotel booking, gift card, password,
router, warranty, tax form, payslip, database export, calendar invite, prescription, rental car,
bank transfer, coupon, firmware update, access badge, insurance claim, mailing list, pull request,
spreadsheet, phone plan, visa letter, lease, meter reading, purchase order, backup, domain name,
concert ticket, loyalty balance, lab result, playlist, shipping label, expense report, sensor alert,
course enrolment, support contract"""
WISHES = """cancel, renew, split, transfer, download, correct, dispute, pause, upgrade, duplicate, track,
delete, share, reissue, extend, archive, verify, reschedule, translate, recover"""
SNAGS = """after the deadline, from another country, on behalf of a relative, without a receipt,
during an outage, for a closed account, twice in one day, in a different currency, under an old name,
over a public holiday, while a review is open, from a shared mailbox, before payment clears, for a minor,
in bulk, by phone"""
STEPS = """read the status back to them, fetch every page of the results, compare the totals in cents,
ask for the reference number, check the time zone, confirm who owns it, look for an earlier request,
quote the fee, save a copy of the original, run a dry run, check the remaining balance, open a ticket,
wait for the confirmation event, match on the id rather than the name, list what cannot be undone,
check the regional rules, retry once with the same key, hide the personal details, ask a supervisor,
note the expiry date, sort by the newest change, validate the address, release the temporary hold"""
REASONS = """the tool reports success even when nothing changed, names are not unique,
the cache lags by an hour, the fee depends on the original date, a second call charges twice,
the list stops at fifty rows, auditors ask for the trail, partial changes cannot be rolled back,
the default is the wrong region, amounts arrive as text, the lock outlives the request,
customers often hold several"""
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


@cache
def phrases(text: str) -> list[str]:
    return [phrase.strip() for phrase in text.split(",")]


@dataclass(frozen=True)
class Lesson:
    section: str
    summary: str
    content: str
    request: str  # What someone who needs it would want.
    tool: str


@cache
def lesson(number: int) -> Lesson:
    chance = random.Random(number)
    thing, wish, snag, reason = (chance.choice(phrases(each)) for each in (THINGS, WISHES, SNAGS, REASONS))
    first, second = chance.sample(phrases(STEPS), 2)
    product = "".join(chance.sample(SYLLABLES, 3)).capitalize()
    tool = f"{wish}_{thing.replace(' ', '_')}"
    return Lesson(
        chance.choice(phrases(SECTIONS)),
        f"How to {wish} a {product} {thing} {snag}",
        f"When asked to {wish} a {product} {thing} {snag}, {first} and then {second} before calling {tool}, "
        f"because {reason}.",
        f"{wish} my {product} {thing} {snag}",
        tool,
    )


def task(about: int, number: int) -> str:
    """A request that lesson `about` helps with. No two numbers give the same text."""
    opening = ("I need to", "Please help me", "Could you", "Is it possible to")[number % 4]
    return f"{opening} {lesson(about).request}? My reference is {number:06}."


@cache
def policy() -> str:
    rules = "".join(f"- {lesson(-number).content}\n" for number in range(1, 32))
    return f"You work at a service desk. Use the tools, and follow this policy.\n{rules}"


def messages(about: int, number: int) -> list[dict[str, Any]]:
    """Sized like tau-bench's 200 recorded airline runs: at the median 25 messages and 15 KB, 6 KB of it
    the system prompt; a tenth have over 40 messages and 21 KB.
    """
    chance = random.Random(number)
    said: list[dict[str, Any]] = [{"role": "system", "content": policy()}]
    for turn in range(max(1, round(chance.lognormvariate(math.log(6), 0.45)))):
        topic = about + turn
        needed, call_id = lesson(topic), f"call-{turn}"
        rows = [
            {
                "id": f"R{chance.getrandbits(32):08X}",
                "item": chance.choice(phrases(THINGS)),
                "holder": "".join(chance.sample(SYLLABLES, 4)),
                "status": chance.choice(["open", "paid", "closed"]),
                "amount": chance.randrange(100_000),
            }
            for _ in range(chance.randint(3, 10))
        ]
        function = {"name": needed.tool, "arguments": json.dumps({"reference": f"{number:06}"})}
        call = {"id": call_id, "type": "function", "function": function}
        result = json.dumps({"items": rows})
        steps = ", then ".join(chance.sample(phrases(STEPS), 6))
        reply = f"I found {rows[0]['id']}. To {needed.request}, I will {steps}."
        said += [
            {"role": "user", "content": task(topic, number)},
            {"role": "assistant", "content": "Let me look that up.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "name": needed.tool, "content": result},
            {"role": "assistant", "content": reply},
        ]
    return said
