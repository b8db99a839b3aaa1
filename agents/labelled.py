"""How a small model reflects on one question whose right answer is a label, such as a queue or a code.

Asked for a whole lesson, it tends to restate the instruction and lose the label. The label is known, though,
so the model is asked only what kind of request this was, and the lesson is put together from the two.
"""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from agents import llm, prompts
from agents.learning.transcripts import cut_to_tokens
from agents.llm.schemas import Said, record, text
from playbooks.models import Revision, Run, Verdict
from playbooks.text import terms
from playbooks.traces.messages import Message

RIGHT_ANSWER = "The right answer is"
_STATED = re.compile(rf"{RIGHT_ANSWER}: (.{{1,60}})(?:\n|$)")
MOST_WORDS = 5
REQUEST_TOKENS = 400


class Subject(BaseModel):
    detail: Said
    kind: Said


def label_of(run: Run, messages: Sequence[Message]) -> str:
    """The right answer, if it is one that other requests can share. Otherwise the lesson is a method."""
    stated = _STATED.match(run.feedback)
    roles = [message["role"] for message in messages if message["role"] != "system"]
    if not stated or roles != ["user", "assistant"] or len(stated[1].split()) > MOST_WORDS:
        return ""
    label, figures = stated[1].strip(), set(re.findall(r"\d+", run.task))
    is_number = not re.search(r"[^\W\d]", label)
    is_copied = any(len(figure) > 1 for figure in figures & set(re.findall(r"\d+", label)))
    if not (is_number and figures) and not is_copied:
        return label
    # It may have been worked out from the request, unless other requests have had it too.
    alike = run.playbook.runs.filter(feedback=run.feedback).exclude(task=run.task)
    return label if not re.search(r"\d[.,]\d", label) and alike.exists() else ""


def situation_of(run: Run) -> Subject:
    system, user = prompts.render(
        "labelled",
        True,
        guidance=cut_to_tokens(run.playbook.guidance, 200),
        request=cut_to_tokens(run.task, REQUEST_TOKENS),
        note=cut_to_tokens(run.feedback.partition("\n")[2], 200),
    )
    schema = record(detail=text(120), kind=text(60))
    return llm.ask("reflector", system, user, Subject, playbook=run.playbook, run=run, schema=schema)


def verdict_on(entry: Revision, run: Run, label: str, subject: Subject) -> tuple[str, str]:
    """For a cited entry. One about another kind of request was misapplied, which does not make it wrong."""
    words = set(terms(entry.content))
    if set(terms(label)) <= words:
        return (Verdict.HELPFUL if run.success else Verdict.NEUTRAL), "By rule: it names the right answer."
    if not run.success and set(terms(subject.kind)) <= words:
        return Verdict.HARMFUL, "By rule: it gives another answer for this kind of request."
    return Verdict.NEUTRAL, "By rule: it is about something else."
