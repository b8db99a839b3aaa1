"""A run as a file holds it, whatever the format."""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from playbooks.errors import Invalid, TooLarge
from playbooks.limits import MAX_RUN_BYTES, MAX_RUN_ID_CHARS, clean, megabytes
from playbooks.text.titles import find_request
from playbooks.traces.content import as_text, pick
from playbooks.traces.messages import Message, first_user_text
from playbooks.traces.unread import without_extra_fields

SOURCES = ("label", "check", "human", "model")
NO_SCORE = ("", "na", "n/a", "#n/a", "nan", "none", "null", "-")  # Ways to write an empty cell.
MOST_USAGE = 10**15  # A larger figure is a mistake, and sums of them would overflow.

_VERDICTS = {
    **dict.fromkeys(["true", "yes", "y", "pass", "passed", "success", "succeeded", "ok", "correct"], True),
    **dict.fromkeys(["false", "no", "n", "fail", "failed", "failure", "error", "incorrect", "wrong"], False),
    **dict.fromkeys(["1", "1.0", "1.00", "1,0", "1,00"], True),
    **dict.fromkeys(["0", "0.0", "0.00", "0,0", "0,00"], False),
}


@dataclass
class Outcome:
    success: bool | None  # None leaves it to the score, and the playbook's `success_score`.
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
    aliases: list[str] = field(default_factory=list)  # Other ids of that conversation.
    is_rebuilt: bool = False  # It replaces the turn's earlier form, even if that is longer.
    started_at: datetime | None = None
    usage: Usage = field(default_factory=Usage)
    user: str = ""  # The caller's id for the person whom the agent served.
    agent_version: str = ""
    # The id that this trace would have if only its messages counted. See `complete`.
    plain_id: str = field(default="", compare=False)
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
    trace.task = clean(trace.task).strip()
    trace.id = usable_id(trace.id)
    if not trace.id:
        _derive_id(trace)
    trace.task = trace.task or find_request(trace.messages)
    trace.model, trace.context_id = clean(trace.model), clean(trace.context_id)
    trace.tags, trace.cited = clean(trace.tags), clean(trace.cited)
    if trace.outcome:
        trace.outcome.feedback = clean(trace.outcome.feedback)
        trace.outcome.expected = clean(trace.outcome.expected)
    return trace


def _derive_id(trace: Trace) -> None:
    """Equal messages are still two runs if they differ in outcome, time, user or conversation.

    What goes into these digests must never change, or a file that is imported again would be stored again.
    """
    trace.id = (
        f"run-{digest(trace.task or first_user_text(trace.messages), trace.context_id, trace.messages)}"
    )
    told = trace.outcome
    marks = [
        told and [told.success, told.source, told.score, told.feedback, told.expected],
        trace.started_at and trace.started_at.isoformat(),
        trace.user,
        trace.conversation,
    ]
    if any(marks):
        trace.plain_id, trace.id = trace.id, f"{trace.id}-{digest(marks)[:8]}"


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


def is_path(given: str) -> bool:
    """Whether an id can stand in a URL's path, once it is escaped."""
    return (
        len(given) <= MAX_RUN_ID_CHARS and given.isprintable() and not {"", ".", ".."} & set(given.split("/"))
    )


def conversation_id(given: str) -> str:
    """Any text can name a conversation, and its run goes by that name."""
    given = clean(given).strip()
    return given if not given or is_path(given) else usable_id(given)


def read_verdict(value: Any) -> bool | None:
    return _VERDICTS.get(str(value).strip().lower())


def read_score(value: Any) -> float | None:
    text = str(value).strip()
    if text.lower() in NO_SCORE:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise Invalid(f"The score {text!r} is ambiguous. Write it with a decimal point or without the comma.")
    try:
        score = float(text.removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise Invalid(f"The score {text[:40]!r} is not a number.")
    return score / 100 if text.endswith("%") else score


def is_unrated(outcome: Any) -> bool:
    """Most users leave no rating. An outcome that says only that must not cost the run."""
    return (
        isinstance(outcome, dict)
        and outcome.keys() <= {"success", "score", "source", "feedback", "expected"}
        and pick(outcome, "success", "feedback", "expected") is None
        and read_score(outcome.get("score")) is None
    )


def read_outcome(raw: Any) -> Outcome:
    fields = raw if isinstance(raw, dict) else {"success": raw}
    success = read_verdict(fields.get("success"))
    given = as_text(clean(fields.get("success"))).strip()[:40]
    if success is None and given.lower() not in NO_SCORE:
        raise Invalid(f"`success` must be true or false, not {given!r}.")
    score = read_score(fields.get("score"))
    if success is None and score is None:
        raise Invalid("`success` is missing, and there is no score.")
    source = str(pick(fields, "source") or "check").strip().lower()
    if source not in SOURCES:
        raise Invalid(f"The outcome's source {source[:40]!r} is not one of {', '.join(SOURCES)}.")
    feedback, expected = as_text(clean(fields.get("feedback"))), as_text(clean(fields.get("expected")))
    return Outcome(success, source, score, feedback, expected)


def read_time(value: Any) -> datetime | None:
    """ISO 8601, or a Unix time in seconds or any thousandth of them. One without a zone is UTC."""
    text = str(value).strip()
    try:
        if re.fullmatch(r"\d{9,19}(\.\d+)?", text):
            seconds = float(text)
            while seconds > 10**11:
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC)
        moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def read_amount(value: Any) -> float | None:
    """A count, price or duration. None if it cannot be one: a run is worth having without it."""
    try:
        amount = float(str(value))
    except ValueError:
        return None
    return amount if 0 <= amount <= MOST_USAGE else None


def read_usage(raw: Any) -> Usage:
    """Under Filmroom's names, or those of OpenAI's and Anthropic's answers."""
    read = read_amount(pick(raw, "input_tokens", "prompt_tokens"))
    # Anthropic counts these apart from `input_tokens`.
    cached = [read_amount(pick(raw, f"cache_{kind}_input_tokens")) for kind in ("read", "creation")]
    read, written = _total([read, *cached]), read_amount(pick(raw, "output_tokens", "completion_tokens"))
    return Usage(
        None if read is None else round(read),
        None if written is None else round(written),
        read_amount(pick(raw, "cost", "cost_usd", "total_cost")),
        read_amount(pick(raw, "seconds", "duration_seconds", "duration")),
    )


def add_usage(parts: Iterable[Usage]) -> Usage:
    rows = [vars(part) for part in parts]
    return Usage(**{name: _total([row[name] for row in rows]) for name in vars(Usage())})


def _total(amounts: list[Any]) -> Any:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None


def seconds_between(times: list[datetime]) -> float | None:
    """From the first of these moments to the last. One moment alone gives no duration."""
    return (max(times) - min(times)).total_seconds() if len(times) > 1 else None
