import pytest

from agents.experiments.generator import Work
from agents.experiments.results import Paired
from agents.experiments.tasks.graders import numbers_in, parse_grader, score_of
from playbooks.errors import Invalid
from playbooks.insight.statistics import wilson


@pytest.mark.parametrize(
    ("grader", "target", "answer", "score"),
    [
        ("exact", "Billing", ' "billing." ', 1),
        ("exact", "15.0", "15.00", 1),
        ("exact", "490000000.0", "$490,000,000", 1),
        ("exact", "007", "7", 0),
        ("exact", "-5", "5", 0),
        ("exact", "A,B", "a, b", 1),
        ("exact", "yes", "yes and no", 0),
        ("exact", "?", "", 0),
        ("numeric", "33.33", "33.333%", 1),
        ("numeric", "33.33", "33.35", 0),
        ("numeric", "-100000000.0", "−$100,000,000.00", 1),
        ("numeric", "2,5", "2.50", 1),
        ("numeric", "14", "2 + 12 = 14.", 1),
        ("numeric", "14", "7 * 2", 0),
        ("numeric", "14", "fourteen", 0),
        ("numeric", "1e-3", "0.001", 1),
        ("numeric:1%", "200", "202", 1),
        ("numeric:1%", "200", "203", 0),
        ("list", "A,B,C,D", "a, X, C", 0.5),
        ("list", "A,B", "A,B,C,D", 0.5),
        ("contains", "Room 4", "Go to room  4 now", 1),
        ("contains", "Room 4", "Room 5", 0),
        ("regex", r"^K\d$", "K4", 1),
        ("regex", r"^K\d$", "K44", 0),
    ],
)
def test_answers_are_scored(grader, target, answer, score):
    assert score_of(parse_grader(grader), target, Work(answer)) == score


@pytest.mark.parametrize(
    ("target", "score"),
    [
        ("look, refund", 1),
        ('{"name": "refund", "arguments": {"id": 7}}', 1),
        ('[{"name": "refund", "arguments": {"id": 8}}]', 0),
        ("refund, look", 0),
        ("refund, refund", 0.5),
        ("[]", 0),
    ],
)
def test_tool_calls_count_in_order_with_the_arguments_named(target, score):
    calls = [
        {"id": "1", "function": {"name": n, "arguments": '{"id": 7, "why": ""}'}} for n in ("look", "refund")
    ]
    assert score_of(parse_grader("tools"), target, Work("", messages=[{"tool_calls": calls}])) == score


@pytest.mark.parametrize(
    ("grader", "target"),
    [
        ("numeric", "#DIV/0!"),
        ("numeric", "many"),
        ("regex", "("),
        ("tools", "[7]"),
        ("exact:1", "a"),
        ("eval", "a"),
    ],
)
def test_what_cannot_be_graded_is_refused(grader, target):
    with pytest.raises(Invalid):
        parse_grader(grader).check_target(target)


def test_intervals_say_no_more_than_the_tasks_show():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert Paired(5, 0, 0).as_dict()["verdict"] == "unclear"
    assert Paired(12, 1, 7).as_dict()["verdict"] == "better"
    assert Paired(1, 12, 7).as_dict()["verdict"] == "worse"


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        ("Answer:\n- 14", 14),
        ("  - $14", 14),
        ("Total - 14", 14),
        ("---\n14", 14),
        ("10–14", 14),
        ("Answer:\n- -14", -14),
        ("Answer:\n-14", -14),
        ("x = - 14", -14),
        ("− 14", -14),
        ("It is –14", -14),
    ],
)
def test_a_bullet_or_a_dash_is_no_minus_sign(answer, number):
    assert numbers_in(answer)[-1] == number
