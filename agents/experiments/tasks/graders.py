"""Deciding whether an answer is right. A model's text is only ever compared, never evaluated."""

import json
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import regex
from pydantic import BaseModel

from agents import llm
from agents.experiments.generator import Work
from agents.experiments.models import Task
from agents.learning.transcripts import cut_to_tokens
from playbooks.errors import Invalid
from playbooks.models import Playbook
from playbooks.traces import Outcome

GRADERS = {
    "exact": "The same text or number, whatever its case, spacing and quotes",
    "numeric": "The same number, within a tolerance",
    "list": "The same comma-separated items in order, with credit for each",
    "contains": "The answer contains the expected text",
    "regex": "The answer matches a regular expression",
    "tools": "The expected tool calls were made",
    "judge": "A model decides",
}
# With these graders the expected answer is not the very text to give, and learning is told so.
NOTES = {
    "contains": "A right answer contains the expected text.",
    "regex": "The expected answer is a pattern that a right answer matches.",
    "tools": "The expected answer lists the right tool calls.",
}
DEFAULT_TOLERANCE = "0.005"  # Rounding to two decimals.
_NUMBER = re.compile(r"(?<![\w.])(-?)[$€£¥]?[^\S\n]?(-?)(\d[\d,.]*\d|\d|\.\d+)(e[+-]?\d{1,3}\b)?")
# A dash with a space after it is a list's bullet or a break between words, and no minus sign.
_BULLET = re.compile(r"^[ \t>]*[-–*•][ \t]+", re.MULTILINE)
_DASH = re.compile(r"(?<=[\w*] )(?<! is )[-–]+\s")
_PLAIN_NUMBER = re.compile(r"-?[$€£¥]?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?")


@dataclass(frozen=True)
class Grader:
    name: str
    tolerance: str = ""  # A distance, or a share such as "1%".

    def __str__(self) -> str:
        return f"{self.name}:{self.tolerance}" if self.tolerance else self.name

    def check_target(self, target: str) -> None:
        """Raises Invalid for an expected answer that this grader could never be fair with."""
        if not target and self.name != "judge":
            raise Invalid("It has no answer. Only the grader judge works without one.")
        if self.name == "numeric":
            if not re.fullmatch(r"-?\d*\.?\d+(e[+-]?\d{1,3})?%?", target):
                raise Invalid(f"The answer {target[:40]!r} is not a plain number.")
        elif self.name == "regex":
            try:
                regex.compile(target)
            except regex.error as error:
                raise Invalid(f"The answer is not a regular expression: {error}.") from None
        elif self.name == "tools":
            expected_calls(target)


def parse_grader(spec: str) -> Grader:
    name, _, tolerance = spec.strip().lower().partition(":")
    if name not in GRADERS:
        raise Invalid(f"The grader is one of {', '.join(GRADERS)}, not {name!r}.")
    if tolerance and (name != "numeric" or not re.fullmatch(r"\d{1,12}(\.\d{1,12})?%?", tolerance)):
        raise Invalid("Only the grader numeric takes a tolerance, as in numeric:0.01 or numeric:1%.")
    return Grader(name, tolerance)


def grade(task: Task, work: Work, playbook: Playbook, labels: bool = True) -> Outcome:
    """A judge is shown the task's expected answer only when `labels` allows."""
    grader = parse_grader(task.task_set.grader)
    if grader.name == "judge":
        return _judge(task, work, playbook, labels)
    score = score_of(grader, task.target, work)
    feedback = f"{NOTES.get(grader.name, '')}\n{task.feedback}".strip()
    return Outcome(score == 1, "label", score, feedback)


def score_of(grader: Grader, target: str, work: Work) -> float:
    answer = work.answer
    match grader.name:
        case "numeric":
            return float(_is_near(answer, numbers_in(target)[0], grader.tolerance or DEFAULT_TOLERANCE))
        case "list":
            wanted, given = _items(target), _items(answer)
            return sum(map(is_same, wanted, given)) / max(len(wanted), len(given))
        case "contains":
            return float(normalise(target) in normalise(answer))
        case "regex":
            try:
                return float(bool(regex.search(target, answer, timeout=2)))
            except TimeoutError:
                raise Invalid(f"The pattern {target[:60]!r} takes too long to match. Simplify it.") from None
        case "tools":
            return _share_of_calls(expected_calls(target), work)
    return float(is_same(target, answer))


