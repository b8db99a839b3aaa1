import pytest

from agents.labelled import label_of
from playbooks.runs import record
from playbooks.traces import Outcome
from tests.fixtures.learning import learn
from tests.fixtures.playbooks import ADMIN, add_entry, report


def graded(playbook, task, answer, success=False, **fields):
    outcome = Outcome(success, "label", feedback=f"The right answer is: {answer}")
    return record.set_outcome(report(playbook, task, **fields), outcome, ADMIN)


@pytest.mark.parametrize(
    ("task", "answer", "is_label"),
    [
        ("Order 4471 is late", "Tier 2", True),
        ("My tap drips", "6410", True),
        ("Fine for 6 days?", "14", False),
        ("Write order 4471 our way", "ORD-4471", False),
        ("Greet me", "Good morning, and how can I help?", False),
    ],
)
def test_an_answer_that_may_come_from_the_request_is_no_label(playbook, task, answer, is_label):
    run = graded(playbook, task, answer)
    assert label_of(run, run.transcript.messages) == (answer if is_label else "")


def test_a_number_that_another_request_had_too_is_a_label(playbook):
    graded(playbook, "Taxi, $58", "6410")
    run = graded(playbook, "Train, $96", "6410")
    assert label_of(run, run.transcript.messages) == "6410"


def test_one_short_call_makes_the_lesson_and_only_a_contradicted_entry_is_harmful(playbook, model):
    model.use("openai")
    keys = [add_entry(playbook, text).key for text in ("Plumbing goes to ANVIL.", "Pests go to JUNIPER.")]
    model.script("reflector", {"detail": "a dripping tap", "kind": "plumbing"})
    run = graded(playbook, "My tap drips", "HERON", cited=keys)
    assert [d.content for d in learn(run)] == [
        "When it is about plumbing, such as a dripping tap: answer HERON"
    ]
    assert dict(run.evidence.values_list("entry__key", "verdict")) == {keys[0]: "harmful", keys[1]: "neutral"}
    assert len(model.requests) == 1
