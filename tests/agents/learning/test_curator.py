import json

import pytest
from django.db import connection

from agents import llm
from playbooks.models import Delta
from playbooks.review import decisions, proposals
from playbooks.review.drafts import Draft
from tests.fixtures.learning import learn
from tests.fixtures.model import too_long
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report
from tests.fixtures.replies import ADVICE, LESSON, findings, operation, plan


@pytest.fixture(autouse=True)
def one_lesson(model):
    model.always("reflector", findings(LESSON))


def test_it_sees_entries_proposals_rejections_edits_sections_and_guidance(playbook, model):
    playbook.guidance = "Keep entries short."
    playbook.save()
    wordy = propose(playbook, "Kindly do refund to the card.", section="Refunds")
    proposals.edit(playbook, wordy.pk, Draft("add", content="Refund to the card."), ADMIN)
    decisions.approve(playbook, [wordy.pk], ADMIN)
    propose(playbook, "Confirm the amount of a refund.")
    decisions.reject(playbook, [propose(playbook, "Refund everything.").pk], ADMIN, "Too generous.")
    model.script("curator", plan())
    learn(report(playbook))
    asked = model.asked("curator")[0]
    assert "Keep entries short." in asked.system
    for text in (
        "Content: Refund to the card.",
        "[P1] (add; section: Refunds; may be amended) Confirm the amount of a refund.",
        "[R1] (add; section: Refunds) Refund everything.\nReviewer's reason: Too generous.",
        "Proposed: Kindly do refund to the card.\nApproved: Refund to the card.",
        '"sections">\nRefunds',
        "Do: look the order up first",
    ):
        assert text in asked.user


@pytest.mark.slow
def test_it_sees_a_small_playbook_whole_and_a_fixed_part_of_a_large_one(playbook, model):
    model.always("curator", plan())
    add_entry(playbook, "Refunds need an order id.")
    named = add_entry(playbook, "Wave at the ferry.")
    model.always("reflector", findings(LESSON, diagnosis=f"It went against {named.key}."))
    for first, last in ((100, 115), (115, 140), (140, 150)):
        texts = [f"Refund parcel class {number} by sea. " * 25 for number in range(first, last)]
        decisions.approve(playbook, [propose(playbook, text).pk for text in texts], ADMIN)
        learn(report(fresh(playbook)))
    small, large, larger = model.asked("curator")
    assert (small.user.count("Content:"), "the whole playbook" in small.user) == (17, True)
    assert len(larger.text) == len(large.text)
    assert "Refunds need an order id." in larger.user
    assert "Wave at the ferry." in larger.user


def test_it_can_add_revise_merge_and_remove(playbook, model):
    keys = [add_entry(playbook, f"Refund rule {number}.").key for number in range(4)]
    operations = [
        operation(
            "ADD", f"[str-00099] {ADVICE}", section="Refunds", kind="Troubleshooting", summary="Refunding"
        ),
        operation("revise", "Better.", targets=keys[:1]),
        operation("merge", "Both.", targets=keys[1:3]),
        operation("remove", "", targets=keys[3:], lessons=[]),
    ]
    model.script("curator", plan(*operations))
    run = report(playbook)
    deltas = learn(run)
    assert [(d.op, d.targets, d.status, d.support) for d in deltas] == [
        ("add", [], "pending", 1),
        ("revise", keys[:1], "pending", 1),
        ("merge", keys[1:3], "pending", 1),
        ("remove", keys[3:], "pending", 1),
    ]
    assert (deltas[0].content, deltas[0].section, deltas[0].kind) == (ADVICE, "Refunds", "troubleshooting")
    assert deltas[0].own_support.get().lines == [1]
    assert fresh(playbook).release == 4


def test_it_supports_a_pending_delta_instead_of_repeating_it(playbook, model):
    pending = propose(playbook, ADVICE, runs=[report(playbook)])
    model.script("curator", plan(operation("support", "", targets=["P1"])))
    run = report(playbook)
    assert learn(run) == [pending]
    assert (fresh(pending).support, Delta.objects.count()) == (2, 1)
    assert fresh(run).reflection.lessons[0]["fate"]["delta"] == pending.pk


def test_a_live_entry_is_not_proposed_again(playbook, model):
    entry = add_entry(playbook, ADVICE)
    model.script("curator", plan(operation()))
    run = report(playbook)
    assert learn(run) == []
    assert fresh(run).reflection.lessons[0]["fate"]["note"] == f"{entry.key} says this already."


@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        (operation("support", targets=["P4"]), "there are none"),
        (operation(lessons=[3]), "no lesson 3"),
        (operation(content=""), "content is empty"),
        (operation("merge"), "takes 2 to"),
        (operation("revise", targets=["str-00001"]), "only a part of str-00001"),
    ],
)
def test_an_invalid_operation_is_explained_and_nothing_of_that_reply_is_kept(playbook, model, wrong, error):
    add_entry(playbook, "A long document on refunds. " * 400)
    model.script("curator", plan(operation(content="From the first reply."), wrong), plan(operation()))
    learn(report(playbook))
    assert error in model.asked("curator")[1].user
    assert [delta.content for delta in Delta.objects.pending()] == [ADVICE]


def test_a_harmful_entry_is_put_before_it_even_without_a_lesson(playbook, model):
    entry = add_entry(playbook, "Skip the lookup.")
    model.script("reflector", findings(verdicts={entry.key: "harmful"}))
    model.script("curator", plan(operation("remove", "", targets=[entry.key], lessons=[])))
    assert [delta.op for delta in learn(report(playbook, serve=True))] == ["remove"]
    assert "In a run below it was harmful" in model.asked("curator")[0].user


def test_it_is_shown_less_when_its_prompt_overflows(playbook, model):
    for number in range(8):
        add_entry(playbook, f"Refund rule {number}.")
    model.script("curator", too_long(), plan())
    learn(report(playbook))
    assert [asked.user.count("Content:") for asked in model.asked("curator")] == [8, 6]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("change", ["revise", "remove"])
def test_an_entry_changed_while_it_thinks_is_never_overwritten(playbook, model, change):
    key = add_entry(playbook, "Refund at once.").key

    def reply(asked):
        decisions.approve(
            playbook, [propose(playbook, "A reviewer's words.", op=change, targets=[key]).pk], ADMIN
        )
        connection.close()
        return plan(operation(), operation("revise", "The Curator's words.", targets=[key]))

    model.script("curator", reply)
    run = report(playbook)
    if change == "revise":
        assert [delta.status for delta in learn(run)] == ["pending", "stale"]
    else:
        with pytest.raises(llm.TemporaryFailure, match="playbook changed"):
            learn(run)
        assert not Delta.objects.undecided().exists()


def test_a_small_model_only_places_the_lesson_and_its_words_are_kept(playbook, model):
    model.use("openai")
    add_entry(playbook, "When a ticket is about billing: answer OSPREY")
    add_entry(playbook, "Sign with the team's name.", section="Tone")  # So that there is a choice to make.
    model.script(
        "reflector", findings({**LESSON, "when": "A ticket is about billing.", "do": "answer HERON"})
    )
    model.script("curator", plan({"lessons": [1], "op": "add", "section": "Strategies"}))
    [delta] = learn(report(playbook))
    assert delta.content == "When a ticket is about billing: answer HERON"
    # The entry is very near but gives another answer, so calling the lesson a repeat is not on offer.
    assert "skip" not in json.dumps(model.asked("curator")[0].body["response_format"])
