"""A run as a file holds it, whatever the format."""

import hashlib
import json
import math
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from playbooks.errors import Invalid, TooLarge
from playbooks.limits import MAX_RUN_BYTES, MAX_RUN_ID_CHARS, clean, megabytes
from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import Message, first_user_text
from playbooks.traces.unread import without_extra_fields

SOURCES = ("label", "check", "human", "model")

_VERDICTS = {
    **dict.fromkeys(["true", "yes", "y", "pass", "passed", "success", "succeeded", "ok", "correct"], True),
    **dict.fromkeys(["false", "no", "n", "fail", "failed", "failure", "error", "incorrect", "wrong"], False),
    **dict.fromkeys(["1", "1.0", "1.00", "1,0", "1,00"], True),
    **dict.fromkeys(["0", "0.0", "0.00", "0,0", "0,00"], False),
}


@dataclass
class Outcome:
    success: bool
    source: str = "check"
    score: float | None = None
    feedback: str = ""
    expected: str = ""


@dataclass
class Usage:
    """What the agent spent on a run. None is unknown."""

    input_tokens: int | None = None  # Cached ones included.
    output_tokens: int | None = None
    cost: float | None = None  # US dollars.
    seconds: float | None = None


@dataclass
class Trace:
    messages: list[Message]
    task: str = ""
    id: str = ""
    tools: list[dict[str, Any]] = field(default_factory=list)
    outcome: Outcome | None = None
    cited: list[str] | None = None
    context_id: str = ""
    tags: list[str] = field(default_factory=list)
    model: str = ""
    conversation: str = ""  # Traces that share it are turns of one run.
    started_at: datetime | None = None
    usage: Usage = field(default_factory=Usage)
    user: str = ""  # The caller's id for the person whom the agent served.
    agent_version: str = ""
    # For messages to the user: the file's format, and the run's place in it.
    format: str = field(default="", compare=False)
    where: str = field(default="", compare=False)


def complete(trace: Trace) -> Trace:
    """Fill in the task and the id, and refuse what cannot be stored as a run."""
    if not trace.messages:
        raise Invalid("The run has no messages.")
    size = len(json.dumps(trace.messages, ensure_ascii=False).encode())
    if size > MAX_RUN_BYTES:
        raise TooLarge(f"The run takes {megabytes(size)}; the limit is {megabytes(MAX_RUN_BYTES)}.")
    trace.task = clean(trace.task).strip() or first_user_text(trace.messages)
    trace.id = usable_id(trace.id) or f"run-{digest(trace.task, trace.context_id, trace.messages)}"
    trace.model, trace.context_id = clean(trace.model), clean(trace.context_id)
    trace.tags, trace.cited = clean(trace.tags), clean(trace.cited)
    if trace.outcome:
        trace.outcome.feedback = clean(trace.outcome.feedback)
        trace.outcome.expected = clean(trace.outcome.expected)
    return trace


def digest(*values: Any) -> str:
    """Version 0.1.0 dropped a message's unknown fields. A file that it imported must keep its runs' ids."""
    plain = [list(map(without_extra_fields, value)) if isinstance(value, list) else value for value in values]
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def usable_id(given: str) -> str:
    """The id itself if it can stand in a URL's path; otherwise its like, kept distinct by a digest."""
    given = given.strip()
    safe = re.sub(r"[^\w.:@+=~-]+", "-", given).lstrip(".")
    if safe == given and len(given) <= MAX_RUN_ID_CHARS:
        return given
    return f"{safe[:100].strip('-') or 'run'}-{digest(given)}"


def read_verdict(value: Any) -> bool | None:
    return _VERDICTS.get(str(value).strip().lower())


def read_score(value: Any) -> float | None:
    if value is None or value == "":
        return None
    text = str(value).strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise Invalid(f"The score {text!r} is ambiguous. Write it with a decimal point or without the comma.")
    try:
        score = float(text.removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise Invalid(f"The score {text[:40]!r} is not a number.")
    return score / 100 if text.endswith("%") else score


def read_outcome(raw: Any) -> Outcome:
    fields = raw if isinstance(raw, dict) else {"success": raw}
    success = read_verdict(fields.get("success"))
    if success is None:
        given = as_text(clean(fields.get("success")))[:40]
        raise Invalid(
            f"`success` must be true or false, not {given!r}." if given else "`success` is missing."
        )
    source = str(pick(fields, "source") or "check").strip().lower()
    if source not in SOURCES:
        raise Invalid(f"The outcome's source {source[:40]!r} is not one of {', '.join(SOURCES)}.")
    feedback, expected = as_text(clean(fields.get("feedback"))), as_text(clean(fields.get("expected")))
    return Outcome(success, source, read_score(fields.get("score")), feedback, expected)