def normalise(text: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").casefold().split())
    return re.sub(r" ?, ?", ",", plain).lstrip("\"'`*“‘ ").rstrip("\"'`*”’.。 ") or plain


def is_same(target: str, answer: str) -> bool:
    """`15.0` is `15.00`, but `007` is a code and so is not `7`."""
    wanted, given = normalise(target), normalise(answer)
    if _PLAIN_NUMBER.fullmatch(wanted) and _PLAIN_NUMBER.fullmatch(given):
        return numbers_in(wanted) == numbers_in(given)
    return wanted == given


def numbers_in(text: str) -> list[Decimal]:
    found = []
    plain = re.sub("[−–]", "-", _DASH.sub("", _BULLET.sub("", text.lower())))
    for minus, inner_minus, digits, exponent in _NUMBER.findall(plain):
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
            digits = digits.replace(",", "")
        elif re.fullmatch(r"(\d{1,3}(\.\d{3})+|\d+),\d+", digits):
            digits = digits.replace(".", "").replace(",", ".")
        if re.fullmatch(r"\d*\.?\d+", digits):
            found.append(Decimal(f"{minus or inner_minus}{digits}{exponent}"))
    return found


def _is_near(answer: str, wanted: Decimal, tolerance: str) -> bool:
    """Of several numbers the last counts, as in `2 + 12 = 14`."""
    given = numbers_in(answer)
    room = abs(wanted) * Decimal(tolerance[:-1]) / 100 if tolerance.endswith("%") else Decimal(tolerance)
    return bool(given) and abs(given[-1] - wanted) <= room


def _items(text: str) -> list[str]:
    return re.split(r"\s*[,\n]\s*", _BULLET.sub("", text).strip().strip("[],"))


def expected_calls(target: str) -> list[dict[str, Any]]:
    try:
        value = json.loads(target)
    except (ValueError, RecursionError):
        value = _items(target) if re.fullmatch(r"[\w.,\s-]+", target) else None
    calls: list[Any] = [
        {"name": call} if isinstance(call, str) else call
        for call in (value if isinstance(value, list) else [value])
    ]
    for call in calls:
        is_named = isinstance(call, dict) and isinstance(call.get("name"), str)
        if not is_named or not isinstance(call.get("arguments", {}), dict):
            raise Invalid('Write the expected calls as [{"name": "refund", "arguments": {"order": 7}}].')
    return calls


def calls_made(messages: list[Any]) -> list[dict[str, Any]]:
    made = []
    for call in (call for message in messages for call in message.get("tool_calls", [])):
        try:
            arguments = {**json.loads(call["function"]["arguments"])}
        except (ValueError, TypeError):
            arguments = {}
        made.append({"id": call["id"], "name": call["function"]["name"], "arguments": arguments})
    return made


def _share_of_calls(wanted: list[dict[str, Any]], work: Work) -> float:
    """Each expected call, in order, with the arguments that it names.

    Other tools may be called besides, but an extra call to an expected one, a second refund say, is wrong.
    """
    made = calls_made(work.messages)
    if not wanted:
        return float(not made)
    made = [call for call in made if any(call["name"] == one["name"] for one in wanted)]
    right = sum(
        one["name"] == call["name"] and one.get("arguments", {}).items() <= call["arguments"].items()
        for one, call in zip(wanted, made, strict=False)
    )
    return right / max(len(wanted), len(made))


class Grade(BaseModel):
    reason: str
    correct: bool


def _judge(task: Task, work: Work, playbook: Playbook, labels: bool) -> Outcome:
    profile = llm.model_for(playbook, "judge").profile
    texts = {
        "task": task.input,
        "answer": work.answer,
        "calls": "\n".join(f"{call['name']} {call['arguments']}" for call in calls_made(work.messages)),
        "reference": f"{task.target}\n{task.feedback}".strip() if labels else "",
    }
    texts = {name: cut_to_tokens(text, profile.grader_tokens) for name, text in texts.items()}
    system, user = profile.render("grader", **texts)
    reply = llm.ask("judge", system, user, Grade, playbook=playbook)
    feedback = f"{reply.reason}\n{task.feedback}".strip() if labels else reply.reason
    return Outcome(reply.correct, "model", float(reply.correct), feedback)
