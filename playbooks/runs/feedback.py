"""What a person adds to a run that they have read: its outcome, or a lesson."""

from playbooks.actors import Actor
from playbooks.errors import Invalid
from playbooks.models import Delta, Origin, Run
from playbooks.review import decisions, proposals
from playbooks.review.drafts import Draft
from playbooks.runs import record
from playbooks.text import plural
from playbooks.traces import Outcome


def give_feedback(run: Run, success: bool, feedback: str, expected: str, actor: Actor) -> None:
    """The run keeps its score only if the person agrees with the outcome that the score came with."""
    score = run.score if run.success in (success, None) else None
    record.set_outcome(run, Outcome(success, "human", score, feedback, expected), actor)


def write_lesson(run: Run, draft: Draft, lines: list[int], actor: Actor, *, publish: bool) -> Delta:
    """The run and these lines of it become the lesson's evidence."""
    if any(line >= run.message_count for line in lines):
        raise Invalid(f"This run has only {plural(run.message_count, 'message')}.")
    if publish:
        return decisions.change_now(run.playbook, draft, actor, {run: lines})
    return proposals.propose(run.playbook, draft, actor, Origin.PERSON, {run: lines})
