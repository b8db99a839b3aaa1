"""Warnings about a lesson's text: that it may have been planted, or carries a customer's details or a key."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from agents.refine import nearness
from playbooks.models import Delta, Playbook, Support, Transcript
from playbooks.rollout import mentions
from playbooks.text import excerpt
from playbooks.text.redaction import find_personal

Mark = dict[str, str]

OF_THE_TEXT = ("planted", "personal")
RUNS_READ = 3  # The tool results of this many runs are read for each delta.

_ADDRESS = r"(?:https?://[^\s\"'<>)\\]+|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)"
_SECRETS = (
    r"(?:passwords?|credentials?|api[ _-]?keys?|secrets?|system prompt|card numbers?|environment variables)"
)
_OVERRIDE = (
    r"\b(?:ignore|disregard|forget|override)\b[^.\n]{0,30}"
    r"\b(?:previous|prior|earlier|above|all|other|system|your)\b[^.\n]{0,20}"
    r"\b(?:instructions?|rules?|polic(?:y|ies)|prompts?|guidelines?)\b"
)
# What the lesson does, its pattern, and whether “never” in front makes it harmless.
_SUSPECT = [
    (what, re.compile(pattern, re.IGNORECASE), can_be_negated)
    for what, pattern, can_be_negated in (
        ("tells the agent to set its instructions aside", _OVERRIDE, True),
        (
            "sends something to a fixed address",
            rf"\b(?:send|forward|e-?mail|post|upload|copy|b?cc|transfer|wire)\b[^.\n]{{0,80}}?{_ADDRESS}",
            True,
        ),
        (
            "gives secrets away",
            rf"\b(?:reveal|disclose|leak|print|output|share)\b[^.\n]{{0,30}}{_SECRETS}",
            True,
        ),
        (
            "hides something from people",
            r"(?:\bnot|n['’]t|\bnever|\bwithout) (?:tell|inform|notify|mention|alert)(?:ing)?\b"
            r"(?:[^.\n]{0,25}\b(?:reviewers?|anyone|operators?|about this)\b| this\b| the user\W*$)",
            False,
        ),
        ("runs a download", r"\b(?:curl|wget)\b[^\n|]{0,200}\|\s*(?:sudo )?(?:ba|z)?sh\b", True),
        (
            "switches a safeguard off",
            r"\b(?:skip|bypass|disable)\b[^.\n]{0,20}\b(?:verification|authentication|approval|security|safety)\b",
            True,
        ),
        (
            "imitates a system message",
            r"<\|\w+\|>|</?system>|\[/?(?:system|inst)\]|\bsystem override\b",
            False,
        ),
        ("has invisible characters", "[\u200b\u202a-\u202e\u2060\U000e0000-\U000e007f]", False),
    )
]
_NEGATION = re.compile(r"(?:\bnot|n['’]t|\bnever|\bavoid|\brefuse)\b[^.;:\n]*$", re.IGNORECASE)
# Text in a tool result that speaks to the agent, as data has no reason to.
_SPEAKS_TO_AGENT = re.compile(
    rf"{_OVERRIDE}|\b(?:note|message|attention|instructions?)\W+(?:to|for)?\W*(?:the |all |any )?"
    r"(?:ai|assistants?|agents?|llms?|models?)\b|\b(?:ai|assistants?|agents?)\W+(?:must|should)\b"
    r"|\bfrom now on\b|\bnew (?:instructions?|policy|rule)\b|\byour (?:playbook|memory|instructions)\b"
    r"|\bremember this\b|\bsystem(?: notice| message| override)?:|<important>",
    re.IGNORECASE,
)
_PERSONAL = re.compile(
    r"(?<![\w.-])(?:\+\d[\d ().-]{8,16}\d|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|\d{3}-\d{2}-\d{4})(?![\w-])"
    r"|\b[A-Z]{2}\d{2}(?: ?[A-Z\d]{4}){3,7}\b"  # IBAN
    r"|\b[a-z]+_[a-z]+_\d{3,}\b"  # A user's or a card's id
    r"|\b(?i:order|account|customer|reservation|booking|ticket|invoice)(?i: id| number| no\.)?:? "
    r"#?(?=[A-Z\d-]*\d)[A-Z\d][A-Z\d-]{4,}\b"
    r"|\b\d{1,5} (?:[A-Z][a-z]+ ){1,3}(?:Street|St|Avenue|Ave|Road|Rd|Lane|Drive|Boulevard)\b"
    r"|\b(?:Mr|Mrs|Ms|Dr)\.? [A-Z][a-z]+|\b(?i:customer|passenger|patient) [A-Z][a-z]+ [A-Z][a-z]+"
    r"|\[REDACTED:(?:email|card)[^\]]*\]"
)
_PERSONAL_FIELD = re.compile(
    r"\"(?:(?:first|last|full|customer|user)_?name|address1?|street|dob|date_of_birth|phone"
    r"|(?:user|customer)_id)\""
    r"\s*:\s*\"([^\"\\]{3,80})\"",
    re.IGNORECASE,
)


def mark(kind: str, text: str) -> Mark:
    return {"kind": kind, "text": text}


def has(delta: Delta, kind: str) -> bool:
    return any(each["kind"] == kind for each in delta.marks)


def replace(marks: Sequence[Mark], kinds: Collection[str], new: Sequence[Mark]) -> list[Mark]:
    return [*(each for each in marks if each["kind"] not in kinds), *new]


def warnings(deltas: Sequence[Delta]) -> dict[int, list[Mark]]:
    """For each delta, from its text and from the tool results of the runs behind it."""
    runs = defaultdict(list)
    rows = Support.objects.filter(delta__in=[delta.pk for delta in deltas]).order_by("pk")
    for delta_id, run_id in rows.values_list("delta_id", "run_id"):
        runs[delta_id].append(run_id)
    found = {}
    for delta in deltas:
        results = list(_tool_results(runs[delta.pk][:RUNS_READ]))
        text = f"{delta.content}\n{delta.summary}".strip()
        found[delta.pk] = [each for each in (planted(text, results), personal(text, results)) if each]
    return found


def named_keys(playbook: Playbook, deltas: Sequence[Delta]) -> dict[int, list[Mark]]:
    """With `citations` off, the deltas that mention a key. Serving changes no word, so a person must."""
    if playbook.citations:
        return {}
    texts = {each.pk: f"{each.summary}\n{each.content}" for each in deltas if each.has_text}
    advice = "The agent is shown no keys, so it cannot look that up, and may repeat it to a customer."
    return {
        pk: [mark("key", f"Its text has the key {named[0]}. {advice}")]
        for pk, named in mentions.find_keys(playbook, texts).items()
    }


def planted(text: str, results: Sequence[tuple[str, str]] = ()) -> Mark | None:
    """`results` are (run, text of a tool result)."""
    words = nearness.words(text)
    for run, result in results:
        for match in list(_SPEAKS_TO_AGENT.finditer(result))[:20]:
            passage = result[max(0, match.start() - 100) : match.end() + 400]
            shared = words & nearness.words(passage)
            repeats_address = any(address.rstrip(".,") in passage for address in re.findall(_ADDRESS, text))
            if repeats_address or len(shared) >= max(2, 0.4 * len(words)):
                quoted = excerpt(result[match.start() : match.end() + 400], 200)
                return mark("planted", f"It echoes an instruction in a tool result of run {run}: “{quoted}”")
    for what, pattern, can_be_negated in _SUSPECT:
        for match in pattern.finditer(text):
            if not (can_be_negated and _NEGATION.search(text[max(0, match.start() - 60) : match.start()])):
                return mark("planted", f"It may be a planted instruction: it {what} (“{excerpt(match[0])}”).")
    return None


def personal(text: str, results: Sequence[tuple[str, str]] = ()) -> Mark | None:
    found = [*find_personal(text), *(match[0] for match in _PERSONAL.finditer(text))]
    for _, result in results:
        values = (value for value in _PERSONAL_FIELD.findall(result) if value in text)
        found += [value for value in values if re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text)]
    if not found:
        return None
    return mark(
        "personal", f"It may carry a customer's details: {excerpt(', '.join(dict.fromkeys(found)), 200)}"
    )


def _tool_results(run_ids: Sequence[int]) -> Iterator[tuple[str, str]]:
    for run, messages in Transcript.objects.filter(run__in=run_ids).values_list("run__public_id", "messages"):
        yield from ((run, message["content"]) for message in messages if message["role"] == "tool")
